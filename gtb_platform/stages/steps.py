"""From wall-clock slots back to the real steps of the test period, as they are scored and handed out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtb_platform.panel import Array
from gtb_platform.stages.board import Board


@dataclass(eq=False)
class Steps:
    """Arrays here are [origin, step, series], padded with NaN to the longest day."""

    board: Board
    target: str

    @cached_property
    def origins(self) -> Array:
        return self.board.origins[self.board.tested]

    @cached_property
    def _layout(self) -> tuple[Array, Array]:
        data = self.board.experiment.data
        index, offsets, times = data.clock.steps(self.origins, data.series.start)
        position = np.arange(len(index)) - np.searchsorted(index, index)
        shape = (len(self.origins), position.max() + 1)
        slots, stamps = np.full(shape, -1), np.full(shape, np.datetime64("NaT", "s"))
        slots[index, position], stamps[index, position] = offsets, times
        return slots, stamps

    @property
    def slots(self) -> Array:
        """[origin, step]: each step's slot in the horizon, or -1 for padding."""
        return self._layout[0]

    @property
    def times(self) -> Array:
        return self._layout[1]

    @cached_property
    def actual(self) -> Array:
        """With every fault blanked, in hindsight."""
        panel = self.board.experiment.data.series
        rows = (np.where(self.slots < 0, panel.start - panel.step, self.times) - panel.start) // panel.step
        values = panel.sound(self.target).take(rows, axis=0, mode="clip")
        outside = (rows < 0) | (rows >= len(panel))
        values[outside] = np.nan
        actual = self.board.with_sums(self.target, values, self.board.tested)
        actual[outside] = np.nan
        actual[..., : values.shape[2]] = values
        return actual

    def scored(self, forecasts: Array, leaves: Array | None = None) -> Array:
        """`lay`, with each sum less the forecasts of its meters that did not report: to set against `reported`.

        `leaves` gives those forecasts where the row has none of its own, as for a quantile.
        """
        steps = self.lay(forecasts)
        if self._absent.any():
            nodes = self._absent.shape[2]
            own = steps if leaves is None else self.lay(leaves)
            steps[..., nodes:] -= self.board.hierarchy.uppers(np.where(self._absent, own[..., :nodes], 0))
        return steps

    @cached_property
    def reported(self) -> Array:
        """`actual`, with each sum taken over the meters that reported. Among many, some are always missing."""
        if not self._absent.any():
            return self.actual
        nodes, uppers = self._absent.shape[2], self.board.hierarchy.uppers
        values, reported = self.actual[..., :nodes], self.actual.copy()
        some = uppers(np.isfinite(values).astype(np.float32)) > 0
        reported[..., nodes:] = np.where(some, uppers(np.nan_to_num(values)), np.nan)
        return reported

    @cached_property
    def _absent(self) -> Array:
        """[origin, step, node]: meters in service with no value, at steps where others have one."""
        missing = np.isnan(self.actual[..., : len(self.board.hierarchy.leaves)])
        active = ~self.board.idle(self.target)[self.board.tested, None]
        return self.board.metered(self.target) & missing & active & ~missing.all(axis=2, keepdims=True)

    def lay(self, forecasts: Array) -> Array:
        """One of a board's rows. Meters that are not in service get no forecast."""
        steps = forecasts[self.board.tested][np.arange(len(self.origins))[:, None], self.slots]
        steps[self.slots < 0] = np.nan
        idle = self.board.idle(self.target)[self.board.tested]
        np.copyto(steps[..., : idle.shape[1]], np.nan, where=idle[:, None])
        return steps
