"""What was usual for each node before each row. Every threshold comes from here, so none sees the future."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gtb_platform.panel import Array

WINDOW_BLOCKS = 28
MIN_BLOCKS = 7
MIN_BLOCK_ROWS = 7


class History:
    """Statistics [time, node] of the 28 blocks before each row's own; NaN until 7 of them hold values.

    A block is a day, or 7 rows of coarser data. Each statistic is a quantile over blocks, so a few faulty
    days do not move it, and a lasting change of level becomes the new normal.
    """

    def __init__(self, values: Array, step: np.timedelta64) -> None:
        self._values = values
        self._rows = max(int(np.timedelta64(1, "D") // step), MIN_BLOCK_ROWS)

    def _blocks(self, values: Array) -> Array:
        """[block, row, node] of the blocks that some row comes after."""
        count = (len(values) - 1) // self._rows
        return values[: count * self._rows].reshape(count, self._rows, values.shape[1])

    def _trailing(self, by_block: Array, quantile: float) -> Array:
        padded = np.pad(by_block.astype(np.float32), ((WINDOW_BLOCKS, 0), (0, 0)), constant_values=np.nan)
        windows = np.sort(sliding_window_view(padded, WINDOW_BLOCKS, axis=0))
        known = np.isfinite(windows).sum(-1)
        rank = np.round(quantile * np.maximum(known - 1, 0)).astype(int)
        picked = np.take_along_axis(windows, rank[..., None], -1)[..., 0]
        return np.where(known >= MIN_BLOCKS, picked, np.nan).repeat(self._rows, 0)[: len(self._values)]

    @cached_property
    def _moves(self) -> Array:
        return self._blocks(np.abs(np.diff(self._values, axis=0, prepend=np.float32("nan"))))

    @cached_property
    def high(self) -> Array:
        """The peak of a high day."""
        return self._trailing(np.fmax.reduce(np.abs(self._blocks(self._values)), 1), 0.9)

    @cached_property
    def low(self) -> Array:
        """The trough of a low day."""
        return self._trailing(np.fmin.reduce(self._blocks(self._values), 1), 0.1)

    @cached_property
    def move(self) -> Array:
        """The largest change between two rows on a restless day."""
        return self._trailing(np.fmax.reduce(self._moves, 1), 0.9)

    @cached_property
    def repeats(self) -> Array:
        """The share of rows that equal the one before, on a quiet day."""
        pairs = np.isfinite(self._moves).sum(1)
        return self._trailing((self._moves == 0).sum(1) / np.where(pairs, pairs, np.nan), 0.9)
