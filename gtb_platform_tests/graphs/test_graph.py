import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gtb_platform.errors import ModelError
from gtb_platform.graphs import Graph

NAMES = ["z", "007", "é", "a", "b", "c"]
ends = st.integers(0, 5)


def graph_of(edges, nodes=6):
    return Graph.from_edges(nodes, *map(np.array, zip(*edges, strict=True)))


graphs = st.lists(st.tuples(ends, ends, st.floats(0.01, 1)), min_size=1).map(graph_of)


def test_edges_are_sorted_single_and_without_loops():
    graph = graph_of([(2, 0, 0.25), (1, 1, 1.0), (0, 1, 0.5), (2, 0, 0.75)])
    assert graph.edges.tolist() == [[0, 2], [1, 0]]
    assert graph.weights.tolist() == [0.5, 0.75]


@given(graphs)
def test_frames_round_trip(graph):
    assert Graph.from_frame(graph.to_frame(NAMES).reverse(), NAMES) == graph


def test_the_identity_survives_parquet(tmp_path):
    Graph.identity(6).to_frame(NAMES).write_parquet(tmp_path / "graph.parquet")
    assert Graph.from_frame(pl.read_parquet(tmp_path / "graph.parquet"), NAMES) == Graph.identity(6)


def test_a_frame_of_other_nodes_is_refused():
    with pytest.raises(ModelError, match="007"):
        Graph.from_frame(graph_of([(0, 1, 1.0)]).to_frame(NAMES), ["z", "y"])


@given(graphs, st.integers(0, 99))
def test_a_shuffled_graph_differs_but_keeps_weights_and_degrees(graph, seed):
    other = graph.shuffled(seed)
    assert other == graph.shuffled(seed)
    assert (other != graph) == bool(graph.weights.size)
    assert sorted(other.weights) == sorted(graph.weights)
    for before, after in zip(graph.edges, other.edges, strict=True):
        assert sorted(np.bincount(before, minlength=6)) == sorted(np.bincount(after, minlength=6))


def test_isolated_nodes_move_only_when_nothing_else_can():
    assert set(graph_of([(0, 1, 1.0), (1, 2, 0.5)]).shuffled(0).edges.ravel()) == {0, 1, 2}
    assert set(graph_of([(0, 1, 1.0), (1, 0, 1.0)]).shuffled(0).edges.ravel()) != {0, 1}
