"""Weather at any moment around an origin, made only of what that origin knew.

Stations report every few hours, so interpolating first and cutting afterwards would let the next report
leak into the last slots before an origin. Here each origin's reports are cut first.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gtb_platform.clock import DAY, HOUR, ZERO
from gtb_platform.panel import Array, Panel, first_row

_ANOMALY_HALF_LIFE = 12 * HOUR
_HALF_LIVES_KEPT = 4
LAPSE = 30 * DAY


@dataclass(frozen=True)
class Runs:
    """Weather forecasts as issued: `values[variable][run, k, station]` is for panel row `first[run] + k`."""

    issued: Array
    first: Array
    values: Mapping[str, Array]

    def lapsed(self, moments: Array) -> Array:
        """Whether no run came in the month before each moment. A shorter hole is an outage, to be lived with."""
        return np.searchsorted(self.issued, moments) == np.searchsorted(self.issued, moments - LAPSE)


@dataclass(frozen=True, eq=False)
class Weather:
    panel: Panel
    """Stations as nodes."""
    near: Array
    """int [node or 1, k]: the stations that speak for each node, nearest first."""
    share: Array
    """[node or 1, k]: their weights, which sum to one."""
    ahead: tuple[str, ...] = ()
    """Variables known to the end of the block forecast: from `runs`, or else by their real values."""
    runs: Runs | None = None
    delay: np.timedelta64 = ZERO

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.panel.values)

    def stands_in(self, issued: Array) -> Array:
        """The origins that get real weather in place of a forecast: those that no archive of runs reaches."""
        return np.ones(len(issued), bool) if self.runs is None else self.runs.lapsed(issued)

    def modes(self, issued: Array, until: Array) -> Array:
        """What each origin gets for a horizon that ends at `until`: `forecast`, `observed` or `none`.

        `none` is the last known day carried on. The last step before `until` may be carried on in any mode.
        """
        panel = self.panel
        last = first_row(until, panel.start, panel.step) - 1
        modes = np.full(len(issued), "none", object)
        if self.runs is not None:
            covered = np.zeros((len(issued), 1, len(panel.nodes)), bool)
            for values in self.runs.values.values():
                window = np.full(covered.shape, np.nan, np.float32)
                _overlay(window, last[:, None] - (panel.step < DAY), values, self.runs, issued)
                covered |= np.isfinite(window)
            modes[covered.any(axis=(1, 2))] = "forecast"
        # Real values flatter a score even if the reports end within the horizon.
        seen = len(panel) > np.minimum(panel.rows_before(issued + (until - issued) // 2), last)
        modes[self.stands_in(issued) & seen] = "observed"
        return modes

    def at_nodes(self, values: Array) -> Array:
        """[..., station] to [..., node or 1]."""
        return np.einsum("...nk,nk->...n", values[..., self.near], self.share)

    def at(
        self,
        variable: str,
        moments: Array,
        issued: Array,
        until: Array,
        gap: np.timedelta64,
        half_life: np.timedelta64,
    ) -> Array:
        """[origin, moment, station], exponentially smoothed when `half_life` is not zero.

        Each origin is `issued` at its own time and forecasts a block that starts `gap` later and ends at
        `until`. What it cannot know repeats the day before,
        keeping a fading part of the latest departure from that day.
        """
        panel = self.panel
        period = max(int(DAY // panel.step), 1)
        position = (moments - panel.start) / panel.step
        observed = (variable in self.ahead) & self.stands_in(issued)
        known = panel.rows_before(np.where(observed, until, issued - self.delay))
        low = np.floor(position.min(axis=1)).astype(int)
        # Fixed sizes keep an origin's result the same whichever other origins are asked for with it.
        back = 2 * period + int((gap + self.delay + _HALF_LIVES_KEPT * half_life) // panel.step) + 1
        span = int(np.ptp(position, axis=1).max()) + 3
        rows = low[:, None] + np.arange(-back, span)
        window = panel.values[variable].take(rows, axis=0, mode="clip")
        window[(rows < 0) | (rows >= known[:, None])] = np.nan
        if self.runs is not None and variable in self.runs.values:
            _overlay(window, rows, self.runs.values[variable], self.runs, issued)
        _recall(window[:, :period], rows[:, :period], panel.values[variable], known)
        _extend(window, period, 0.5 ** (panel.step / _ANOMALY_HALF_LIFE))
        if half_life > ZERO:
            age = np.arange(back, back + span)[:, None] - np.arange(back + span)
            kernel = np.where(age >= 0, 0.5 ** (np.abs(age) * (panel.step / half_life)), 0)
            window = (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32) @ window
        else:
            window = window[:, back:]
        index, part = np.divmod(position - low[:, None], 1)
        origin, before = np.arange(len(low))[:, None], index.astype(int)
        left, right = window[origin, before], window[origin, before + 1]
        return left + part[..., None].astype(np.float32) * (right - left)


def _overlay(window: Array, rows: Array, values: Array, runs: Runs, issued: Array) -> None:
    """Fill the blanks from the last runs issued before each origin, newest first."""
    newest = np.searchsorted(runs.issued, issued) - 1
    for age in range(min(8, len(runs.issued))):
        run = newest - age
        lead = rows - runs.first[np.maximum(run, 0)][:, None]
        inside = (run >= 0)[:, None] & (lead >= 0) & (lead < values.shape[1])
        forecast = values[np.maximum(run, 0)[:, None], np.where(inside, lead, 0)]
        np.copyto(window, forecast, where=np.isnan(window) & inside[..., None])


def _recall(day: Array, rows: Array, values: Array, known: Array) -> None:
    """Where reports stalled before the window's first day, start it from the last day that they gave."""
    late = rows >= known[:, None]
    if late.any():
        period = rows.shape[1]
        source = rows - period * ((rows - known[:, None]) // period + 1)
        found = (late & (source >= 0))[..., None] & np.isnan(day)
        np.copyto(day, values.take(source, axis=0, mode="clip"), where=found)


def _extend(window: Array, period: int, fading: float) -> None:
    """Fill the blanks of [origin, row, station] in place. A station with no value at all stays blank."""
    blank = np.flatnonzero(np.isnan(window).any(axis=(0, 2)))
    for row in blank[blank > 0]:
        guess = window[:, row - 1]
        if row > period:
            seasonal = window[:, row - period] + fading * (guess - window[:, row - period - 1])
            guess = np.where(np.isnan(seasonal), guess, seasonal)
        np.copyto(window[:, row], guess, where=np.isnan(window[:, row]))
    for row in blank[blank < window.shape[1] - 1][::-1]:
        np.copyto(window[:, row], window[:, row + 1], where=np.isnan(window[:, row]))
