"""Each method recovers a planted structure, and refuses what it cannot build."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gtb_platform.errors import ModelError
from gtb_platform.graphs import Evidence, Graph, build_graph
from gtb_platform.graphs.build import METHODS
from gtb_platform.panel import distances_km
from gtb_platform.study.graph import METHODS as NAMES
from gtb_platform.study.graph import GraphSettings

GROUP = np.arange(12) % 3


def evidence_of(series, **more):
    return Evidence(tuple(f"n{node}" for node in range(series.shape[1])), series.astype(np.float32), **more)


def build(evidence, method, **more):
    return build_graph(GraphSettings(method=method, **more), evidence)


def dense(graph):
    matrix = np.zeros((graph.nodes, graph.nodes))
    matrix[tuple(graph.edges)] = graph.weights
    return matrix


@pytest.fixture
def groups():
    """Three groups of four nodes that share a place, a slow signal and a response to temperature."""
    random, steps = np.random.default_rng(0), 1200
    temperature = 12 + 10 * np.sin(np.arange(steps) / 37)[:, None] + random.normal(size=(steps, 12))
    responses = [np.maximum(15 - temperature, 0), np.maximum(temperature - 12, 0), np.abs(temperature - 12)]
    signal = random.normal(size=(steps // 8, 3)).repeat(8, 0)[:, GROUP]
    series = np.choose(GROUP, responses) + 2 * signal + random.normal(size=(steps, 12))
    series = series * random.uniform(1, 1000, 12) + 5000
    series[random.random(series.shape) < 0.02] = np.nan
    places = np.array([[43, 0], [49, 2], [45, 7]])[GROUP] + random.normal(0, 0.3, (12, 2))
    return evidence_of(series, period=4, temperature=temperature, coordinates=places)


def test_every_name_of_the_study_is_built():
    assert set(NAMES) == {*METHODS, "default", "auto", "identity", "shuffled", "supplied", "published"}


@pytest.mark.parametrize("method", METHODS)
def test_planted_groups_are_recovered(groups, method):
    graph = build(groups, method)
    matrix = dense(graph)
    assert np.array_equal(matrix > 0, (GROUP[:, None] == GROUP) & ~np.eye(12, dtype=bool))
    assert np.allclose(matrix, matrix.T)
    assert (graph.edges.dtype, graph.weights.dtype) == (np.int64, np.float32)
    assert 0 < graph.weights.min() <= graph.weights.max() <= 1


@pytest.mark.parametrize("method", METHODS)
def test_empty_and_constant_nodes_are_isolated(groups, method):
    groups.series[:, 0], groups.series[:, 4] = np.nan, 7
    assert set(build(groups, method).edges.ravel()) == set(range(12)) - {0, 4}


@pytest.mark.parametrize("method", METHODS)
def test_two_equal_nodes_are_linked(groups, method):
    pair = replace(groups.select(np.array([0, 1])), series=groups.series[:, [0, 0]])
    assert build(pair, method).edges.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("steps", [0, 50])
def test_data_without_variation_is_an_error(groups, method, steps):
    with pytest.raises(ModelError, match="two nodes whose training values vary"):
        build(replace(groups, series=np.ones((steps, 12), np.float32)), method)


@pytest.mark.parametrize("method", METHODS)
def test_node_limits_are_stated(method):
    limit = METHODS[method].max_nodes
    with pytest.raises(ModelError, match=f"at most {limit:,} nodes"):
        build(evidence_of(np.zeros((2, limit + 1))), method)


def test_spatial_is_the_gaussian_kernel_of_great_circles_across_the_date_line(groups):
    places = groups.coordinates + np.array([0, 178])
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    km = distances_km(places, places)
    expected = np.exp(-((km / np.median(km[km > 0])) ** 2)) - np.eye(12)
    assert np.allclose(
        dense(build(replace(groups, coordinates=places), "spatial", neighbours=None)), expected
    )


@pytest.mark.parametrize("gaps", [False, True])
def test_correlation_matches_pandas_over_several_blocks(gaps):
    random = np.random.default_rng(1)
    series = random.normal(size=(200, 300)).cumsum(0)
    if gaps:
        series[:120, ::7] = np.nan
    expected = pd.DataFrame(series).corr().abs().to_numpy() - np.eye(300)
    assert np.allclose(dense(build(evidence_of(series), "correlation", neighbours=None)), expected, atol=1e-3)


def test_dtw_sees_through_a_delay_that_hides_the_relation_from_correlation():
    noise = np.random.default_rng(2).normal(size=(502, 4))
    evidence = evidence_of(np.hstack([noise[2:], noise[:-2]]))
    planted = [list(range(8)), [4, 5, 6, 7, 0, 1, 2, 3]]
    assert build(evidence, "dtw", neighbours=1).edges.tolist() == planted
    assert build(evidence, "correlation", neighbours=1).edges.tolist() != planted


def test_precision_finds_a_chain_behind_indirect_correlations():
    evidence = evidence_of(np.random.default_rng(3).normal(size=(4000, 8)).cumsum(1))
    chain = np.eye(8, k=1) + np.eye(8, k=-1) > 0
    assert np.array_equal(dense(build(evidence, "precision", threshold=0.2)) > 0, chain)
    assert build(evidence, "correlation", threshold=0.2).edges.shape[1] == 8 * 7


def test_gl3sr_finds_the_ring_on_which_signals_are_smooth():
    ring = np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), -1, 0)
    covariance = np.linalg.pinv(2 * np.eye(10) - ring, hermitian=True, rtol=1e-9)
    signals = np.random.default_rng(4).multivariate_normal(np.zeros(10), covariance, 5000)
    assert np.array_equal(dense(build(evidence_of(signals), "gl3sr", neighbours=2)) > 0, ring > 0)


def test_threshold_and_neighbours_cut_the_complete_graph(groups):
    complete = dense(build(groups, "dtw", neighbours=None))
    assert np.count_nonzero(complete) == 12 * 11
    assert np.array_equal(dense(build(groups, "dtw", threshold=0.3)), complete * (complete >= 0.3))
    best = complete >= np.sort(complete)[:, [-5]]
    assert np.array_equal(dense(build(groups, "dtw", neighbours=5)), complete * (best | best.T))


def test_default_identity_and_shuffled(groups):
    assert build(groups, "default") == build(groups, "spatial")
    assert build(replace(groups, coordinates=None), "default") == build(groups, "correlation")
    assert build(groups, "identity") == Graph.identity(12)
    assert build(groups, "shuffled", of="dtw", seed=3) == build(groups, "dtw").shuffled(3)


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        ({"coordinates": None}, "spatial", "coordinates"),
        ({"coordinates": np.full((12, 2), np.nan)}, "spatial", "n0, n1"),
        ({"coordinates": np.ones((12, 2))}, "spatial", "same coordinates"),
        ({"temperature": None}, "splines", "temperature"),
        ({"temperature": np.full((1200, 12), np.nan)}, "splines", "14 days"),
        ({}, {"method": "dtw", "threshold": 1}, "the strongest is 0"),
        ({}, "auto", "candidates"),
    ],
)
def test_a_graph_that_cannot_be_built_is_an_error(groups, change, settings, cause):
    with pytest.raises(ModelError, match=cause):
        build_graph(GraphSettings.model_validate(settings), replace(groups, **change))


@pytest.mark.parametrize("method", ["spatial", "correlation"])
def test_5000_nodes_need_no_full_matrix(method):
    random, pair = np.random.default_rng(5), np.arange(5000) // 2
    series = random.normal(size=(64, 2500))[:, pair] + random.normal(0, 0.1, (64, 5000))
    places = random.uniform(-60, 60, (2500, 2))[pair] + random.normal(0, 1e-4, (5000, 2))
    evidence = evidence_of(series, coordinates=places)
    build(evidence.select(np.arange(4)), method)  # imports are not the method's memory
    tracemalloc.start()
    graph = build(evidence, method, neighbours=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.array_equal(graph.edges[1], np.arange(5000) ^ 1)
    assert peak < 5000**2 * 2
    with pytest.raises(ModelError, match="neighbours"):
        build(evidence, method, neighbours=None)
