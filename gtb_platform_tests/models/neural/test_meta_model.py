import pytest
import torch

from gtb_platform.models.neural.meta_model import MetaModel
from gtb_platform_tests.topologies import RUNNABLE, identity_topology, random_topology, signals


def final_loss(model, x, y, steps):
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02, fused=True)
    for _ in range(steps):
        optimiser.zero_grad()
        loss = (model(x) - y).square().mean()
        loss.backward()
        optimiser.step()
    return loss.item()


def test_an_untrained_network_adds_nothing():
    assert torch.equal(
        MetaModel(5, 3, random_topology(6, 8), "GATConv")(signals(4, 6, 5)), torch.zeros(4, 6, 3)
    )


@pytest.mark.parametrize("name", RUNNABLE)
def test_every_operator_trains(name):
    torch.manual_seed(0)
    x = signals(16, 6, 3)
    y = x[..., :1].abs() + x[..., 1:2]
    assert final_loss(MetaModel(3, 1, random_topology(6, 8), name, width=16), x, y, 30) < 0.25 * y.var()


def test_a_neighbours_value_is_learnt_only_through_the_graph():
    x = signals(256, 6, 1)
    losses = []
    for topology in (random_topology(6, 0), identity_topology(6)):
        torch.manual_seed(0)
        losses.append(final_loss(MetaModel(1, 1, topology, "SAGEConv", width=16), x, x.roll(-1, 1), 60))
    assert losses[0] < 0.05 and losses[1] > 0.8


def test_nodes_with_equal_inputs_can_differ():
    torch.manual_seed(0)
    model = MetaModel(1, 1, identity_topology(4), "GCNConv", width=16)
    assert final_loss(model, torch.zeros(1, 4, 1), torch.tensor([[[-1.0], [0], [1], [2]]]), 80) < 0.01


def test_dropout_acts_in_training_only():
    model = MetaModel(5, 3, random_topology(6, 8), "GCNConv", dropout=0.5)
    torch.nn.init.ones_(model.readout.weight)
    x = signals(4, 6, 5)
    assert not torch.equal(model(x), model(x))
    assert torch.equal(model.eval()(x), model(x))
