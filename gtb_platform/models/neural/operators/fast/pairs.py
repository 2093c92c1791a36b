"""Attention scores over a fixed graph, in one layout that hides whether the graph is dense.

Scores are [batch, head, *pair], where *pair is (target, source) on a dense graph and (edge, 1) on a sparse
one. What depends on the graph alone is [*pair, ...], and broadcasts.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from gtb_platform.models.neural.operators.fast.edges import LARGEST_EXPONENT, Edges, exponential

_SHORTEST_VECTORISED_SOFTMAX = 16


def _pick(x: Tensor, index: Tensor) -> Tensor:
    """Along the last axis, `gather` is several times faster than `index_select`."""
    return x.gather(2, index.expand(*x.shape[:2], -1))


class Pairs(nn.Module):
    weight: Tensor
    """[*pair], zero where there is no edge."""
    features: Tensor
    """[*pair, feature]"""
    barrier: Tensor
    """[*pair]: added to logits, it leaves no share where there is no edge."""

    def __init__(self, edges: Edges) -> None:
        super().__init__()
        self.edges = edges
        self.dense = edges.dense
        barrier = -1e30 * (1 - self.place(torch.ones_like(edges.weight)))
        self.register_buffer("barrier", barrier, persistent=False)
        self.register_buffer("weight", self.place(edges.weight), persistent=False)
        if edges.features is not None:
            self.register_buffer("features", self.place(edges.features.T).movedim(0, 2), persistent=False)

    def place(self, on_edges: Tensor) -> Tensor:
        """[..., edge] -> [..., *pair]."""
        if not self.dense:
            return on_edges[..., None]
        nodes, outer = self.edges.nodes, on_edges.shape[:-1]
        square = on_edges.new_zeros(*outer, nodes**2).scatter_(
            -1, self.edges.cells.expand(*outer, -1), on_edges
        )
        return square.view(*outer, nodes, nodes)

    def target(self, x: Tensor) -> Tensor:
        """[row, head] -> scores that depend on the target alone."""
        x = self._by_head(x).contiguous()
        return (x if self.dense else _pick(x, self.edges.targets))[..., None]

    def source(self, x: Tensor) -> Tensor:
        x = self._by_head(x).contiguous()
        return x[:, :, None] if self.dense else _pick(x, self.edges.sources)[..., None]

    def pair(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        return self.target(at_target) + self.source(at_source)

    def dot(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        """Two [row, head, channel] -> scores."""
        if self.dense:
            return self._by_head(at_target) @ self._by_head(at_source).mT
        products = self.edges.target(at_target.flatten(1)) * self.edges.source(at_source.flatten(1))
        return self.place(products.unflatten(2, at_target.shape[1:]).sum(3).mT)

    def softmax(self, logits: Tensor) -> Tensor:
        """Shares that sum to one over the edges into each node. Without gradients, `logits` is overwritten."""
        if not self.dense:
            logits = logits.squeeze(3)
            targets = self.edges.targets.expand_as(logits)
            blank = logits.new_zeros(*logits.shape[:2], self.edges.nodes)
            if logits.numel() and logits.detach().abs().amax() > LARGEST_EXPONENT:
                largest = (blank - torch.inf).scatter_reduce_(2, targets, logits.detach(), "amax")
                logits = logits - largest.gather(2, targets)
            raised = exponential(logits)
            return (raised / blank.scatter_add_(2, targets, raised).gather(2, targets))[..., None]
        # Megabytes of temporaries would go back to the system after every call, and be faulted in again.
        spare = None if logits.requires_grad else logits
        logits = torch.add(logits, self.barrier, out=spare)
        if self.edges.nodes < _SHORTEST_VECTORISED_SOFTMAX:
            shares = logits.movedim(3, 0).softmax(0).movedim(0, 3)
        else:
            shares = torch.softmax(logits, 3, out=spare)
        return shares * (self.barrier == 0) if self.edges.isolated else shares

    def total(self, scores: Tensor) -> Tensor:
        """Scores that are zero off the edges -> [row, head]: their sum at each target."""
        return scores.sum(3).mT.flatten(0, 1) if self.dense else self.edges.reduce(scores[..., 0].mT)

    def weigh(self, shares: Tensor, values: Tensor) -> Tensor:
        """Scores that are zero off the edges, [row, head, channel] -> the same: shares times sources, summed."""
        if (
            not self.dense and len(shares) == 1
        ):  # A forecast: one sample needs no shifted copies of the edges.
            sources, starts = self.edges.sources, self.edges.starts
            parts = zip(values.unbind(1), shares.reshape(values.shape[1], -1).unbind(), strict=True)
            sums = [
                embedding_bag(sources, head.contiguous(), starts, mode="sum", per_sample_weights=share)
                for head, share in parts
            ]
            return torch.stack(sums, 1)
        by_head = self._by_head(values)
        if self.dense:
            out = shares @ by_head
        else:
            samples, heads, count, _ = shares.shape
            block = torch.arange(samples * heads, device=shares.device)[:, None]
            out = embedding_bag(
                (self.edges.sources + block * self.edges.nodes).flatten(),
                by_head.flatten(0, 2),
                (self.edges.starts + block * count).flatten(),
                mode="sum",
                per_sample_weights=shares.flatten(),
            ).view(by_head.shape)
        return out.transpose(1, 2).contiguous().view(values.shape)

    def attend(self, logits: Tensor, values: Tensor) -> Tensor:
        return self.weigh(self.softmax(logits), values)

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(0, (-1, self.edges.nodes)).transpose(1, 2)
