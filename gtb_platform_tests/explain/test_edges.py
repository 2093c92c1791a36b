import numpy as np
import pytest
import torch

from gtb_platform.clock import DAY, Clock
from gtb_platform.explain import edges
from gtb_platform.explain.rankings import ATTENTIVE
from gtb_platform.explain.stability import periods, stability
from gtb_platform.features.recipe import designs
from gtb_platform.graphs import Graph
from gtb_platform.models.neural.operators.adapter import Operator
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.protocol import Context
from gtb_platform.models.registry import lookup
from gtb_platform.panel import Panel
from gtb_platform.view import Dataset, View

FIRST, STEPS, LEADER, FOLLOWER = 19_000, 700, 4, 1


def ring(nodes):
    """Each node hears the two before it and the one after."""
    target = np.repeat(np.arange(nodes), 3)
    source = (target + np.tile([-2, -1, 1], nodes)) % nodes
    return Graph.from_edges(nodes, source, target, np.ones(len(source)))


def network(name, graph, steps=STEPS, **options):
    """On noise, but for one node that repeats another a step later. Gives it with a view and its last designs."""
    values = 10 + np.random.default_rng(0).normal(size=(steps, graph.nodes)).astype(np.float32)
    values[1:, FOLLOWER] = values[:-1, LEADER]
    panel = Panel(np.datetime64(FIRST * 86_400, "s"), DAY, tuple(map(str, range(graph.nodes))), {"y": values})
    view = View(Dataset(panel, "y", "meter", Clock(DAY, "UTC", False, 1, 1)), FIRST + steps - 1)
    model = lookup(name).load()(
        NetworkOptions(**{"width": 16, "layers": 1} | options), Context(name, 0, graph)
    )
    model.fit(view.at(view.origin - steps // 6))
    return model, view, list(designs(view, view.finished[-steps // 6 :]))


def planted(graph):
    return int(np.flatnonzero((graph.edges.T == [LEADER, FOLLOWER]).all(axis=1))[0])


def test_attention_and_occlusion_find_a_planted_edge():
    graph = ring(5)
    model, view, inputs = network("GATv2Conv", graph, epochs=25, rate=0.01)
    attention, occlusion = edges.attention(model, view, inputs), edges.occlusion(model, view, inputs, 60)
    assert occlusion.mean(axis=0).argmax() == planted(graph)
    into = np.flatnonzero(graph.edges[1] == FOLLOWER)
    assert into[attention.mean(axis=0)[into].argmax()] == planted(graph)
    halves = np.stack([half.mean(axis=0) for half in np.array_split(occlusion, 2)])
    assert stability(halves, attention=False).correlation > 0.9


def test_attention_is_matched_to_its_edges():
    """Against the layer's formula, written out for one edge at a time, on a graph of unequal degrees."""
    graph = Graph.from_edges(5, np.array([4, 0, 2, 3, 1, 0]), np.array([0, 1, 1, 1, 4, 4]), np.ones(6))
    model, view, inputs = network("GATConv", graph, steps=60, epochs=1)
    found = edges.attention(model, view, inputs)
    module, rows, _ = model.opened(view, inputs[0])
    conv, taken = next(layer for layer in module.modules() if isinstance(layer, Operator)).conv, []
    conv.register_forward_pre_hook(lambda _, __, named: taken.append(named["x"]), with_kwargs=True)
    with torch.no_grad():
        module(rows)
        hidden = conv.lin(taken[0]).view(len(rows), 5, conv.heads, -1)
        for edge, (source, target) in enumerate(graph.edges.T):
            heard = [source, target, *(set(graph.edges[0, graph.edges[1] == target]) - {source})]
            scores = (hidden[:, heard] * conv.att_src).sum(-1) + (hidden[:, [target]] * conv.att_dst).sum(-1)
            share = torch.nn.functional.leaky_relu(scores, 0.2).softmax(dim=1)[:, 0].mean(dim=1)
            np.testing.assert_allclose(found[: len(rows), edge], share * len(heard), rtol=1e-4)


@pytest.mark.parametrize("name", ATTENTIVE)
def test_every_attentive_operator_gives_each_edge_a_share(name):
    model, view, inputs = network(name, ring(5), steps=60, epochs=1, layers=2)
    before = model.predict(view)
    found = edges.attention(model, view, inputs)
    assert found.shape == (10, 15)
    assert found.min() > 0 and found.std() > 0 and found.mean() == pytest.approx(1, abs=0.15)
    np.testing.assert_array_equal(model.predict(view), before)


def test_distant_edges_taken_away_together_score_as_they_do_alone(monkeypatch):
    graph = ring(16)
    model, view, inputs = network("GraphConv", graph, steps=60, epochs=2, layers=2)
    alone = edges.occlusion(model, view, inputs, 60)
    monkeypatch.setattr(edges, "_ONE_AT_A_TIME", 0)
    assert len(edges._passes(graph, np.arange(len(graph.weights)), 2)) <= len(graph.weights) / 2
    np.testing.assert_allclose(edges.occlusion(model, view, inputs, 60), alone, rtol=1e-3, atol=1e-4)


def test_an_operator_of_many_hops_does_not_charge_one_edge_with_another(monkeypatch):
    model, view, inputs = network("TAGConv", ring(24), steps=60, epochs=2, layers=1)
    alone = edges.occlusion(model, view, inputs, 60).mean(axis=0)
    monkeypatch.setattr(edges, "_ONE_AT_A_TIME", 0)
    np.testing.assert_allclose(edges.occlusion(model, view, inputs, 60).mean(axis=0), alone, rtol=0.03)


def test_rankings_of_noise_overlap_by_chance_and_are_doubted():
    found = stability(np.random.default_rng(0).normal(1, 0.2, (12, 300)), attention=False)
    assert found.overlap == pytest.approx(found.chance, abs=0.02) and found.chance == 0.1
    assert abs(found.correlation) < 0.03
    assert "leading edges change" in found.doubts and "agree too little" in found.doubts


def test_a_lasting_ranking_may_be_read_unless_attention_is_nearly_uniform():
    random = np.random.default_rng(0)
    scores = random.normal(0, 1, 100) + random.normal(0, 0.1, (6, 100))
    found = stability(1 + 0.3 * scores, attention=True)
    assert found.doubts == ""
    assert found.correlation == pytest.approx(np.corrcoef(scores)[np.triu_indices(6, 1)].mean())
    assert stability(1 + 0.003 * scores, attention=True).doubts == "attention is nearly uniform"
    assert "too few" in stability(scores[:1], attention=False).doubts


def test_periods_are_months_or_else_equal_stretches():
    days = np.arange("2019-01-29", "2019-04-20", dtype="datetime64[D]")
    assert {name: len(rows) for name, rows in periods(days).items()} == {
        "2019-02": 28,
        "2019-03": 31,
        "2019-04": 19,
    }
    assert list(periods(days[5:15])) == ["2019-02-03 to 2019-02-07", "2019-02-08 to 2019-02-12"]
