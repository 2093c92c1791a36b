"""Edge-conditioned filters. An edge's matrix is a mix of a few shared ones, with coefficients that depend on
the graph alone: sum the sources once for each basis, then apply one matrix.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad
from torch_geometric.utils import scatter

from gtb_platform.models.neural.operators.fast.edges import Edges
from gtb_platform.models.neural.operators.fast.path import FastPath, as_given, biased, sources_of
from gtb_platform.models.neural.operators.graph import Graph


class _Distinct(Edges):
    """Edges with their distinct weights [value, 1], which on a symmetric graph are half as many."""

    values: Tensor
    which: Tensor

    def __init__(self, conv: Any, graph: Graph) -> None:
        super().__init__(graph.nodes, graph.index, features=graph.weight[:, None])
        values, which = self.features.flatten().unique(return_inverse=True)
        self.register_buffer("values", values[:, None], persistent=False)
        self.register_buffer("which", which, persistent=False)


def _edge_network(conv: Any, edges: _Distinct, x: Tensor) -> Tensor:
    """The last layer of the edge network is linear: its columns and its bias are the bases.

    With many bases and few edges, it is less work to build each edge's matrix, once for the whole batch.
    """
    rows, (first, activation, last) = sources_of(x), conv.nn
    by_edge = len(edges.values) * last.in_features + len(edges.which) * len(rows) // edges.nodes
    if by_edge < last.in_features * len(rows):
        matrices = conv.nn(edges.values).index_select(0, edges.which).unflatten(1, (-1, conv.out_channels))
        return edges.reduce((edges.source(rows).transpose(0, 1) @ matrices).transpose(0, 1))
    coefficients = pad(activation(first(edges.features)), (0, 1), value=1.0)
    bases = torch.cat([last.weight.T, last.bias[None]]).view(-1, conv.out_channels)
    return edges.mix(rows, coefficients) @ bases


def _gaussians(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    coefficients = (-0.5 * (edges.features - conv.mu.T).square() / (1e-15 + conv.sigma.T.square())).exp()
    bases = conv.g.unflatten(1, (conv.kernel_size, -1)).transpose(0, 1).flatten(0, 1)
    return biased(conv, edges.mix(x, coefficients) @ bases + conv.root(x))


def _by_relation(conv: Any, graph: Graph) -> Edges:
    """Features [edge, relation]: one-hot, over the target's edges of that relation if the class averages."""
    member = one_hot(graph.types, conv.num_relations).float()
    if conv.aggr == "mean":
        member = member / scatter(member, graph.index[1], 0, graph.nodes)[graph.index[1]].clamp(min=1)
    return Edges(graph.nodes, graph.index, features=member)


def _relations(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return biased(conv, torch.addmm(x @ conv.root, edges.mix(x, edges.features), conv.weight.flatten(0, 1)))


def _pathfinder(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """Learnt edge weights under GCN's normalisation, the self-loop of weight 1 being added apart."""
    learnt = conv.mlp(edges.features)
    scale = (1 + edges.reduce(learnt[None])).rsqrt()
    scaled = (edges.batched(conv.lin(x)) * scale).flatten(0, 1)
    return biased(conv, (edges.batched(scaled + edges.mix(scaled, learnt)) * scale).flatten(0, 1))


_RELATIONAL = FastPath({"forward": _relations}, ("num_relations", "bias"), _by_relation)

PATHS: Mapping[str, FastPath] = {
    "NNConv": FastPath({"propagate": _edge_network}, ("bias", "root_weight", "hidden"), _Distinct),
    "GMMConv": FastPath({"forward": _gaussians}, ("bias", "kernel_size"), as_given),
    "PDNConv": FastPath({"forward": _pathfinder}, ("bias", "hidden_channels"), as_given),
    "RGCNConv": _RELATIONAL,
    "FastRGCNConv": _RELATIONAL,
}
