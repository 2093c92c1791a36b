"""Gathers, sums, maxima and attention over a fixed edge list, as matrix products where those are cheaper.

Values on nodes are rows [batch * node, ...], as in PyTorch Geometric. Values on edges are
[batch, edge, ...], so that whatever depends on the graph alone is [edge, ...] and computed once a batch.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, one_hot
from torch_geometric.utils import degree, scatter

SMALL_NODES = 32
"""Up to here, gathering and scattering are products with one-hot matrices."""
DENSE_SHARE = 1 / 12
"""From this share of all pairs on, a [node, node] product beats following the edges."""
MOST_PADDING = 3
"""Maxima use a [node, neighbour] table unless a hub makes it this many times longer than the edge list."""


def _times(matrix: Tensor, x: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(x), -1, -1), x)


class Edges(nn.Module):
    sources: Tensor
    targets: Tensor
    weight: Tensor
    """[edge], already divided by the target's degree when the aggregation is a mean."""
    features: Tensor
    """[edge, feature]: whatever else a fast path derives from the graph."""
    strength: Tensor
    """[node, 1]: the sum of the weights into each node."""
    starts: Tensor
    cells: Tensor
    matrix: Tensor
    from_sources: Tensor
    from_targets: Tensor
    to_targets: Tensor
    table: Tensor | None

    def __init__(
        self,
        nodes: int,
        index: Tensor,
        weight: Tensor | None = None,
        mean: bool = False,
        features: Tensor | None = None,
    ) -> None:
        super().__init__()
        order = index[1].argsort(stable=True)
        sources, targets = index[:, order]
        count = degree(targets, nodes, torch.long)
        weight = torch.ones(len(order)) if weight is None else weight[order]
        weight = weight / count[targets] if mean else weight
        starts = count.cumsum(0) - count
        self.nodes = nodes
        self.small = nodes <= SMALL_NODES
        self.dense = self.small or len(order) >= DENSE_SHARE * nodes**2
        self.isolated = bool((count == 0).any())
        buffers = {
            "sources": sources,
            "targets": targets,
            "weight": weight,
            "features": None if features is None else features[order],
            "strength": scatter(weight, targets, 0, nodes)[:, None],
            "starts": starts,
            "cells": targets * nodes + sources,
            "table": None,
        }
        if not self.isolated and nodes * count.max() <= MOST_PADDING * len(order):
            rank = torch.arange(int(count.max())).minimum(count[:, None] - 1)
            buffers["table"] = (starts[:, None] + rank).flatten()
        if self.dense:
            buffers["matrix"] = torch.zeros(nodes, nodes).index_put((targets, sources), weight, True)
        if self.small:
            buffers["from_sources"] = one_hot(sources, nodes).float()
            buffers["from_targets"] = one_hot(targets, nodes).float()
            buffers["to_targets"] = (one_hot(targets, nodes) * weight[:, None]).T.contiguous()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def batched(self, rows: Tensor) -> Tensor:
        """[batch * node, channel] -> [batch, node, channel]."""
        return rows.reshape(-1, self.nodes, rows.shape[-1])

    def source(self, x: Tensor) -> Tensor:
        """[row, channel] -> [batch, edge, channel]."""
        x = self.batched(x)
        return _times(self.from_sources, x) if self.small else x.index_select(1, self.sources)

    def target(self, x: Tensor) -> Tensor:
        x = self.batched(x)
        return _times(self.from_targets, x) if self.small else x.index_select(1, self.targets)

    def pair(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        """[batch, edge, channel]: the sum of a value at each end."""
        if not self.small:
            return self.target(at_target) + self.source(at_source)
        ends = torch.cat([self.from_targets, self.from_sources], 1)
        return _times(ends, torch.cat([self.batched(at_target), self.batched(at_source)], 1))

    def reduce(self, messages: Tensor) -> Tensor:
        """[batch, edge, channel] -> [row, channel]: the weighted sum at each target."""
        if self.small:
            return _times(self.to_targets, messages).flatten(0, 1)
        return scatter(messages * self.weight[:, None], self.targets, 1, self.nodes).flatten(0, 1)

    def largest(self, messages: Tensor) -> Tensor:
        """[batch, edge, channel] -> [row, channel]: the maximum at each target, zero without an edge."""
        if self.table is None:
            return scatter(messages, self.targets, 1, self.nodes, "max").flatten(0, 1)
        if len(self.table) != len(self.targets):
            messages = messages.index_select(1, self.table)
        return largest_of(messages.reshape(len(messages) * self.nodes, -1, messages.shape[-1]))

    def sum(self, x: Tensor) -> Tensor:
        """[..., row, channel] -> the same: the weighted sum of each node's sources."""
        if self.dense:
            return _times(self.matrix, self.batched(x)).view(x.shape)
        return self._follow(self.batched(x), self.weight).reshape(x.shape)

    def mix(self, x: Tensor, coefficients: Tensor) -> Tensor:
        """[row, channel], [edge, basis] -> [row, basis * channel]: one weighted sum for each basis."""
        coefficients = coefficients * self.weight[:, None]
        if not self.dense:
            sums = [self._follow(self.batched(x), column) for column in coefficients.T.contiguous()]
            return torch.cat(sums, 2).flatten(0, 1)
        matrix = x.new_zeros(self.nodes**2, coefficients.shape[1]).index_add(0, self.cells, coefficients)
        matrix = matrix.view(self.nodes, self.nodes, -1).transpose(1, 2).flatten(0, 1)
        return _times(matrix, self.batched(x)).view(len(x), -1)

    def dot(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        """Two [row, head, channel] -> [batch, edge, head]."""
        if self.dense:
            products = self._by_head(at_target) @ self._by_head(at_source).mT
            return products.flatten(2).index_select(2, self.cells).mT
        products = self.target(at_target.flatten(1)) * self.source(at_source.flatten(1))
        return products.unflatten(2, at_target.shape[1:]).sum(3)

    def weigh(self, shares: Tensor, values: Tensor) -> Tensor:
        """[batch, edge, head], [row, head, channel] -> [row, head, channel]: sum of shares times sources."""
        if self.dense:
            return self._apply_square(self._square(shares, 0.0), values)
        samples, edges, heads = shares.shape
        block = torch.arange(samples * heads, device=shares.device)[:, None]
        out = embedding_bag(
            (self.sources + block * self.nodes).flatten(),
            self._by_head(values).reshape(-1, values.shape[-1]),
            (self.starts + block * edges).flatten(),
            mode="sum",
            per_sample_weights=shares.mT.flatten(),
        )
        return out.view(samples, heads, self.nodes, -1).transpose(1, 2).contiguous().view(values.shape)

    def softmax(self, logits: Tensor) -> Tensor:
        """[batch, edge, head] -> the same, summing to one at each target. Edges must be unweighted."""
        raised = self._raised(logits)
        return raised / self.target(self.reduce(raised))

    def softmax_mean(self, logits: Tensor, messages: Tensor) -> Tensor:
        """Two [batch, edge, channel] -> [row, channel]: attention with a head for each channel."""
        raised = self._raised(logits)
        return self.reduce(raised * messages) / self.reduce(raised).clamp(min=0.5)

    def attend(self, logits: Tensor, values: Tensor) -> Tensor:
        """`weigh` with the softmax of the logits as shares."""
        if not self.dense:
            return self.weigh(self.softmax(logits), values)
        shares = self._square(logits, torch.finfo(logits.dtype).min).softmax(3)
        return self._apply_square(shares * self.matrix if self.isolated else shares, values)

    def _raised(self, logits: Tensor) -> Tensor:
        return (logits - self.target(self.largest(logits.detach()))).exp()

    def _follow(self, x: Tensor, weight: Tensor) -> Tensor:
        """A sparse product with [batch, node, channel] that never holds a value per edge and channel."""
        by_node = x.transpose(0, 1).reshape(self.nodes, -1)
        out = embedding_bag(self.sources, by_node, self.starts, mode="sum", per_sample_weights=weight)
        return out.view(self.nodes, len(x), -1).transpose(0, 1)

    def _by_head(self, values: Tensor) -> Tensor:
        return values.unflatten(0, (-1, self.nodes)).transpose(1, 2)

    def _square(self, on_edges: Tensor, elsewhere: float) -> Tensor:
        """[batch, edge, head] -> [batch, head, target, source]."""
        samples, _, heads = on_edges.shape
        square = on_edges.new_full((samples, heads, self.nodes**2), elsewhere)
        square = square.scatter(2, self.cells.expand(samples, heads, -1), on_edges.mT)
        return square.view(samples, heads, self.nodes, self.nodes)

    def _apply_square(self, square: Tensor, values: Tensor) -> Tensor:
        return (square @ self._by_head(values)).transpose(1, 2).flatten(0, 1).contiguous()


def largest_of(neighbours: Tensor) -> Tensor:
    """[row, neighbour, channel] -> [row, channel]. Unlike `amax`, pooling keeps its argmax for backward."""
    image = neighbours[:, None].permute(0, 3, 1, 2)
    return torch.max_pool2d(image, (1, neighbours.shape[1])).flatten(1)
