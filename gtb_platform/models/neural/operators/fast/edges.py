"""Gathers, sums and maxima over a fixed edge list, as matrix products where those are cheaper.

Values on nodes are rows [batch * node, ...], as in PyTorch Geometric. Values on edges are
[batch, edge, ...], so that whatever depends on the graph alone is [edge, ...] and computed once a batch.
"""

from functools import partial
from math import e, log2

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag
from torch_geometric.utils import degree, scatter

from gtb_platform.errors import ModelError
from gtb_platform.models.neural.sparse import SparseMatrix

ALWAYS_DENSE_NODES = 32
DENSE_SHARE = 1 / 12
"""From this share of all pairs on, learnt values on edges are cheaper as a [node, node] matrix."""
MATRIX_SHARE = 1 / 3
"""The same for fixed weights, whose sparse product is faster."""
MOST_PADDING = 3
"""Maxima use a [node, neighbour] table unless a hub makes it this many times longer than the edge list."""
MOST_MESSAGES = 100_000_000
"""Most batch x edges x channels in training. That is 400 MB, and a step keeps a dozen such tensors."""
LARGEST_EXPONENT = 30.0
"""Within this of zero, exponentials, their sums and the squares in their gradients all fit in float32."""


def refuse_too_many_messages(x: Tensor, nodes: int, edges: int) -> None:
    """For an operator that is about to copy rows `x` onto every edge."""
    if x.requires_grad and (count := x.numel() // nodes * edges) > MOST_MESSAGES:
        raise ModelError(
            f"This operator holds a vector on each of {edges:,} edges: {count:,} values a step, past the "
            f"limit of {MOST_MESSAGES:,}. Lower 'graph.neighbours', or the options 'batch' or 'width'."
        )


def exponential(x: Tensor) -> Tensor:
    """`exp`, through the power of two that PyTorch vectorises on every processor."""
    return (x * log2(e)).exp2_()


def largest_of(neighbours: Tensor) -> Tensor:
    """[row, neighbour, channel] -> [row, channel]. Unlike `amax`, pooling keeps its argmax for backward."""
    image = neighbours[:, None].permute(0, 3, 1, 2)
    return torch.max_pool2d(image, (1, neighbours.shape[1])).flatten(1)


class Edges(nn.Module):
    """Edges sorted by target. With `mean`, sums are divided by the target's degree."""

    sources: Tensor
    targets: Tensor
    weight: Tensor
    """[edge], the division of a mean included."""
    features: Tensor
    """[edge, feature]: whatever else a fast path derives from the graph."""
    strength: Tensor
    """[node, 1]: the sum of the weights into each node."""
    divisor: Tensor | None
    starts: Tensor
    cells: Tensor
    matrix: Tensor | None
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
        self.dense = nodes <= ALWAYS_DENSE_NODES or len(order) >= DENSE_SHARE * nodes**2
        self.isolated = bool((count == 0).any())
        buffers = {
            "sources": sources,
            "targets": targets,
            "weight": weight,
            "features": None if features is None else features[order],
            "strength": scatter(weight, targets, 0, nodes)[:, None],
            "divisor": count.clamp(min=1).float()[:, None] if mean else None,
            "starts": starts,
            "cells": targets * nodes + sources,
            "table": None,
            "matrix": None,
        }
        if not self.isolated and nodes * count.max() <= MOST_PADDING * len(order):
            rank = torch.arange(int(count.max())).minimum(count[:, None] - 1)
            buffers["table"] = (starts[:, None] + rank).flatten()
        if nodes <= ALWAYS_DENSE_NODES or len(order) >= MATRIX_SHARE * nodes**2:
            buffers["matrix"] = torch.zeros(nodes, nodes).index_put((targets, sources), weight, True)
        else:
            self.sparse = SparseMatrix(nodes, targets, sources, weight)
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def batched(self, rows: Tensor) -> Tensor:
        """[batch * node, channel] -> [batch, node, channel]."""
        return rows.reshape(-1, self.nodes, rows.shape[-1])

    def source(self, x: Tensor) -> Tensor:
        """[row, channel] -> [batch, edge, channel]."""
        return self._at(self.sources, x)

    def target(self, x: Tensor) -> Tensor:
        return self._at(self.targets, x)

    def _at(self, ends: Tensor, x: Tensor) -> Tensor:
        refuse_too_many_messages(x, self.nodes, len(ends))
        return self.batched(x).index_select(1, ends)

    def pair(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        """[batch, edge, channel]: the sum of a value at each end."""
        return self.target(at_target).add_(self.source(at_source))

    def reduce(self, messages: Tensor) -> Tensor:
        """[batch, edge, channel] -> [row, channel]: the sum or mean at each target, without weights."""
        out = messages.new_zeros(len(messages), self.nodes, messages.shape[2])
        out.index_add_(1, self.targets, messages)
        return (out if self.divisor is None else out / self.divisor).flatten(0, 1)

    def largest(self, messages: Tensor) -> Tensor:
        """[batch, edge, channel] -> [row, channel]: the maximum at each target, zero without an edge."""
        if self.table is None:
            return scatter(messages, self.targets, 1, self.nodes, "max").flatten(0, 1)
        if len(self.table) != len(self.targets):
            messages = messages.index_select(1, self.table)
        return largest_of(messages.reshape(len(messages) * self.nodes, -1, messages.shape[-1]))

    def softmax_mean(self, logits: Tensor, messages: Tensor) -> Tensor:
        """Two [batch, edge, channel] -> [row, channel]: attention with a head for each channel."""
        raised = exponential(logits - self.target(self.largest(logits.detach())))
        return self.reduce(raised * messages) / self.reduce(raised).clamp(min=0.5)

    def sum(self, x: Tensor) -> Tensor:
        """[..., row, channel] -> the same: the weighted sum of each node's sources."""
        nodes = self.batched(x)
        if self.matrix is None:
            if len(nodes) == 1:
                return self.sparse(nodes.squeeze(0)).view(x.shape)
            return _by_sample(self.sparse(_by_node(nodes)), len(nodes)).contiguous().view(x.shape)
        return torch.bmm(self.matrix.expand(len(nodes), -1, -1), nodes).view(x.shape)

    def mix(self, x: Tensor, coefficients: Tensor) -> Tensor:
        """[row, channel], [edge, basis] -> [row, basis * channel]: one weighted sum for each basis."""
        nodes, coefficients = self.batched(x), coefficients * self.weight[:, None]
        if not self.dense:
            product = partial(embedding_bag, self.sources, _by_node(nodes), self.starts, mode="sum")
            sums = [product(per_sample_weights=basis) for basis in coefficients.T.contiguous()]
            return torch.cat([_by_sample(total, len(nodes)) for total in sums], 2).flatten(0, 1)
        matrix = x.new_zeros(self.nodes**2, coefficients.shape[1]).index_add(0, self.cells, coefficients)
        matrix = matrix.view(self.nodes, self.nodes, -1).transpose(1, 2).flatten(0, 1)
        return torch.bmm(matrix.expand(len(nodes), -1, -1), nodes).view(len(x), -1)


def _by_node(x: Tensor) -> Tensor:
    """[batch, node, channel] -> [node, batch * channel], so that a whole batch is one sparse product."""
    return x.transpose(0, 1).flatten(1)


def _by_sample(x: Tensor, samples: int) -> Tensor:
    return x.view(len(x), samples, -1).transpose(0, 1)
