"""What every operator must do, whatever its family."""

import copy
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from gtb_platform.models.neural.operators.adapter import build_operator
from gtb_platform.models.neural.operators.catalogue import OPERATORS
from gtb_platform_tests.topologies import RUNNABLE, identity_topology, random_topology, signals

NODES, WIDTH = 7, 16
GRAPH = random_topology(NODES, 14)
X, X0 = signals(4, NODES, WIDTH), signals(4, NODES, WIDTH, seed=2)

pytestmark = pytest.mark.parametrize("name", RUNNABLE)


def built(name, topology=GRAPH, seed=0):
    torch.manual_seed(seed)
    return build_operator(name, WIDTH, topology)


def moved_by(operator, node):
    """Which nodes' outputs change with this node's input."""
    bump = torch.zeros_like(X)
    bump[:, node] = 2 * signals(4, WIDTH, seed=3)
    return (operator(X + bump, X0 + bump) - operator(X, X0)).abs().amax((0, 2)) > 1e-5


def test_a_batch_equals_its_samples_one_by_one(name):
    operator = built(name)
    together = operator(X, X0)
    assert together.shape == X.shape
    assert_close(together, torch.cat([operator(X[[day]], X0[[day]]) for day in range(4)]))
    assert_close(together, operator.eval()(X, X0))


def test_awkward_graphs_give_finite_outputs_and_gradients(name):
    for topology in (
        identity_topology(NODES),
        random_topology(NODES, 14, isolated=True),
        replace(GRAPH, edge_weight=GRAPH.edge_weight * (GRAPH.edge_index[1] != 0)),
        replace(GRAPH, edge_weight=0 * GRAPH.edge_weight),
        replace(GRAPH, edge_weight=1e6 * GRAPH.edge_weight),
        replace(GRAPH, positions=None),
        replace(GRAPH, positions=torch.ones(NODES, 2)),
    ):
        operator = built(name, topology)
        out = operator(X, X0)
        out.square().mean().backward()
        gradients = [parameter.grad for parameter in operator.parameters() if parameter.grad is not None]
        assert out.isfinite().all() and all(gradient.isfinite().all() for gradient in gradients)
        assert any(gradient.any() for gradient in gradients)


def test_one_node_two_nodes_or_many_without_edges_are_enough(name):
    for topology in (identity_topology(1), random_topology(2, 0), identity_topology(40)):
        x = signals(2, topology.nodes, WIDTH).requires_grad_()
        out = built(name, topology)(x, x)
        out.square().sum().backward()
        assert out.isfinite().all() and x.grad.isfinite().all()


def test_edge_order_is_irrelevant(name):
    order = signals(len(GRAPH.edge_weight)).argsort()
    shuffled = replace(GRAPH, edge_index=GRAPH.edge_index[:, order], edge_weight=GRAPH.edge_weight[order])
    assert torch.equal(built(name, shuffled)(X, X0), built(name)(X, X0))


def test_a_neighbour_moves_a_node(name):
    moved = moved_by(built(name), 0)
    assert moved[1:].any() == OPERATORS[name].reads_neighbours
    if OPERATORS[name].reads_neighbours and not OPERATORS[name].own_neighbours:
        assert moved[GRAPH.edge_index[1, GRAPH.edge_index[0] == 0]].any()


def test_the_identity_graph_passes_a_nodes_own_input_alone(name):
    moved = moved_by(built(name, identity_topology(NODES)), 0)
    assert moved[0]
    assert moved[1:].any() == OPERATORS[name].own_neighbours


def test_edge_weights_matter_exactly_where_the_catalogue_says(name):
    other = replace(GRAPH, edge_weight=1.2 - GRAPH.edge_weight)
    assert (not torch.equal(built(name, other)(X, X0), built(name)(X, X0))) == OPERATORS[name].edge_weights


def test_the_seed_or_the_state_dict_fixes_the_output(name):
    operator = built(name)
    assert torch.equal(built(name)(X, X0), operator(X, X0))
    untrained = copy.deepcopy(operator)
    before = operator(X, X0)
    before.square().mean().backward()
    torch.optim.SGD(operator.parameters(), lr=0.1).step()
    rebuilt = built(name, seed=1)
    rebuilt.load_state_dict(operator.state_dict())
    assert torch.equal(rebuilt(X, X0), operator(X, X0))
    assert not torch.equal(before, operator(X, X0))
    assert torch.equal(before, untrained(X, X0))
