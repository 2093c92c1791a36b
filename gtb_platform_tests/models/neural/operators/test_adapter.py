import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch_geometric.nn.conv as pyg
from torch.testing import assert_close

from gtb_platform.errors import ModelError
from gtb_platform.graphs import Graph
from gtb_platform.models.neural.operators.adapter import build_operator, operator_class
from gtb_platform.models.neural.operators.catalogue import ALIASES, OPERATORS
from gtb_platform.models.neural.operators.fast import edges
from gtb_platform.models.neural.operators.recipes import RECIPES
from gtb_platform.models.neural.topology import Topology
from gtb_platform_tests.topologies import RUNNABLE, identity_topology, random_topology, signals

GRAPH = random_topology(6, 10)
X = signals(3, 6, 8)

USER_CLASSES = """
import torch
from torch_geometric.nn import ChebConv, MessagePassing

class Scaled(MessagePassing):
    def __init__(self, in_channels, out_channels, gain):
        super().__init__(aggr="sum")
        self.lin, self.gain = torch.nn.Linear(in_channels, out_channels), gain

    def forward(self, x, edge_index, edge_weight=None):
        return self.propagate(edge_index, x=self.lin(x), edge_weight=edge_weight)

    def message(self, x_j, edge_weight):
        return self.gain * edge_weight[:, None] * x_j

class Silent(ChebConv):
    def message(self, x_j, norm):
        return 0 * x_j

class Needy(torch.nn.Module):
    def forward(self, x, colour):
        return x
"""


@pytest.fixture
def user_module(tmp_path, monkeypatch):
    (tmp_path / "my_operators.py").write_text(USER_CLASSES)
    monkeypatch.syspath_prepend(tmp_path)


def test_the_catalogue_lists_every_class_once():
    exported = {name: cls for name, cls in vars(pyg).items() if isinstance(cls, type)}
    assert {*OPERATORS, *ALIASES} == exported.keys() - {"MessagePassing"}
    assert len({exported[name] for name in OPERATORS}) == len(OPERATORS)
    assert all(operator_class(alias) is exported[alias] for alias in ALIASES)
    assert len(RUNNABLE) >= 56 and RECIPES.keys() <= {*RUNNABLE}


def test_the_catalogue_loads_without_torch():
    code = "import sys, gtb_platform.models.neural.operators.catalogue; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_users_class_gets_its_arguments_and_the_scaled_weights(user_module):
    operator = build_operator("my_operators:Scaled", 8, GRAPH, options={"gain": 3.0})
    adjacency = torch.zeros(6, 6)
    adjacency[GRAPH.edge_index[1], GRAPH.edge_index[0]] = GRAPH.edge_weight / GRAPH.edge_weight.max()
    assert_close(operator(X, X), 3 * adjacency @ operator.conv.lin(X))


def test_a_subclass_keeps_its_own_messages_and_its_parents_recipe(user_module):
    operator = build_operator("my_operators:Silent", 8, GRAPH)
    lins = operator.conv.lins
    assert_close(operator(X, X), lins[0](X) - lins[2](X) + operator.conv.bias)


@pytest.mark.parametrize(
    ("name", "options"),
    [("SAGEConv", {"aggr": "max"}), ("GATConv", {"dropout": 0.5}), ("APPNP", {"dropout": 0.5})],
)
def test_an_option_outside_the_fast_path_runs_the_class_itself(name, options):
    def output(chosen):
        torch.manual_seed(0)
        operator = build_operator(name, 8, GRAPH, options=chosen)
        return bool(operator.fast), operator(X, X)

    (default_is_fast, default), (is_fast, changed) = output({}), output(options)
    assert default_is_fast and not is_fast
    assert not torch.allclose(default, changed, atol=1e-4)


@pytest.mark.parametrize(("heads", "each", "projected"), [(4, 2, False), (3, 3, True)])
def test_heads_split_the_width(heads, each, projected):
    operator = build_operator("GATConv", 8, GRAPH, heads)
    assert (operator.conv.heads, operator.conv.out_channels) == (heads, each)
    assert isinstance(operator.projection, torch.nn.Linear) == projected
    assert operator(X, X).shape == X.shape


@pytest.mark.parametrize("name", ["GPSConv", "DynamicEdgeConv", "torch_geometric.nn:GravNetConv"])
def test_an_operator_that_weighs_every_pair_refuses_many_nodes(name):
    with pytest.raises(ModelError, match=r"at most [25],000, and the data has 5,001"):
        build_operator(name, 8, identity_topology(5001))


@pytest.mark.parametrize(("name", "options"), [("CGConv", {}), ("SAGEConv", {"aggr": "max"})])
def test_too_many_messages_are_refused_in_training(name, options, monkeypatch):
    operator, x = build_operator(name, 8, GRAPH, options=options), X.clone().requires_grad_()
    monkeypatch.setattr(edges, "MOST_MESSAGES", 2 * operator.edges * 8)
    with torch.no_grad():
        forecast = operator(X, X)
    assert_close(operator(x[:2], x[:2]), forecast[:2])
    with pytest.raises(ModelError, match=r"Lower 'graph\.neighbours'"):
        operator(x, x)
    assert build_operator("SAGEConv", 8, GRAPH)(x, x).isfinite().all()


def test_a_node_without_coordinates_leaves_a_point_cloud_operator_finite():
    places = GRAPH.positions.numpy().copy()
    places[2] = np.nan
    graph = Graph.from_edges(6, *GRAPH.edge_index.numpy(), GRAPH.edge_weight.numpy())
    assert build_operator("PointNetConv", 8, Topology.of(graph, places))(X, X).isfinite().all()


def test_no_generated_code_is_left_in_the_temporary_folder(tmp_path):
    code = """
from importlib.util import find_spec
from gtb_platform.models.neural.cells.recurrent_model import RecurrentModel
from gtb_platform.models.neural.operators.adapter import build_operator
from gtb_platform_tests.topologies import RUNNABLE, random_topology
for name in RUNNABLE:
    build_operator(name, 8, random_topology(6, 10))
if find_spec("torch_geometric_temporal"):
    RecurrentModel(2, 2, 1, random_topology(6, 10), "DyGrEncoder")
"""
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert not list(tmp_path.glob("*.py"))


def test_the_state_dict_holds_no_graph():
    assert build_operator("GCNConv", 8, GRAPH).state_dict().keys() == {"conv.bias", "conv.lin.weight"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gcnconv", {}, "Did you mean 'GCNConv'"),
        ("CuGraphSAGEConv", {}, "NVIDIA GPU.*Use SAGEConv"),
        ("ChebConv", {"k": 2}, "no option 'k'. Did you mean 'K'"),
        ("ChebConv", {"K": 0}, "ChebConv does not run with.*'K': 0"),
        ("SGConv", {"cached": True}, "Remove the option 'cached'"),
        ("SplineConv", {"degree": 2}, "does not support the option 'degree'"),
        ("HGTConv", {"heads": 3}, "divisible"),
        ("no_such_package:Conv", {}, "Cannot import"),
        ("math:pi", {}, "not a subclass"),
        ("my_operators:Scaled", {}, "needs a value for 'gain'"),
        ("my_operators:Needy", {}, "takes 'colour'"),
    ],
)
def test_a_mistake_is_named(user_module, name, options, message):
    with pytest.raises(ModelError, match=message):
        build_operator(name, 8, GRAPH, options=options)
