"""Messages that are a learnt share of the source: only the shares live on edges, never the channels."""

from collections.abc import Mapping
from math import sqrt
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, leaky_relu, one_hot, pad

from gtb_platform.models.neural.operators.fast.edges import Edges
from gtb_platform.models.neural.operators.fast.path import FastPath, as_given, biased, sources_of
from gtb_platform.models.neural.operators.graph import NODE_TYPE, Graph

Pair = tuple[Tensor, Tensor]
"""At the source, then at the target."""


def _additive_logits(conv: Any, edges: Edges, alpha: Pair) -> Tensor:
    logits = edges.pair(alpha[1], alpha[0])
    if getattr(conv, "lin_edge", None):
        logits = logits + (conv.lin_edge(edges.features).unflatten(1, (conv.heads, -1)) * conv.att_edge).sum(
            2
        )
    return leaky_relu(logits, conv.negative_slope)


def _dynamic_logits(conv: Any, edges: Edges, x: Pair) -> Tensor:
    hidden = edges.pair(x[1].flatten(1), x[0].flatten(1))
    if conv.lin_edge:
        hidden += conv.lin_edge(edges.features)
    hidden = leaky_relu(hidden, conv.negative_slope)
    return (torch.block_diag(*conv.att[0]) @ hidden.flatten(0, 1).T).T.unflatten(0, hidden.shape[:2])


def _attend(conv: Any, edges: Edges, x: Pair, alpha: Tensor) -> Tensor:
    return edges.attend(alpha, x[0])


def _node_level(conv: Any, edges: Edges, x_dict: Mapping[str, Tensor]) -> Tensor:
    """With one edge type, HANConv's attention between types is the constant 1."""
    x = conv.proj[NODE_TYPE](x_dict[NODE_TYPE]).unflatten(1, (conv.heads, -1))
    (at_source,), (at_target,) = conv.lin_src.values(), conv.lin_dst.values()
    logits = _additive_logits(conv, edges, ((x * at_source).sum(2), (x * at_target).sum(2)))
    return edges.attend(logits, x).flatten(1).relu()


def _scaled_dot(conv: Any, edges: Edges, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    logits = edges.dot(query, key)
    if not conv.lin_edge:
        return edges.attend(logits / sqrt(conv.out_channels), value)
    # An edge adds its one feature times the same vector to the key and to the value.
    vector = conv.lin_edge.weight.view(conv.heads, -1)
    logits = logits + edges.target((query * vector).sum(2)) * edges.features
    shares = edges.softmax(logits / sqrt(conv.out_channels))
    return torch.addcmul(
        edges.weigh(shares, value), edges.reduce(shares * edges.features)[:, :, None], vector
    )


def _cosine(conv: Any, edges: Edges, x: Tensor, x_norm: Tensor) -> Tensor:
    return edges.attend(conv.beta * edges.dot(x_norm[:, None], x_norm[:, None]), x[:, None]).flatten(1)


def _mixed(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """SuperGATConv without the sampled edges of its auxiliary loss, which no trainer here reads."""
    x = conv.lin(x).unflatten(1, (conv.heads, -1))
    logits = edges.pair((x * conv.att_r).sum(2), (x * conv.att_l).sum(2)) * edges.dot(x, x).sigmoid()
    return biased(conv, edges.attend(leaky_relu(logits, conv.negative_slope), x).flatten(1))


def _frequency(conv: Any, edges: Edges, x: Tensor, alpha: Pair) -> Tensor:
    return edges.weigh(edges.pair(alpha[1], alpha[0]).tanh() * edges.weight[:, None], x[:, None]).flatten(1)


def _steered(conv: Any, edges: Edges, x: Pair) -> Tensor:
    rows = sources_of(x)
    steer = conv.u(rows)
    shares = edges.pair(conv.c - steer, steer).mT.softmax(1) * edges.weight
    return edges.weigh(shares.mT, conv.lin(rows).unflatten(1, (conv.heads, -1))).sum(1)


def _over_layers(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """Each edge attends to the source's layers, or to nothing. `x` is [row, layer, width]."""
    block, layers = conv.multi_head, x.shape[1]
    by_head = (len(x), layers * block.heads, -1)
    query = block.lin_q(x[:, -1]).repeat(1, layers).view(by_head)
    logits = edges.dot(query, block.lin_k(x).view(by_head)).mT / sqrt(query.shape[2])
    shares = pad(logits.unflatten(1, (layers, -1)), (0, 0, 0, 0, 0, 1)).softmax(1)[:, :layers] * edges.weight
    return edges.weigh(shares.flatten(1, 2).mT, block.lin_v(x).view(by_head)).view(x.shape).sum(1)


def _relational(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    values = (x @ conv.weight.transpose(0, 1).flatten(1)).unflatten(1, (conv.num_relations, -1))
    member = edges.features[:, 1:, None]
    logits = edges.pair((values @ conv.q).flatten(1), (values @ conv.k).flatten(1))
    logits = (logits.unflatten(2, (conv.num_relations, -1)) * member).sum(2)
    if conv.lin_edge:
        logits = logits + conv.lin_edge(edges.features[:, :1]) @ conv.e
    shares = edges.softmax(leaky_relu(logits, conv.negative_slope))[:, :, None] * member
    out = edges.weigh(shares.flatten(2), values.view(len(x), -1, conv.out_channels))
    return biased(conv, out.view(values.shape).sum(1))


def _typed_transformer(conv: Any, edges: Edges, x_dict: Mapping[str, Tensor]) -> Tensor:
    x = x_dict[NODE_TYPE]
    key, query, value = conv.kqv_lin.lins[NODE_TYPE](x).unflatten(1, (3, conv.heads, -1)).unbind(1)
    key = (key.transpose(0, 1) @ conv.k_rel.weight).transpose(0, 1)
    value = (value.transpose(0, 1) @ conv.v_rel.weight).transpose(0, 1)
    (prior,) = conv.p_rel.values()
    out = edges.attend(edges.dot(query, key) * (prior / sqrt(key.shape[2])), value)
    return torch.lerp(x, conv.out_lin.lins[NODE_TYPE](gelu(out.flatten(1))), conv.skip[NODE_TYPE].sigmoid())


def _weight_and_type(conv: Any, graph: Graph) -> Edges:
    features = torch.cat([graph.weight[:, None], one_hot(graph.types, graph.relations)], 1)
    return Edges(graph.nodes, graph.index, features=features)


def _edge_enhanced(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    width, slope = conv.out_channels, conv.negative_slope
    x = torch.addmm(conv.hetero_lin.bias, x, conv.hetero_lin.weight[0])
    kind = leaky_relu(edges.features[:, 1:] @ conv.edge_type_emb.weight, slope)
    attribute = leaky_relu(conv.edge_attr_emb(edges.features[:, :1]), slope)
    at_target, at_source, on_edge = conv.att.weight.T.tensor_split([width, 2 * width])
    logits = edges.pair(x @ at_target, x @ at_source) + torch.cat([kind, attribute], 1) @ on_edge
    shares = edges.softmax(leaky_relu(logits, slope))
    of_source, of_edge = conv.lin.weight.T.tensor_split([width])
    values = torch.addmm(conv.lin.bias, x, of_source)[:, None].expand(-1, conv.heads, -1)
    attributes = edges.reduce((shares[..., None] * attribute[:, None]).flatten(2))
    out = edges.weigh(shares, values) + attributes.unflatten(1, (conv.heads, -1)) @ of_edge
    return (out + x[:, None]).flatten(1)


def _local_and_global(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """GPSConv without padding and masks: every sample has the same nodes."""
    nodes = edges.batched(x)
    everywhere = conv.attn(nodes, nodes, nodes, need_weights=False)[0].flatten(0, 1)
    out = conv.norm1(conv.conv(x, None) + x) + conv.norm2(everywhere + x)
    return conv.norm3(out + conv.mlp(out))


_GAT = ("concat", "negative_slope", "add_self_loops", "bias", "residual", "share_weights", "edge_dim")

PATHS: Mapping[str, FastPath] = {
    "GATConv": FastPath({"edge_updater": _additive_logits, "propagate": _attend}, _GAT),
    "GATv2Conv": FastPath({"edge_updater": _dynamic_logits, "propagate": _attend}, _GAT),
    "TransformerConv": FastPath(
        {"propagate": _scaled_dot}, ("concat", "beta", "bias", "root_weight", "edge_dim")
    ),
    "AGNNConv": FastPath({"propagate": _cosine}, ("requires_grad", "add_self_loops")),
    "SuperGATConv": FastPath({"forward": _mixed}, ("negative_slope", "add_self_loops", "bias")),
    "FAConv": FastPath({"propagate": _frequency}, ("eps", "add_self_loops")),
    "FeaStConv": FastPath({"propagate": _steered}, ("add_self_loops", "bias")),
    "DNAConv": FastPath({"propagate": _over_layers}, ("normalize", "add_self_loops", "bias")),
    "RGATConv": FastPath({"forward": _relational}, ("num_relations", "edge_dim", "bias"), _weight_and_type),
    "HANConv": FastPath({"forward": _node_level}, ("negative_slope",), as_given),
    "HGTConv": FastPath({"forward": _typed_transformer}, (), as_given),
    "HEATConv": FastPath({"forward": _edge_enhanced}, ("num_edge_types", "negative_slope"), _weight_and_type),
    "GPSConv": FastPath({"forward": _local_and_global}, ("act",), as_given),
}
