"""The registry's table of options that a network does not read, against the networks themselves."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
import torch_geometric.nn

from gtb_platform.graphs import Graph
from gtb_platform.models.neural.operators.recipes import RECIPES, Recipe
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.protocol import Context, walk
from gtb_platform.models.registry import GROUPS, MODELS, unread
from gtb_platform.view import View
from gtb_platform_tests.datasets import FIRST_DAY, small_dataset

OTHER = {"width": 6, "layers": 3, "heads": 1, "dropout": 0.5, "unrolled": True, "replay_steps": 1}
OTHER |= {"replay_rate": 0.01}
FAMILIES = {*GROUPS["operators"], *GROUPS["cells"]} - {"GATConv", "GCNConv", "GConvGRU"}
NETWORKS = [
    name
    for name, spec in MODELS.items()
    if issubclass(spec.options, NetworkOptions) and not spec.unavailable and name not in FAMILIES
]


@pytest.mark.parametrize("name", NETWORKS)
def test_an_option_changes_the_forecast_unless_it_is_listed_as_unread(name):
    spec = MODELS[name]
    dataset = replace(small_dataset(days=16), kind=(*spec.kinds, "demand")[0])
    graph = Graph.from_edges(2, np.array([0, 1]), np.array([1, 0]), np.ones(2)) if spec.graph else None
    small = {"width": 4, "layers": 2, "epochs": 1}
    if name == "additive_graph":
        small["arguments"] = {"operator": "GATConv"}

    def forecast(change):
        model = spec.load()(spec.options(**spec.defaults | small | change), Context(name, 0, graph))
        model.fit(View(dataset, FIRST_DAY + 12))
        return walk(model, [View(dataset, FIRST_DAY + 13)], adapt=True)

    usual = forecast({})
    idle = {key for key, value in OTHER.items() if np.array_equal(forecast({key: value}), usual)}
    assert idle == unread(name) - {"arguments"}


def test_heads_are_read_by_the_convolutions_that_are_built_with_them():
    for name in GROUPS["operators"]:
        takes = "heads" in inspect.signature(getattr(torch_geometric.nn, name)).parameters
        fixed = "heads" in RECIPES.get(name, Recipe()).settings(8)
        assert ("heads" not in unread(name)) == (takes and not fixed), name
