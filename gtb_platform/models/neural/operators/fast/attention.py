"""Messages that are a learnt share of the source: only the shares live on edges, never the channels."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import sqrt
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, leaky_relu, linear, one_hot, pad

from gtb_platform.models.neural.operators.fast.edges import Edges
from gtb_platform.models.neural.operators.fast.pairs import Pairs
from gtb_platform.models.neural.operators.fast.path import FastPath, as_given, biased, sources_of
from gtb_platform.models.neural.operators.graph import NODE_TYPE, Graph

Ends = tuple[Tensor, Tensor]
"""At the source, then at the target."""


def _heads_first(static: Tensor) -> Tensor:
    """[*pair, head] -> [head, *pair], which broadcasts over scores."""
    return static.movedim(2, 0).contiguous()


def _additive_logits(conv: Any, pairs: Pairs, alpha: Sequence[Tensor]) -> Tensor:
    """`alpha` is [row, head] at the source, then at the target."""
    logits = pairs.pair(alpha[1], alpha[0])
    if getattr(conv, "lin_edge", None):
        slopes = (conv.lin_edge.weight.view_as(conv.att_edge) * conv.att_edge).sum(2)
        logits.addcmul_(slopes.view(-1, 1, 1), pairs.features.squeeze(2))
    return leaky_relu(logits, conv.negative_slope, inplace=not logits.requires_grad)


def _additive(conv: Any, pairs: Pairs, x: Tensor) -> Tensor:
    """Both ends' terms come from one product, heads first, as scores are laid out."""
    values = conv.lin(x).view(len(x), conv.heads, -1)
    ends = torch.bmm(torch.stack([conv.att_src[0], conv.att_dst[0]], 1), values.permute(1, 2, 0))
    out = pairs.attend(_additive_logits(conv, pairs, ends.permute(1, 2, 0).unbind()), values)
    out = out.flatten(1) if conv.concat else out.mean(1)
    return biased(conv, out if conv.res is None else out + conv.res(x))


def _dynamic_logits(conv: Any, pairs: Pairs, x: Ends) -> Tensor:
    hidden = pairs.edges.pair(x[1].flatten(1), x[0].flatten(1))
    if conv.lin_edge:
        hidden += conv.lin_edge(pairs.edges.features)
    by_head = torch.eye(conv.heads, dtype=hidden.dtype, device=hidden.device)[:, :, None] * conv.att
    return pairs.place(linear(leaky_relu(hidden, conv.negative_slope), by_head.flatten(1)).mT)


def _attend(conv: Any, pairs: Pairs, x: Ends, alpha: Tensor) -> Tensor:
    return pairs.attend(alpha, x[0])


def _node_level(conv: Any, pairs: Pairs, x_dict: Mapping[str, Tensor]) -> Tensor:
    """With one edge type, HANConv's attention between types is the constant 1."""
    x = conv.proj[NODE_TYPE](x_dict[NODE_TYPE]).unflatten(1, (conv.heads, -1))
    (at_source,), (at_target,) = conv.lin_src.values(), conv.lin_dst.values()
    logits = _additive_logits(conv, pairs, ((x * at_source).sum(2), (x * at_target).sum(2)))
    return pairs.attend(logits, x).flatten(1).relu()


def _scaled_dot(conv: Any, pairs: Pairs, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    logits = pairs.dot(query, key)
    if not conv.lin_edge:
        return pairs.attend(logits / sqrt(conv.out_channels), value)
    # An edge adds its one feature times the same vector to the key and to the value.
    vector, feature = conv.lin_edge.weight.view(conv.heads, -1), pairs.features.squeeze(2)
    logits = logits.addcmul(pairs.target((query * vector).sum(2)), feature)
    shares = pairs.softmax(logits / sqrt(conv.out_channels))
    return pairs.weigh(shares, value).addcmul(pairs.total(shares * feature)[:, :, None], vector)


def _cosine(conv: Any, pairs: Pairs, x: Tensor, x_norm: Tensor) -> Tensor:
    x_norm = x_norm[:, None]
    return pairs.attend(conv.beta * pairs.dot(x_norm, x_norm), x[:, None]).flatten(1)


def _mixed(conv: Any, pairs: Pairs, x: Tensor) -> Tensor:
    """SuperGATConv without the sampled edges of its auxiliary loss, which no trainer here reads."""
    x = conv.lin(x).unflatten(1, (conv.heads, -1))
    logits = pairs.pair((x * conv.att_r).sum(2), (x * conv.att_l).sum(2)) * pairs.dot(x, x).sigmoid()
    return biased(conv, pairs.attend(leaky_relu(logits, conv.negative_slope), x).flatten(1))


def _frequency(conv: Any, pairs: Pairs, x: Tensor, alpha: Ends) -> Tensor:
    return pairs.weigh(pairs.pair(alpha[1], alpha[0]).tanh() * pairs.weight, x[:, None]).flatten(1)


def _steered(conv: Any, pairs: Pairs, x: Ends) -> Tensor:
    rows = sources_of(x)
    steer = conv.u(rows)
    shares = pairs.pair(conv.c - steer, steer).softmax(1) * pairs.weight
    return pairs.weigh(shares, conv.lin(rows).unflatten(1, (conv.heads, -1))).sum(1)


def _over_layers(conv: Any, pairs: Pairs, x: Tensor) -> Tensor:
    """Each edge attends to the source's layers, or to nothing. `x` is [row, layer, width]."""
    block, layers = conv.multi_head, x.shape[1]
    by_head = (len(x), layers * block.heads, -1)
    query = block.lin_q(x[:, -1]).repeat(1, layers).view(by_head)
    logits = pairs.dot(query, block.lin_k(x).view(by_head)) / sqrt(query.shape[2])
    shares = pad(logits.reshape(len(logits), layers, -1), (0, 0, 0, 1)).softmax(1)[:, :layers]
    shares = shares.reshape(logits.shape) * pairs.weight
    return pairs.weigh(shares, block.lin_v(x).view(by_head)).view(x.shape).sum(1)


def _weight_and_type(conv: Any, graph: Graph) -> Edges:
    features = torch.cat([graph.weight[:, None], one_hot(graph.types, graph.relations)], 1)
    return Edges(graph.nodes, graph.index, features=features)


def _relational(conv: Any, pairs: Pairs, x: Tensor) -> Tensor:
    """Every node is mapped once for each relation, and each relation's heads see only its edges."""
    values = (x @ conv.weight.transpose(0, 1).flatten(1)).unflatten(1, (conv.num_relations, -1))
    member = _heads_first(pairs.features[..., 1:])[:, None]
    logits = pairs.pair((values @ conv.q).flatten(1), (values @ conv.k).flatten(1))
    logits = (logits.unflatten(1, (conv.num_relations, -1)) * member).sum(1)
    if conv.lin_edge:
        logits = logits.addcmul((conv.lin_edge.weight.T @ conv.e).view(-1, 1, 1), pairs.features[..., 0])
    shares = pairs.softmax(leaky_relu(logits, conv.negative_slope))[:, None] * member
    out = pairs.weigh(shares.flatten(1, 2), values.view(len(x), -1, conv.out_channels))
    return biased(conv, out.view(values.shape).sum(1))


def _typed_transformer(conv: Any, pairs: Pairs, x_dict: Mapping[str, Tensor]) -> Tensor:
    x = x_dict[NODE_TYPE]
    key, query, value = conv.kqv_lin.lins[NODE_TYPE](x).unflatten(1, (3, conv.heads, -1)).unbind(1)
    key = (key.transpose(0, 1) @ conv.k_rel.weight).transpose(0, 1)
    value = (value.transpose(0, 1) @ conv.v_rel.weight).transpose(0, 1)
    (prior,) = conv.p_rel.values()
    out = pairs.attend(pairs.dot(query, key) * (prior.view(-1, 1, 1) / sqrt(key.shape[2])), value)
    return torch.lerp(x, conv.out_lin.lins[NODE_TYPE](gelu(out.flatten(1))), conv.skip[NODE_TYPE].sigmoid())


def _edge_enhanced(conv: Any, pairs: Pairs, x: Tensor) -> Tensor:
    width, slope = conv.out_channels, conv.negative_slope
    x = torch.addmm(conv.hetero_lin.bias, x, conv.hetero_lin.weight[0])
    kind = leaky_relu(pairs.features[..., 1:] @ conv.edge_type_emb.weight, slope)
    attribute = leaky_relu(conv.edge_attr_emb(pairs.features[..., :1]), slope)
    at_target, at_source, on_edge = conv.att.weight.tensor_split([width, 2 * width], 1)
    logits = pairs.pair(linear(x, at_target), linear(x, at_source))
    logits += _heads_first(linear(torch.cat([kind, attribute], 2), on_edge))
    shares = pairs.softmax(leaky_relu(logits, slope))
    of_source, of_edge = conv.lin.weight.tensor_split([width], 1)
    values = linear(x, of_source, conv.lin.bias)[:, None].expand(-1, conv.heads, -1)
    attributes = pairs.total((shares[:, :, None] * _heads_first(attribute)).flatten(1, 2))
    out = pairs.weigh(shares, values) + linear(attributes.unflatten(1, (conv.heads, -1)), of_edge)
    return (out + x[:, None]).flatten(1)


def _local_and_global(conv: Any, edges: Edges, x: Tensor) -> Tensor:
    """GPSConv without padding and masks: every sample has the same nodes."""
    nodes = edges.batched(x)
    everywhere = conv.attn(nodes, nodes, nodes, need_weights=False)[0].flatten(0, 1)
    out = conv.norm1(conv.conv(x, None) + x) + conv.norm2(everywhere + x)
    return conv.norm3(out + conv.mlp(out))


_path = partial(FastPath, scores=True)
_GAT = ("concat", "negative_slope", "add_self_loops", "bias", "residual", "share_weights", "edge_dim")

PATHS: Mapping[str, FastPath] = {
    "GATConv": _path({"forward": _additive}, _GAT),
    "GATv2Conv": _path({"edge_updater": _dynamic_logits, "propagate": _attend}, _GAT),
    "TransformerConv": _path(
        {"propagate": _scaled_dot}, ("concat", "beta", "bias", "root_weight", "edge_dim")
    ),
    "AGNNConv": _path({"propagate": _cosine}, ("requires_grad", "add_self_loops")),
    "SuperGATConv": _path({"forward": _mixed}, ("negative_slope", "add_self_loops", "bias")),
    "FAConv": _path({"propagate": _frequency}, ("eps", "add_self_loops")),
    "FeaStConv": _path({"propagate": _steered}, ("add_self_loops", "bias")),
    "DNAConv": _path({"propagate": _over_layers}, ("normalize", "add_self_loops", "bias")),
    "RGATConv": _path({"forward": _relational}, ("num_relations", "edge_dim", "bias"), _weight_and_type),
    "HANConv": _path({"forward": _node_level}, ("negative_slope",), as_given),
    "HGTConv": _path({"forward": _typed_transformer}, (), as_given),
    "HEATConv": _path({"forward": _edge_enhanced}, ("num_edge_types", "negative_slope"), _weight_and_type),
    "GPSConv": FastPath({"forward": _local_and_global}, ("act",), as_given),
}
