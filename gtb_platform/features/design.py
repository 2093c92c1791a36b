"""The inputs of a run of origins, in named blocks that every kind of learner reads in its own way."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import Self

import numpy as np

from gtb_platform.panel import Array


class Reader(Flag):
    """One fact can have a coding for each learner: flags for a linear model, a number for a tree."""

    LINEAR = auto()
    TREE = auto()
    NETWORK = auto()
    """One row per node and origin."""
    STATIONS = auto()
    """One row per slot and origin, over all the stations."""
    ROWS = LINEAR | TREE
    NODES = LINEAR | TREE | NETWORK


@dataclass(frozen=True)
class Block:
    group: str
    names: tuple[str, ...]
    values: Array
    """float32 [origin, slot or 1, node or 1, name]."""
    readers: Reader = Reader.NODES
    bent: bool = False
    """Its effect is not a straight line, so learners without their own curves add hinges."""
    paired: bool = False
    """Its second half is the first half at the anchor's slots. Learners read the change between the two."""

    @classmethod
    def of(
        cls,
        group: str,
        columns: Mapping[str, Array],
        readers: Reader = Reader.NODES,
        bent: bool = False,
        paired: bool = False,
    ) -> Self:
        values = np.stack(np.broadcast_arrays(*columns.values()), axis=-1, dtype=np.float32)
        return cls(group, tuple(columns), values, readers, bent, paired)


@dataclass(frozen=True)
class Design:
    """Learners predict `(target - anchor) / scale`, which has no unit and is alike across nodes and years."""

    origins: Array
    anchor: Array
    """[origin, slot, node]; NaN where a node has no recent value, and so gets no forecast."""
    scale: Array
    """[origin, 1, node], positive."""
    blocks: tuple[Block, ...]

    @property
    def nbytes(self) -> int:
        return self.anchor.nbytes + sum(block.values.nbytes for block in self.blocks)

    def take(self, index: Array) -> Design:
        run = len(index) and index[-1] - index[0] == len(index) - 1
        pick = slice(index[0], index[-1] + 1) if run else index
        blocks = tuple(
            Block(b.group, b.names, b.values[pick], b.readers, b.bent, b.paired) for b in self.blocks
        )
        return Design(self.origins[pick], self.anchor[pick], self.scale[pick], blocks)

    def read_by(self, reader: Reader) -> tuple[Block, ...]:
        return tuple(block for block in self.blocks if reader in block.readers)

    def encode(self, values: Array) -> Array:
        return (values - self.anchor) / self.scale

    def decode(self, predictions: Array, index: int | slice = slice(None)) -> Array:
        """Of every origin, or of the one at `index`."""
        return (self.anchor[index] + predictions * self.scale[index]).astype(np.float32)
