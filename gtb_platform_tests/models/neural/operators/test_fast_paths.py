"""Each fast path against PyTorch Geometric's own code, run on disjoint copies of the graph."""

from dataclasses import replace
from inspect import signature

import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from scipy.spatial import KDTree
from torch.testing import assert_close
from torch_geometric.nn.conv import spline_conv

from gtb_platform.models.neural.operators.adapter import build_operator, operator_class
from gtb_platform.models.neural.operators.fast import portable
from gtb_platform.models.neural.operators.fast.binding import PATHS
from gtb_platform.models.neural.operators.fast.edges import Edges
from gtb_platform.models.neural.topology import Topology
from gtb_platform_tests.topologies import RUNNABLE, random_topology, signals

WIDTH = 8
GRAPHS = {
    "small": random_topology(7, 14),
    "small, one isolated": random_topology(7, 14, isolated=True),
    "dense": random_topology(34, 900),
    "sparse": random_topology(60, 60),
    "sparse, a hub and one isolated": random_topology(60, 60, isolated=True, hub=True),
}
COMPARABLE = [name for name in RUNNABLE if name not in ("PANConv", "WLConv")]


@pytest.fixture(autouse=True)
def extensions_from_scipy(monkeypatch):
    """What pyg-lib would supply, so that the classes' own `forward` runs."""

    def knn(x, y, starts, _, k, *unused):
        bounds = zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)
        found = [a + KDTree(x[a:b].detach()).query(y[a:b].detach(), k)[1] for a, b in bounds]
        return torch.stack(
            [torch.arange(len(y)).repeat_interleave(k), torch.tensor(np.vstack(found)).flatten()]
        )

    def basis(pseudo, size, *unused):
        knots = np.r_[0, np.linspace(0, 1, int(size)), 1]
        return (torch.tensor(BSpline.design_matrix(pseudo[:, 0], knots, 1).toarray()),)

    def weighting(x, weight, values):
        return torch.einsum("ei,kio,ek->eo", x, weight, values.to(x))

    monkeypatch.setattr(torch.ops.pyg, "knn", knn, raising=False)
    monkeypatch.setattr(spline_conv, "spline_basis", basis)
    monkeypatch.setattr(spline_conv, "spline_weighting", weighting)


def outputs_and_gradients(operator, nodes, scale, samples):
    x, x0 = ((scale * signals(samples, nodes, WIDTH, seed=seed)).double().requires_grad_() for seed in (1, 2))
    out = operator(x, x0)
    leaves = {"x": x, "x0": x0, **dict(operator.named_parameters())}
    loss = (out * signals(*out.shape, seed=3)).sum()
    gradients = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
    with torch.no_grad():  # A forecast takes shortcuts of its own.
        forecast = operator(x.detach(), x0.detach())
    return {"out": out, "forecast": forecast, **dict(zip(leaves, gradients, strict=True))}


def assert_same_as_plain(name, topology, options=None, scale=1.0, samples=3):
    torch.manual_seed(0)
    fast = build_operator(name, WIDTH, topology, options=options).double()
    plain = build_operator(name, WIDTH, topology, options=options, fast=False).double()
    with torch.no_grad():
        for parameter in fast.parameters():  # Biases start at zero and gains at one, which would hide a slip.
            parameter += 0.2 * torch.randn_like(parameter)
    plain.load_state_dict(fast.state_dict(), strict=name != "XConv")
    assert fast.fast and not plain.fast
    actual, expected = (outputs_and_gradients(each, topology.nodes, scale, samples) for each in (fast, plain))
    for key, value in expected.items():  # What is derived from the graph is rounded to float32.
        assert_close(actual[key], value, rtol=0, atol=2e-5 * (1 + value.abs().max().item()), msg=key)


@pytest.mark.filterwarnings("ignore:We do not recommend")
@pytest.mark.parametrize("name", COMPARABLE)
def test_outputs_and_gradients_equal_the_plain_class(name):
    for topology in GRAPHS.values():
        assert_same_as_plain(name, topology)
    assert_same_as_plain(name, GRAPHS["sparse, a hub and one isolated"], samples=1)


def test_the_graphs_reach_every_way_of_computing():
    kinds = [Edges(graph.nodes, graph.edge_index) for graph in GRAPHS.values()]
    assert len({(edges.dense, edges.table is None) for edges in kinds}) == 4
    assert [edges.matrix is not None for edges in kinds] == [True, True, True, False, False]


@pytest.mark.parametrize("graph", ["small, one isolated", "sparse"])
def test_nnconv_with_many_bases_and_repeated_weights(graph):
    topology = replace(GRAPHS[graph], edge_weight=GRAPHS[graph].edge_weight.round(decimals=1))
    assert_same_as_plain("NNConv", topology, {"hidden": 64})


OPTION_VALUES = {
    "K": 2, "add_self_loops": False, "alpha": 0.3, "bias": False, "eps": 0.3, "improved": True,
    "normalization": "rw", "normalize": False, "num_bases": 2, "num_heads": 2, "num_layers": 3,
    "num_stacks": 2, "powers": [0, 2], "project": True, "root_weight": False, "shared_weights": False,
    "train_eps": True, "skip_linear": True, "l2_normalize": True, "diag_lambda": 0.5, "max_degree": 2,
    "num_iters": 2, "epsilon": 0.3, "gamma": 0.3, "act": "elu", "kernel_size": 5, "hidden_channels": 4,
    "num_relations": 3, "num_edge_types": 3, "concat": False, "negative_slope": 0.5, "residual": True,
    "share_weights": True, "beta": True, "requires_grad": False, "expansion": 3, "post_layers": 2, "k": 3,
    "space_dimensions": 2, "propagate_dimensions": 5, "heads": 4, "hidden": 5, "edge_dim": 1,
    "in_edge_channels": 1, "aggregators": ["min", "std", "sum", "max"],
    "scalers": ["attenuation", "linear", "inverse_linear"],
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:We do not recommend")
@pytest.mark.parametrize("name", COMPARABLE)
def test_each_option_that_a_path_claims_is_honoured(name):
    cls = operator_class(name)
    accepted = {*signature(cls.__init__).parameters, "hidden"} - {"theta", "layer"}
    for option in {*PATHS[cls].options, "heads"} & accepted:
        if (name, option) != ("HypergraphConv", "heads"):  # The class itself fails without attention.
            for graph in ("small, one isolated", "sparse"):
                assert_same_as_plain(name, GRAPHS[graph], {option: OPTION_VALUES[option]})


@pytest.mark.parametrize("name", ["GENConv", "GATConv", "PointTransformerConv"])
@pytest.mark.parametrize("graph", ["small", "sparse"])
def test_softmax_survives_large_inputs(name, graph):
    assert_same_as_plain(name, GRAPHS[graph], scale=1000.0)
    if name != "PointTransformerConv":
        assert_same_as_plain(name, GRAPHS[graph], {"edge_dim": 1}, scale=1000.0)


@pytest.mark.parametrize("graph", GRAPHS)
def test_panconv_equals_its_formula_in_dense_algebra(graph, monkeypatch):
    monkeypatch.setattr(portable, "_REACHES_AT_ONCE", 16)
    topology = GRAPHS[graph]
    operator = build_operator("PANConv", WIDTH, topology)
    weight = operator.conv.weight.data.copy_(torch.tensor([0.9, -0.6, 0.3]))
    adjacency = torch.zeros(topology.nodes, topology.nodes)
    adjacency[topology.edge_index[1], topology.edge_index[0]] = 1
    powers = torch.stack([adjacency.matrix_power(hops) for hops in range(3)])
    scale = (powers.sum(0) > 0).sum(1) ** -0.5
    walk = scale[:, None] * (weight.cumprod(0)[:, None, None] * powers).sum(0) * scale
    x = signals(3, topology.nodes, WIDTH)
    assert_close(operator(x, x), operator.conv.lin(walk @ x))


def test_wlconv_tells_nodes_apart_by_structure_alone():
    path = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])
    operator = build_operator("WLConv", WIDTH, Topology(5, torch.cat([path, path.flip(0)], 1), torch.ones(8)))
    assert operator.fast[0].colours.tolist() == [0, 1, 2, 1, 0]


def test_a_large_sparse_graph_holds_nothing_quadratic():
    topology = random_topology(5000, 20000)
    x = signals(2, 5000, WIDTH)
    for name in ("GCNConv", "GATConv", "NNConv", "RGATConv", "EdgeConv", "PANConv"):
        operator = build_operator(name, WIDTH, topology)
        assert operator(x, x).isfinite().all()
        assert sum(buffer.numel() for buffer in operator.buffers()) < 30 * len(topology.edge_weight)


def test_a_filter_that_never_propagates():
    assert_same_as_plain("ChebConv", GRAPHS["small"], {"K": 1})
