"""How much a graph network leans on each edge: by its attention, and by taking the edge away."""

import copy
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from gtb_platform.features.design import Design
from gtb_platform.graphs import Graph
from gtb_platform.models.neural.network import Network
from gtb_platform.models.neural.operators.adapter import Operator, build_operator
from gtb_platform.models.neural.topology import Topology
from gtb_platform.panel import Array
from gtb_platform.view import View

MOST_OCCLUDED = 500
"""Edges, the strongest first."""
_ONE_AT_A_TIME = 150
_PROBED = 4
"""Origins on which an edge's reach is measured."""
_FELT = 0.005
"""Of the largest change that an edge makes."""
_MESSAGES = 200_000
"""Most origins x edges in one pass of a plain operator, which holds a vector for each."""


@torch.no_grad()
def attention(model: Network, view: View, designs: list[Design]) -> Array:
    """[origin, edge of the model's graph]: attention over layers and heads, as a multiple of uniform attention.

    Raw attention would rank edges by how few others reach their target. The fast paths keep no coefficients, so
    PyTorch Geometric's own class runs on each layer's input, and its edges are matched to ours by their ends.
    """
    graph, options = model.context.graph, model.options
    assert graph is not None
    topology = Topology.of(graph)
    module, inputs, _ = _opened(model, view, designs)
    layers = [layer for layer in module.modules() if isinstance(layer, Operator)]
    plain = build_operator(
        model.context.name, options.width, topology, options.heads, options.arguments, fast=False
    )
    plain = plain.to(inputs.device).eval()
    taken: list[torch.Tensor] = []
    given: list[Any] = []
    plain.conv.register_forward_pre_hook(
        lambda _, a, named: (a, named | {"return_attention_weights": True}), with_kwargs=True
    )
    plain.conv.register_forward_hook(lambda _, __, output: given.append(output[1]))
    hooks = [
        layer.conv.register_forward_pre_hook(lambda _, __, named: taken.append(named["x"]), with_kwargs=True)
        for layer in layers
    ]
    parts = []
    try:
        for batch in inputs.split(max(_MESSAGES // (graph.edges.shape[1] + graph.nodes), 1)):
            module(batch)
            for layer, rows in zip(layers, taken, strict=True):
                plain.conv.load_state_dict(layer.conv.state_dict())
                plain.on_rows(rows, rows)
            parts.append(np.mean([_matched(graph, len(batch), *pair) for pair in given], axis=0))
            taken.clear()
            given.clear()
    finally:
        for hook in hooks:
            hook.remove()
    return np.concatenate(parts)


@torch.no_grad()
def occlusion(model: Network, view: View, designs: list[Design], seconds: float) -> Array:
    """[origin, edge]: how far the forecast of an edge's target moves without it, in percent of that node's scale.

    NaN for what was not measured in about `seconds` of CPU time: origins are thinned first, then the weakest
    edges are left out.
    """
    graph = model.context.graph
    assert graph is not None
    deadline = time.process_time() + seconds
    module, inputs, unit = _opened(model, view, designs)
    started = time.process_time()
    whole, cost = module(inputs), time.process_time() - started

    def change(edges: Array, rows: slice) -> Array:
        """[origin, node] without these edges."""
        kept = np.delete(np.arange(graph.edges.shape[1]), edges)
        other = copy.copy(model)
        other.context = replace(
            model.context, graph=Graph(graph.nodes, graph.edges[:, kept], graph.weights[kept])
        )
        without = other.opened(view, designs[0].take(np.array([0])))[0](inputs[rows])
        return 100 * unit * (without - whole[rows]).abs().mean(dim=1).cpu().numpy()

    strongest = np.argsort(-graph.weights, kind="stable")[:MOST_OCCLUDED]
    passes = list(strongest[:, None])
    if len(strongest) > _ONE_AT_A_TIME:
        reach = _reach(graph, strongest[0], change(strongest[:1], slice(_PROBED)).mean(axis=0))
        passes = _passes(graph, strongest, max(reach, model.options.layers))
    # An odd stride that is not seven goes through all the weekdays.
    needed = 2 * len(passes) * cost / seconds
    every = next((k for k in (1, 2, 3, 5) if k >= needed or len(inputs) // k < 14), 5)
    moved = np.full((len(inputs), graph.edges.shape[1]), np.nan)
    for edges in passes:
        moved[::every, edges] = change(edges, slice(None, None, every))[:, graph.edges[1, edges]]
        if time.process_time() > deadline:
            break
    return moved


def _opened(model: Network, view: View, designs: list[Design]) -> tuple[torch.nn.Module, torch.Tensor, float]:
    parts = [model.opened(view, design) for design in designs]
    return parts[0][0], torch.cat([inputs for _, inputs, _ in parts]), parts[0][2]


def _matched(graph: Graph, samples: int, index: torch.Tensor, weights: torch.Tensor) -> Array:
    """[sample, edge], from the class's own list over disjoint copies of the graph, with any self-loops."""
    source, target = index.cpu().numpy()
    relative = weights.reshape(len(source), -1).mean(dim=1).cpu().numpy() * np.bincount(target)[target]
    real = source != target
    keys = source[real] % graph.nodes * graph.nodes + target[real] % graph.nodes
    found = np.full((samples, graph.edges.shape[1]), np.nan)
    edge = np.searchsorted(graph.edges[0] * graph.nodes + graph.edges[1], keys)
    found[target[real] // graph.nodes, edge] = relative[real]
    return found


def _hops(graph: Graph, nodes: Array, limit: float = np.inf) -> Array:
    """[node given, node]: the fewest links between them; infinite past `limit`."""
    links = sparse.csr_array((graph.weights, tuple(graph.edges)), (graph.nodes,) * 2)
    return dijkstra(links, directed=False, indices=nodes, unweighted=True, limit=limit)


def _reach(graph: Graph, edge: int, changes: Array) -> float:
    """How many hops from an edge's target its absence is felt. A layer may span many, and a cell one a step."""
    hops = _hops(graph, graph.edges[1, [edge]])[0]
    return float(hops[changes > _FELT * changes.max()].max(initial=0))


def _passes(graph: Graph, strongest: Array, reach: float) -> list[Array]:
    """Sets of these edges to take away together, as their targets are out of each other's reach."""
    targets = graph.edges[1, strongest]
    near = _hops(graph, targets, reach)[:, targets] <= reach
    turn = np.full(len(strongest), -1)
    for edge in range(len(strongest)):
        turn[edge] = np.setdiff1d(np.arange(len(strongest)), turn[near[edge]])[0]
    return [strongest[turn == number] for number in range(turn.max() + 1)]
