"""Every network on a GPU, on a graph small enough for the dense paths and one large enough for the sparse."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from gtb_platform.graphs import Graph
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.protocol import Context, walk
from gtb_platform.models.registry import MODELS
from gtb_platform.view import View
from gtb_platform_tests.datasets import FIRST_DAY, small_dataset

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

NETWORKS = [
    name for name, spec in MODELS.items() if issubclass(spec.options, NetworkOptions) and not spec.unavailable
]
grid = cache(small_dataset)


def ring(nodes):
    senders = np.tile(np.arange(nodes), 4)
    receivers = (senders + np.repeat([-2, -1, 1, 2], nodes)) % nodes
    return Graph.from_edges(nodes, senders, receivers, np.ones(len(senders)))


@pytest.mark.parametrize("nodes", [6, 300])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_fit_repeats_and_its_stored_copy_forecasts_the_same_without_a_gpu(name, nodes, monkeypatch):
    spec = MODELS[name]
    dataset = replace(grid(nodes, days=20), kind=(*spec.kinds, "demand")[0])
    days = [View(dataset, FIRST_DAY + day) for day in (17, 18)]

    def fitted():
        context = Context(name, 0, ring(nodes) if spec.graph else None)
        model = spec.load()(spec.options(**spec.defaults | {"width": 8, "epochs": 2}), context)
        model.fit(View(dataset, FIRST_DAY + 16))
        return model, walk(model, days, adapt=True)

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    model, forecast = fitted()
    assert torch.cuda.max_memory_allocated() > before
    assert np.isfinite(forecast).all()
    np.testing.assert_array_equal(fitted()[1], forecast)

    stored = pickle.dumps(model)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    np.testing.assert_allclose(walk(pickle.loads(stored), days[1:], adapt=False), forecast[1:], rtol=1e-5)
