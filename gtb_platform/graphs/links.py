"""Candidate links between nodes, and the rules that thin them."""

from typing import NamedTuple

import numpy as np

from gtb_platform.panel import Array


class Links(NamedTuple):
    source: Array
    target: Array
    weight: Array

    def take(self, which: Array) -> Links:
        return Links(self.source[which], self.target[which], self.weight[which])

    def reversed(self) -> Links:
        return Links(self.target, self.source, self.weight)

    def strongest(self, count: int) -> Links:
        """The `count` heaviest links into each node."""
        order = np.lexsort((self.source, -self.weight, self.target))
        target = self.target[order]
        return self.take(order[np.arange(len(order)) - np.searchsorted(target, target) < count])


def joined(parts: list[Links]) -> Links:
    return Links(*map(np.concatenate, zip(*parts, strict=True)))


def from_similarity(rows: Array, neighbours: int | None, first: int = 0) -> Links:
    """Links into nodes `first`, `first + 1`, ... from their rows [some, node] of a similarity matrix."""
    rows = np.where(rows > 0, rows, 0)
    np.fill_diagonal(rows[:, first:], 0)
    if neighbours is None or neighbours >= rows.shape[1]:
        target, source = np.nonzero(rows)
    else:
        source = np.argpartition(rows, -neighbours)[:, -neighbours:].ravel()
        target = np.arange(len(rows)).repeat(neighbours)
    return Links(source, target + first, rows[target, source])


def gaussian(distances: Array, typical: Array) -> Array:
    """exp(-(distance / scale)^2), where the scale is the median of the positive `typical` distances."""
    positive = typical[typical > 0]
    scale = np.median(positive) if positive.size else 1.0
    return np.exp(-np.minimum((distances / scale) ** 2, 700))  # past that it would round to "no link"
