"""Messages that are a fixed multiple of the source: propagation is one matrix product."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.utils import degree

from gtb_platform.models.neural.operators.fast.edges import Edges
from gtb_platform.models.neural.operators.fast.path import FastPath, as_given, biased, sources_of
from gtb_platform.models.neural.operators.graph import Graph


def _product(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return edges.sum(sources_of(x))


def _already_normalised(conv: Any, edges: Edges) -> tuple[None, None]:
    return None, None


def _page_rank(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    out = x
    for _ in range(conv.K):
        out = edges.sum(out).lerp(x, conv.alpha)
    return out


def _differences(conv: Any, edges: Edges, a: Tensor, b: Tensor) -> Tensor:
    return edges.sum(a) - (edges.batched(b) * edges.strength).flatten(0, 1)


def _general(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    out = edges.sum(conv.lin_msg(sources_of(x)))
    if conv.in_edge_channels:
        out = (edges.batched(out) + edges.reduce(conv.lin_edge(edges.features)[None])).flatten(0, 1)
    return out.unflatten(1, (conv.heads, -1))


def _cluster(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return conv.lin_out(edges.sum(x)) + conv.lin_root(x)


def _continuous_colours(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    mean = edges.batched(edges.sum(x)) / edges.strength.where(edges.strength > 0, 1.0)
    return 0.5 * (x + mean.flatten(0, 1))


def _signed(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return torch.cat([conv.lin_pos_l(edges.sum(x)) + conv.lin_pos_r(x), conv.lin_neg_r(x)], 1)


def _directed(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return torch.lerp(conv.conv_in(x, None), conv.conv_out(x, None), conv.alpha) + conv.lin(x)


def _there_and_back(conv: Any, graph: Graph) -> nn.Module:
    return nn.ModuleList(Edges(graph.nodes, index, mean=True) for index in (graph.index, graph.index.flip(0)))


def _hypergraph(conv: Any, passes: Any, x: Tensor) -> Tensor:
    return biased(conv, passes[1].sum(passes[0].sum(conv.lin(x))))


class _ByDegree(Edges):
    """Edges, with the nodes grouped by their capped degree."""

    order: Tensor
    back: Tensor

    def __init__(self, conv: Any, graph: Graph) -> None:
        super().__init__(graph.nodes, graph.index)
        capped = degree(graph.index[1], graph.nodes, torch.long).clamp(max=conv.max_degree)
        self.degrees, self.sizes = (column.tolist() for column in capped.unique(return_counts=True))
        self.register_buffer("order", capped.argsort(stable=True), persistent=False)
        self.register_buffer("back", self.order.argsort(), persistent=False)


def _fingerprint(conv: Any, edges: _ByDegree, x: Tensor) -> Tensor:
    def grouped(rows: Tensor) -> tuple[Tensor, ...]:
        return edges.batched(rows).transpose(0, 1).index_select(0, edges.order).split(edges.sizes)

    groups = zip(edges.degrees, grouped(edges.sum(x)), grouped(x), strict=True)
    out = torch.cat([conv.lins_l[count](total) + conv.lins_r[count](own) for count, total, own in groups])
    return out.index_select(0, edges.back).transpose(0, 1).flatten(0, 1)


# These act before or after `propagate`, in the class's own code.
_OUTSIDE = (
    *("K", "add_self_loops", "alpha", "bias", "eps", "improved", "layer", "normalization", "normalize"),
    *("num_bases", "num_heads", "num_layers", "num_stacks", "powers", "project", "root_weight"),
    *("shared_weights", "theta", "train_eps"),
)
_PRODUCTS = (
    *("ARMAConv", "EGConv", "GCN2Conv", "GCNConv", "GINConv", "GatedGraphConv", "GraphConv"),
    *("LGConv", "MixHopConv", "SAGEConv", "SGConv", "SSGConv", "SimpleConv", "TAGConv"),
)

PATHS: Mapping[str, FastPath] = {
    **dict.fromkeys(_PRODUCTS, FastPath({"propagate": _product}, _OUTSIDE)),
    "APPNP": FastPath({"forward": _page_rank}, _OUTSIDE),
    "ChebConv": FastPath({"propagate": _product, "__norm__": _already_normalised}, _OUTSIDE),
    "LEConv": FastPath({"propagate": _differences}, ("bias",)),
    "GeneralConv": FastPath(
        {"propagate": _general}, ("bias", "skip_linear", "l2_normalize", "in_edge_channels")
    ),
    "ClusterGCNConv": FastPath({"forward": _cluster}, ("bias", "diag_lambda")),
    "WLConvContinuous": FastPath({"forward": _continuous_colours}),
    "SignedConv": FastPath({"forward": _signed}, ("bias",)),
    "HypergraphConv": FastPath({"forward": _hypergraph}, ("bias",), _there_and_back),
    "MFConv": FastPath({"forward": _fingerprint}, ("bias", "max_degree"), _ByDegree),
    # Wrappers: the convolutions inside them get their own paths.
    "DirGNNConv": FastPath({"forward": _directed}, ("alpha",), as_given),
    "AntiSymmetricConv": FastPath({}, ("num_iters", "epsilon", "gamma", "act", "bias"), as_given),
    "HeteroConv": FastPath({}, (), as_given),
}
