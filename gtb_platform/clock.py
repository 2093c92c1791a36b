"""The one place where wall-clock slots meet UTC.

Models see every day as the same number of slots, so that 08:00 is always the same column. Slots and origins
are whole numbers counted from 1970, which anchors them to the calendar: in day-ahead work, an origin's
number is the local day that it forecasts.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from gtb_platform.panel import Array, first_row

DAY = np.timedelta64(86_400, "s")
HOUR = np.timedelta64(3_600, "s")
ZERO = np.timedelta64(0, "s")
EPOCH = np.datetime64(0, "s")


@dataclass(frozen=True)
class Clock:
    """Each origin forecasts `leads` blocks of `width` slots, and origins are `stride` slots apart."""

    step: np.timedelta64
    timezone: str
    day_ahead: bool
    """Blocks are local days. Otherwise there is one block: the next `width` steps, counted in UTC."""
    width: int
    stride: int
    leads: int = 1
    notice: np.timedelta64 = ZERO
    """How long before its first slot, on the wall clock, a forecast is issued."""
    phase: np.timedelta64 = ZERO
    """Where slot 0 starts after 1970, for steps such as weeks that begin on any day."""

    @cached_property
    def per_day(self) -> int:
        return max(int(DAY // self.step), 1)

    @cached_property
    def seasons(self) -> tuple[int, int]:
        """In slots: the repeat that makes the best naive forecast, and the longer one above it."""
        if self.day_ahead:
            return self.per_day, 7 * self.per_day
        if self.step < DAY:
            return 1, self.per_day
        return 1, 7 if self.step == DAY else max(round(364 * DAY / self.step), 2)

    def slots(self, origins: Array, offsets: Array) -> Array:
        """[origin, offset] slot numbers, for offsets from each origin's first slot."""
        return origins[:, None] * self.stride + offsets

    def starts(self, slots: Array) -> Array:
        """When each slot starts in UTC. A repeated hour is its second pass; a skipped one is NaT."""
        return self._to_utc(self._stamps(slots), "latest")

    def moments(self, slots: Array) -> Array:
        """As `starts`, with a skipped hour read as the next one: for what has a value at any time."""
        return self._forgiving(self._stamps(slots), "latest")

    def local(self, slots: Array) -> Array:
        """Wall-clock stamps, for the calendar."""
        stamps = self._stamps(slots)
        return stamps if self.day_ahead or self.step >= DAY else to_local(stamps, self.timezone)

    def issued(self, origins: Array) -> Array:
        """When each origin's forecast is issued, in UTC."""
        return self._forgiving(self._stamps(origins * self.stride) - self.notice, "earliest")

    def edge(self, slots: Array) -> Array:
        """The first UTC moment that belongs to each slot or a later one."""
        return self._forgiving(self._stamps(slots), "earliest")

    def slot_of(self, times: Array) -> Array:
        """The slot that holds each UTC time."""
        stamps = to_local(times, self.timezone) if self.day_ahead else times
        return (stamps - EPOCH - self.phase) // self.step

    def origins(self, first: date, last: date) -> Array:
        """The origins whose first slot falls on these local dates, both included."""
        bounds = np.array([first, last + timedelta(days=1)], "datetime64[s]")
        if not self.day_ahead and self.step < DAY:
            bounds = to_utc(bounds, self.timezone)
        start, stop = first_row(bounds, EPOCH + self.phase, self.step * self.stride)
        return np.arange(start, stop)

    def steps(self, origins: Array, grid: np.datetime64) -> tuple[Array, Array, Array]:
        """Every real step of every horizon, on the UTC grid through `grid`.

        Gives the index into `origins`, the offset within the horizon and the UTC time. A clock-change day
        has 46 or 50 half-hours here, the two passes of a repeated hour sharing their slots.
        """
        bounds = self.edge(self.slots(origins, np.array([0, self.leads * self.width])))
        first, stop = first_row(bounds, grid, self.step).T
        index = np.repeat(np.arange(len(origins)), stop - first)
        rows = np.arange(len(index)) + np.repeat(stop - np.cumsum(stop - first), stop - first)
        times = (grid + rows * self.step).astype("datetime64[s]")
        return index, self.slot_of(times) - origins[index] * self.stride, times

    def _stamps(self, slots: Array) -> Array:
        return EPOCH + self.phase + slots * self.step

    def _to_utc(self, stamps: Array, repeated: Literal["earliest", "latest"]) -> Array:
        return _localize(stamps, self.timezone, repeated) if self.day_ahead else stamps

    def _forgiving(self, stamps: Array, repeated: Literal["earliest", "latest"]) -> Array:
        return to_utc(stamps, self.timezone, repeated) if self.day_ahead else stamps


def to_local(times: Array, timezone: str) -> Array:
    series = pl.Series(times.ravel().astype("datetime64[ms]")).dt.replace_time_zone("UTC")
    local = series.dt.convert_time_zone(timezone).dt.replace_time_zone(None)
    return local.to_numpy().astype("datetime64[s]").reshape(times.shape)


def utc_offsets(timezone: str) -> tuple[np.timedelta64, np.timedelta64]:
    """How far its clocks are ahead of UTC, at least and at most."""
    seasons = np.array(["2024-01-15", "2024-07-15"], "datetime64[s]")
    least, most = sorted(to_local(seasons, timezone) - seasons)
    return least, most


def until_over(step: np.timedelta64, offset: np.timedelta64) -> np.timedelta64:
    """How long after its stamp a row of weather is known. A day or a week is stamped midnight UTC of its
    first date, and is known once it is over on a clock that is `offset` ahead of UTC."""
    return ZERO if step < DAY else step - offset - np.timedelta64(1, "s")


def to_utc(stamps: Array, timezone: str, repeated: Literal["earliest", "latest"] = "earliest") -> Array:
    """Wall-clock stamps in UTC, reading a skipped hour as the next one."""
    times = _localize(stamps, timezone, repeated)
    skipped = np.isnat(times)
    if skipped.any():
        times[skipped] = _localize(stamps[skipped] + HOUR, timezone, repeated)
    return times


def _localize(stamps: Array, timezone: str, repeated: Literal["earliest", "latest"]) -> Array:
    series = pl.Series(stamps.ravel().astype("datetime64[ms]"))
    zoned = series.dt.replace_time_zone(timezone, ambiguous=repeated, non_existent="null")
    return zoned.to_numpy().astype("datetime64[s]").reshape(stamps.shape)
