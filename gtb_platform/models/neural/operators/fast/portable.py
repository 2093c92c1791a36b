"""The classes that cannot run as they are: five want a compiled extension, and WLConv discrete labels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
import torch_geometric.typing
from scipy.sparse import eye_array
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn.functional import linear
from torch_geometric.nn.conv import spline_conv
from torch_geometric.utils import to_scipy_sparse_matrix

from gtb_platform.models.neural.operators.fast.edges import Edges, largest_of
from gtb_platform.models.neural.operators.fast.pairwise import split_difference
from gtb_platform.models.neural.operators.fast.path import FastPath, as_given, biased
from gtb_platform.models.neural.operators.graph import Graph

_DISTANCES_AT_ONCE = 2**24
_REACHES_AT_ONCE = 256


@contextmanager
def without_extensions() -> Iterator[None]:
    """Lets constructors past their check for pyg-lib, which only their own `forward` uses."""
    with (
        patch.object(torch_geometric.typing, "WITH_KNN", True),
        patch.object(spline_conv, "spline_basis", spline_conv.spline_basis or NotImplemented),
    ):
        yield


@torch.no_grad()
def nearest(points: Tensor, k: int) -> Tensor:
    """[batch, node, channel] -> int64 [row, k]: the rows nearest to each in its own sample, itself first."""
    samples, nodes, _ = points.shape
    found = [
        torch.baddbmm(part.square().sum(2)[:, None], part, part.mT, alpha=-2).topk(
            min(k, nodes), largest=False
        )[1]
        for part in points.split(max(1, _DISTANCES_AT_ONCE // nodes**2))
    ]
    return (torch.cat(found) + nodes * torch.arange(samples, device=points.device)[:, None, None]).flatten(
        0, 1
    )


def _rows(x: Tensor, chosen: Tensor) -> Tensor:
    return x.index_select(0, chosen.flatten()).unflatten(0, chosen.shape)


def _dynamic_edges(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    own, other = split_difference(conv.nn[0], x)
    return (own + largest_of(_rows(other, nearest(edges.batched(x), conv.k)))).relu()


def _gravity(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    place = conv.lin_s(x)
    chosen = nearest(edges.batched(place), conv.k)
    pull = (-10.0 * (_rows(place, chosen) - place[:, None]).square().sum(2, keepdim=True)).exp()
    messages = _rows(conv.lin_h(x), chosen) * pull
    return conv.lin_out1(x) + conv.lin_out2(torch.cat([messages.mean(1), largest_of(messages)], 1))


def _nearest_points(conv: Any, graph: Graph) -> Edges:
    """Exactly `kernel_size` edges into each node; on a smaller graph the farthest repeats.

    XConv's batch normalisation sees positions only, the same in every batch. Without running statistics it
    is therefore one function in training and in use.
    """
    for network in (conv.mlp1, conv.mlp2):
        for place, layer in enumerate(network):
            if isinstance(layer, nn.BatchNorm1d):
                stateless = nn.BatchNorm1d(layer.num_features, track_running_stats=False)
                network[place] = stateless if graph.nodes > 1 else nn.Identity()
    points, ranks = graph.points.numpy(), [min(rank + 1, graph.nodes) for rank in range(conv.kernel_size)]
    source = torch.tensor(KDTree(points).query(points, ranks)[1]).flatten()
    target = torch.arange(graph.nodes).repeat_interleave(conv.kernel_size)
    offsets = graph.points[source] - graph.points[target]
    return Edges(graph.nodes, torch.stack([source, target]), features=offsets)


def _x_transform(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """The transform and the depthwise kernel fold into one filter [edge, channel], shared by the batch."""
    depthwise, _, last = conv.conv
    width = x.shape[1]
    filters = (conv.mlp2(edges.features.view(edges.nodes, -1)) @ depthwise.weight[:, 0].T).flatten(0, 1)
    lifted = edges.reduce((conv.mlp1(edges.features).flatten(0, 1) * filters[:, :-width])[None])
    moved = edges.batched(edges.reduce(edges.source(x) * filters[:, -width:]))
    both = torch.cat([lifted.expand(len(moved), -1, -1), moved], 2).flatten(0, 1)
    return linear(both + depthwise.bias, last.weight, last.bias)


def _hat_functions(conv: Any, graph: Graph) -> Edges:
    """Features [edge, knot]: the open B-spline basis of degree 1 at each edge's weight."""
    hats = (1 - (graph.weight[:, None] * (conv.K - 1) - torch.arange(conv.K)).abs()).relu()
    return Edges(graph.nodes, graph.index, mean=True, features=hats)


def _spline(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return biased(conv, torch.addmm(conv.lin(x), edges.mix(x, edges.features), conv.weight.flatten(0, 1)))


class _Walks(Edges):
    """Edges, with `scale` [node, 1]: one over the root of the number of nodes within `filter_size` hops."""

    scale: Tensor

    def __init__(self, conv: Any, graph: Graph) -> None:
        super().__init__(graph.nodes, graph.index)
        own, counts = eye_array(graph.nodes, format="csr"), []
        step = own + to_scipy_sparse_matrix(graph.index.flip(0), num_nodes=graph.nodes)
        for first in range(0, graph.nodes, _REACHES_AT_ONCE):  # Around a hub, every node reaches every other.
            reach = own[first : first + _REACHES_AT_ONCE]
            for _ in range(conv.filter_size):
                reach = (reach @ step).sign()
            counts.append(torch.tensor(reach.sum(1), dtype=torch.float32).view(-1, 1))
        self.register_buffer("scale", torch.cat(counts).rsqrt(), persistent=False)


def _path_integral(conv: Any, edges: _Walks, x: Tensor) -> Tensor:
    """A polynomial in the adjacency, applied hop by hop instead of being built."""
    first, *others = conv.weight
    total = term = edges.batched(x) * (edges.scale * first)
    for weight in others:
        term = edges.sum(term) * weight
        total = total + term
    return conv.lin((total * edges.scale).flatten(0, 1))


class _Colours(nn.Module):
    """A learnt gain and shift for each Weisfeiler-Leman colour, after two rounds from one colour.

    WLConv hashes labels, so it has no gradient and its table of colours would grow with every batch.
    Colouring the graph once keeps it a function of the graph.
    """

    colours: Tensor

    def __init__(self, conv: Any, graph: Graph) -> None:
        super().__init__()
        colours = torch.zeros(graph.nodes, dtype=torch.long)
        for _ in range(2):
            colours = conv(colours, graph.index)
        distinct, colours = colours.unique(return_inverse=True)
        self.register_buffer("colours", colours, persistent=False)
        self.gain = nn.Parameter(torch.ones(len(distinct), 1))
        self.shift = nn.Parameter(torch.zeros(len(distinct), 1))


def _coloured(conv: Any, learnt: _Colours, x: Tensor) -> Tensor:
    nodes = x.unflatten(0, (-1, len(learnt.colours)))
    return (nodes * learnt.gain[learnt.colours] + learnt.shift[learnt.colours]).flatten(0, 1)


_GRAVNET = ("k", "space_dimensions", "propagate_dimensions")
_XCONV = ("kernel_size", "hidden_channels", "bias")

PATHS: Mapping[str, FastPath] = {
    "DynamicEdgeConv": FastPath({"forward": _dynamic_edges}, ("k",), as_given, required=True),
    "GravNetConv": FastPath({"forward": _gravity}, _GRAVNET, as_given, required=True),
    "XConv": FastPath({"forward": _x_transform}, _XCONV, _nearest_points, required=True),
    "SplineConv": FastPath({"forward": _spline}, ("kernel_size", "bias"), _hat_functions, required=True),
    "PANConv": FastPath({"forward": _path_integral}, ("filter_size",), _Walks, required=True),
    "WLConv": FastPath({"forward": _coloured}, (), _Colours, required=True),
}
