"""Designs as matrices: hinges placed and columns standardised on training data, then frozen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gtb_platform.features.design import Block, Design, Reader
from gtb_platform.features.lags import nan_mean
from gtb_platform.panel import Array

_SAMPLE_ROWS = 20_000
_CLIP = 10.0
"""Standard deviations: a wild input moves a forecast only so far."""
_LEAST_SPREAD = {"calendar": 0.25, "events": 0.25, "season": 0.5}
"""Standardised, a flag that is set once a year would shout, and so would a yearly wave seen for a month."""
_SLOTS_READ = 8


@dataclass(frozen=True)
class _Code:
    """How one block becomes columns."""

    knots: Array
    """[knot, name]"""
    sides: Array
    """[knot, 1]: -1 where the hinge opens downwards."""
    paired: bool
    mean: Array
    spread: Array

    def apply(self, values: Array) -> Array:
        columns = (_expanded(values, self.knots, self.sides, self.paired) - self.mean) / self.spread
        np.clip(columns, -_CLIP, _CLIP, out=columns)
        columns[np.isnan(columns)] = 0
        return columns


class Encoder:
    """Reads the blocks meant for one kind of learner. A missing input reads as its training mean."""

    def __init__(
        self,
        designs: Iterable[Design],
        reader: Reader,
        knots: Sequence[float] = (),
        without: Sequence[str] = (),
    ) -> None:
        """`knots` are quantiles, so that hinges suit any climate and unit. `without` names groups to skip."""
        self._reader, self._without = reader, tuple(without)
        random = np.random.default_rng(0)
        parts = []
        for design in designs:
            blocks = self._blocks(design)
            parts.append([_sample(block.values, _SAMPLE_ROWS // 10, random) for block in blocks])
        samples = [_sample(np.concatenate(part), _SAMPLE_ROWS, random) for part in zip(*parts, strict=True)]
        self._codes = [_learn(b, s, np.array(knots), reader) for b, s in zip(blocks, samples, strict=True)]

    def by_slot(self, design: Design, intercept: bool = False) -> Array:
        """[origin, slot, node, column]. An intercept is a first column of ones."""
        parts = [code.apply(block.values) for block, code in self._pairs(design)]
        return _join([np.ones(int(intercept), np.float32), *parts], design.anchor.shape)

    def by_node(self, design: Design) -> Array:
        """[origin, node, column], the first block's columns first. Smooth inputs are read at a few slots."""
        parts = []
        for block, code in self._pairs(design):
            every = max(block.values.shape[1] // _SLOTS_READ, 1)
            columns = code.apply(block.values[:, every // 2 :: every]).transpose(0, 2, 1, 3)
            parts.append(columns.reshape(*columns.shape[:2], -1))
        return _join(parts, design.anchor.shape[::2])

    def at_cells(self, design: Design, cells: tuple[Array, ...]) -> Array:
        """[cell, column] for some (origin, slot, node) indices."""
        parts = [
            code.apply(np.broadcast_to(block.values, (*design.anchor.shape, len(block.names)))[cells])
            for block, code in self._pairs(design)
        ]
        return np.concatenate(parts, axis=1)

    def over_stations(self, design: Design) -> Array:
        """[origin, slot, column]"""
        parts = [code.apply(block.values[:, :, 0]) for block, code in self._pairs(design)]
        return _join(parts, design.anchor.shape[:2])

    def _blocks(self, design: Design) -> list[Block]:
        return [block for block in design.read_by(self._reader) if block.group not in self._without]

    def _pairs(self, design: Design) -> Iterator[tuple[Block, _Code]]:
        return zip(self._blocks(design), self._codes, strict=True)


def _learn(block: Block, sample: Array, quantiles: Array, reader: Reader) -> _Code:
    quantiles = quantiles if block.bent else quantiles[:0]
    filled = np.where(np.isnan(sample), np.nan_to_num(nan_mean(sample, axis=0)), sample)
    knots = np.quantile(filled, quantiles, axis=0).astype(np.float32)
    if block.paired:
        knots = np.tile(knots[:, : knots.shape[1] // 2], 2)
    sides = np.where(quantiles < 0.75, -1, 1).astype(np.float32)[:, None]
    columns = _expanded(filled, knots, sides, block.paired)
    spread = columns.std(axis=0)
    # What never varied in training has taught nothing, and is muted.
    varied = spread > 1e-5 * np.abs(columns).max(axis=0)
    if block.group in _LEAST_SPREAD:
        # A linear model starts a new flag at no effect and learns it; a network would pass it through noise.
        varied |= reader is Reader.LINEAR
        spread = np.maximum(spread, _LEAST_SPREAD[block.group])
    return _Code(
        knots, sides, block.paired, columns.mean(axis=0), np.where(varied, spread, np.inf).astype(np.float32)
    )


def _expanded(values: Array, knots: Array, sides: Array, paired: bool) -> Array:
    """The values, then their hinges. A pair becomes the level and the change, which are far less collinear."""
    hinges = np.maximum((values[..., None, :] - knots) * sides, 0)
    columns = np.concatenate([values[..., None, :], hinges], axis=-2)
    if paired:
        now, before = np.split(columns, 2, axis=-1)
        np.subtract(now, before, out=before)
    return columns.reshape(*values.shape[:-1], -1)


def _sample(values: Array, most: int, random: np.random.Generator) -> Array:
    rows = values.reshape(-1, values.shape[-1])
    return rows if len(rows) <= most else rows[random.integers(len(rows), size=most)]


def _join(parts: list[Array], shape: tuple[int, ...]) -> Array:
    return np.concatenate([np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts], axis=-1)
