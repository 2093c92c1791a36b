import pytest
import torch
from torch import nn

from gtb_platform.errors import ModelError
from gtb_platform.models.neural.trainer import Samples, train
from gtb_platform.models.options import NetworkOptions


class Constant(nn.Module):
    """Forecasts one learnt number, and notes the samples that it trains on."""

    def __init__(self):
        super().__init__()
        self.level, self.seen = nn.Parameter(torch.zeros(())), []

    def forward(self, inputs):
        if self.training:
            self.seen += inputs.tolist()
        return self.level.expand(len(inputs), 1, 1)


def samples(labels, weights=None):
    labels = torch.tensor(labels, dtype=torch.float32)[:, None, None]
    weights = torch.ones_like(labels) if weights is None else torch.tensor(weights)[:, None, None]
    return Samples(torch.arange(len(labels)), labels, weights)


def test_every_epoch_sees_every_sample_once():
    module = Constant()
    train(module, samples([1] * 101), None, NetworkOptions(epochs=3, batch=7), squared=True)
    assert [sorted(module.seen[start : start + 101]) for start in (0, 101, 202)] == [list(range(101))] * 3


def test_a_missing_label_teaches_nothing():
    module = Constant()
    train(
        module, samples([2, 0] * 40, [1.0, 0.0] * 40), None, NetworkOptions(rate=0.1, decay=0), squared=True
    )
    assert module.level.item() == pytest.approx(2, abs=0.02)


def test_training_stops_early_and_keeps_the_best_epoch():
    options, stopped, full = NetworkOptions(rate=0.01, decay=0, patience=3), Constant(), Constant()
    assert train(stopped, samples([9] * 64), samples([0]), options, squared=True) == 23
    train(full, samples([9] * 64), None, options, squared=True)
    # Half-way through the cycle, 72% of its steps' length has been covered.
    assert stopped.level.item() / full.level.item() == pytest.approx(0.72, abs=0.02)


def test_divergence_is_an_error():
    with pytest.raises(ModelError, match="diverged"):
        train(Constant(), samples([float("inf")] * 8), None, NetworkOptions(epochs=1), squared=True)
