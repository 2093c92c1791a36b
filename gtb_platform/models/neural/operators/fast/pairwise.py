"""Messages that are not linear in the source. Their linear maps still run on nodes, before the gather."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, softplus
from torch_geometric.nn.aggr import MaxAggregation, MeanAggregation, MinAggregation, SumAggregation
from torch_geometric.nn.conv.ppf_conv import point_pair_features

from gtb_platform.models.neural.operators.fast.edges import LARGEST_EXPONENT, Edges, exponential
from gtb_platform.models.neural.operators.fast.path import FastPath, as_given, sources_of
from gtb_platform.models.neural.operators.graph import Graph


def _at_sources(edges: Edges, layer: nn.Linear, x: Tensor) -> Tensor:
    """`layer([x_j, edge features])`, [batch, edge, channel]."""
    of_source, of_edge = layer.weight.tensor_split([x.shape[1]], 1)
    return edges.source(linear(x, of_source)).add_(linear(edges.features, of_edge, layer.bias))


def _gated(conv: Any, edges: Edges, k: Tensor, q: Tensor, v: Tensor) -> Tensor:
    if not conv.edge_dim:
        return edges.reduce(conv.act(edges.pair(k, q)) * edges.source(v))
    key, query = conv.lin_key, conv.lin_query
    gate = edges.pair(linear(k, key.weight[:, :-1]), linear(q, query.weight[:, :-1]))
    gate += linear(edges.features, (key.weight + query.weight)[:, -1:], key.bias + query.bias)
    return edges.reduce(conv.act(gate) * _at_sources(edges, conv.lin_value, v))


def _modulated(conv: Any, edges: Edges, x: Tensor, beta: Tensor, gamma: Tensor) -> Tensor:
    return edges.reduce(conv.act((edges.target(gamma) * edges.source(x)).add_(edges.target(beta))))


def _rectified(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return edges.reduce(edges.source(sources_of(x)).add_(conv.lin(edges.features)).relu_())


def _crystal(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    rows = sources_of(x)

    def on_edges(layer: nn.Linear) -> Tensor:
        at_target, at_source, on_edge = layer.weight.split(rows.shape[1], 1)
        return edges.pair(linear(rows, at_target, layer.bias), linear(rows, at_source)).add_(
            linear(edges.features, on_edge)
        )

    return edges.reduce(on_edges(conv.lin_f).sigmoid() * softplus(on_edges(conv.lin_s)))


def _soft_maximum(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """The logit is the message, which is positive: small ones need no shift, and so no maximum per node."""
    rows, on_edges = sources_of(x), hasattr(conv, "lin_edge")
    messages = edges.source(rows).add_(conv.lin_edge(edges.features)).relu_() if on_edges else rows.relu()
    if messages.numel() and messages.detach().amax() > LARGEST_EXPONENT:
        messages = (messages if on_edges else edges.source(messages)) + conv.eps
        return edges.softmax_mean(messages, messages)
    total, raised = edges.reduce if on_edges else edges.sum, exponential(messages)
    divisor = total(raised)
    return total(raised * messages).add(divisor, alpha=conv.eps) / divisor.clamp(min=0.5)


def _principal(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """The target's term is the same on all its edges, so it is added after any aggregator that it shifts."""
    rows, layer, aggregation = x.flatten(1), conv.pre_nns[0][0], conv.aggr_module
    of_target, of_source, *of_edge = layer.weight.split(rows.shape[1], 1)
    own, messages = linear(rows, of_target, layer.bias), edges.source(linear(rows, of_source))
    if of_edge:
        messages += linear(conv.edge_encoder(edges.features), of_edge[0])
    degree = edges.strength.repeat(len(messages), 1)
    parts = []
    for aggregator in getattr(aggregation.aggr, "aggrs", [aggregation.aggr]):
        if isinstance(aggregator, MeanAggregation):
            parts.append(own + edges.reduce(messages) / degree)
        elif isinstance(aggregator, SumAggregation):
            parts.append(own * degree + edges.reduce(messages))
        elif isinstance(aggregator, MaxAggregation):
            parts.append(own + edges.largest(messages))
        elif isinstance(aggregator, MinAggregation):
            parts.append(own - edges.largest(-messages))
        else:
            whole = messages + edges.target(own)
            parts.append(aggregator(whole, edges.targets, dim_size=edges.nodes, dim=1).flatten(0, 1))
    out = torch.cat(parts, 1)
    logarithmic, proportional = degree.log1p() / aggregation.avg_deg_log, degree / aggregation.avg_deg_lin
    scales = {
        "amplification": logarithmic,
        "attenuation": 1 / logarithmic,
        "linear": proportional,
        "inverse_linear": 1 / proportional,
    }
    return torch.cat([out if name == "identity" else out * scales[name] for name in aggregation.scaler], 1)[
        :, None
    ]


def split_difference(layer: nn.Linear, x: Tensor) -> tuple[Tensor, Tensor]:
    """`layer([x_i, x_j - x_i])` as a term of the target plus a term of the source."""
    of_target, of_difference = layer.weight.chunk(2, 1)
    return linear(x, of_target - of_difference, layer.bias), linear(x, of_difference)


def _edge_maximum(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """A last ReLU commutes with the maximum, so a network without a hidden layer runs on nodes throughout."""
    first, _, *last = conv.nn
    own, other = split_difference(first, sources_of(x))
    if last:
        return edges.largest(last[0](edges.pair(own, other).relu_()))
    return (own + edges.largest(edges.source(other))).relu()


def _offsets(conv: Any, graph: Graph) -> Edges:
    """Features: source minus target position."""
    source, target = index = (graph.looped() if getattr(conv, "add_self_loops", False) else graph).index
    return Edges(graph.nodes, index, features=graph.points[source] - graph.points[target])


def _point_pairs(conv: Any, graph: Graph) -> Edges:
    source, target = index = graph.looped().index
    points, normals = graph.points, graph.directions
    features = point_pair_features(points[target], points[source], normals[target], normals[source])
    return Edges(graph.nodes, index, features=features)


def _point_maximum(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    return edges.largest(_at_sources(edges, conv.local_nn[0], sources_of(x))).relu()


def _aligned_maximum(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    layer = conv.mlp_f[0]
    on_edge, at_source = layer.weight.tensor_split([3], 1)
    messages = edges.source(linear(x, at_source)).add_(linear(edges.features, on_edge, layer.bias))
    return (edges.largest(messages) + linear(conv.mlp_h(x), on_edge)).relu()


def _vector_attention(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """The target's term is the same on all its edges, and cancels in the softmax."""
    delta = conv.pos_nn(-edges.features)
    return edges.softmax_mean(delta - edges.source(conv.lin_src(x)), edges.source(conv.lin(x)).add_(delta))


def _mesh(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    a, b, c, d = edges.source(x).view(len(x), 4, -1).unbind(1)
    parts = torch.cat([x, (a - c).abs(), a + c, (b - d).abs(), b + d], 1)
    weight = torch.cat([kernel.weight for kernel in conv.kernels], 1)
    return linear(parts, weight, torch.stack([kernel.bias for kernel in conv.kernels]).sum(0))


PATHS: Mapping[str, FastPath] = {
    "ResGatedGraphConv": FastPath({"propagate": _gated}, ("root_weight", "bias", "edge_dim"), as_given),
    "FiLMConv": FastPath({"propagate": _modulated}, (), as_given),
    "GINEConv": FastPath({"propagate": _rectified}, ("eps", "train_eps"), as_given),
    "CGConv": FastPath({"propagate": _crystal}, ("bias",), as_given),
    "GENConv": FastPath(
        {"propagate": _soft_maximum}, ("num_layers", "expansion", "bias", "edge_dim"), as_given
    ),
    "PNAConv": FastPath(
        {"propagate": _principal}, ("post_layers", "aggregators", "scalers", "edge_dim"), as_given
    ),
    "EdgeConv": FastPath({"propagate": _edge_maximum}, ("hidden",), as_given),
    "PointNetConv": FastPath({"propagate": _point_maximum}, (), _offsets),
    "PPFConv": FastPath({"propagate": _point_maximum}, (), _point_pairs),
    "PointGNNConv": FastPath({"propagate": _aligned_maximum}, (), _offsets),
    "PointTransformerConv": FastPath({"forward": _vector_attention}, (), _offsets),
    "MeshCNNConv": FastPath({"forward": _mesh}, (), as_given),
}
