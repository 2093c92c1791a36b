"""A weighted, directed graph in one canonical form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gtb_platform.errors import ModelError
from gtb_platform.panel import Array

SMALLEST_WEIGHT = 1e-6
RELABELLINGS = 16


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: int
    edges: Array
    """int64 [2, edge]: source and target, sorted, without self-loops. An undirected link is two edges."""
    weights: Array
    """float32 [edge], in (0, 1], growing with the relation."""

    @classmethod
    def from_edges(cls, nodes: int, source: Array, target: Array, weights: Array) -> Self:
        """Sort the edges, drop self-loops, and keep the strongest of an edge given twice."""
        key = source.astype(np.int64) * nodes + target
        order = np.lexsort((-weights, key))
        order = order[source[order] != target[order]]
        key, first = np.unique(key[order], return_index=True)
        kept = np.clip(weights[order[first]], SMALLEST_WEIGHT, 1).astype(np.float32)
        return cls(nodes, np.stack(np.divmod(key, nodes)), kept)

    @classmethod
    def identity(cls, nodes: int) -> Self:
        return cls(nodes, np.empty((2, 0), np.int64), np.empty(0, np.float32))

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, names: Sequence[str]) -> Self:
        """The inverse of `to_frame`."""
        if unknown := {*frame["source"], *frame["target"]} - set(names):
            raise ModelError(f"The graph has nodes that the data lacks: {', '.join(sorted(unknown)[:10])}.")
        ends = frame.select(pl.col("source", "target").cast(pl.Enum(names)).to_physical().cast(pl.Int64))
        return cls.from_edges(
            len(names), ends["source"].to_numpy(), ends["target"].to_numpy(), frame["weight"].to_numpy()
        )

    def to_frame(self, names: Sequence[str]) -> pl.DataFrame:
        """`source, target, weight`, with nodes by name."""
        labels = pl.Series(list(names), dtype=pl.String)
        source, target = (labels.gather(ends) for ends in self.edges)
        return pl.DataFrame({"source": source, "target": target, "weight": self.weights})

    def shuffled(self, seed: int) -> Graph:
        """The same shape on other nodes: a control that tells the right links from merely having links.

        Of a few random relabellings, the one that shares the least weight with this graph is kept.
        Isolated nodes stay so, unless moving them is the only way to differ.
        """
        random = np.random.default_rng(seed)
        for movable in (np.unique(self.edges), np.arange(self.nodes)):
            drawn = (self._relabelled(movable, random.permutation(movable)) for _ in range(RELABELLINGS))
            other = min(drawn, key=self._shared_weight)
            if other != self:
                break
        return other

    def _relabelled(self, old: Array, new: Array) -> Graph:
        labels = np.arange(self.nodes)
        labels[old] = new
        source, target = labels[self.edges]
        return self.from_edges(self.nodes, source, target, self.weights)

    def _shared_weight(self, other: Graph) -> float:
        keys = [graph.edges[0] * self.nodes + graph.edges[1] for graph in (self, other)]
        _, mine, theirs = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
        return float(np.minimum(self.weights[mine], other.weights[theirs]).sum(dtype=np.float64))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Graph)
            and self.nodes == other.nodes
            and np.array_equal(self.edges, other.edges)
            and np.array_equal(self.weights, other.weights)
        )
