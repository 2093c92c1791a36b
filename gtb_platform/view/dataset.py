"""One target with all that surrounds it, over all time. Only stages hold this; models get a view."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from cachetools import LRUCache

from gtb_platform.clock import DAY, ZERO, Clock
from gtb_platform.panel import Array, Panel, first_row
from gtb_platform.view.weather import Weather

Kind = Literal["demand", "meter", "net", "wind", "solar"]

_CACHE_BYTES = 450 << 20
_derived: LRUCache[Any, Any] = LRUCache(_CACHE_BYTES, getsizeof=lambda item: min(item.nbytes, _CACHE_BYTES))


@dataclass(frozen=True)
class Event:
    """A period that the user declared, from `start` up to `end`, in UTC."""

    name: str
    use: Literal["feature", "exclude"]
    start: np.datetime64
    end: np.datetime64
    nodes: tuple[int, ...]
    announced: np.datetime64 | None = None
    """Origins up to this moment do not know of it. None: known all along."""


@dataclass(frozen=True, eq=False)
class Dataset:
    series: Panel
    target: str
    kind: Kind
    clock: Clock
    delay: np.timedelta64 = ZERO
    """A value is known once its stamp plus this delay has passed."""
    weather: Weather | None = None
    country: str | None = None
    events: tuple[Event, ...] = ()
    _identity: object = field(default_factory=object, init=False, repr=False)

    @cached_property
    def gap(self) -> int:
        """Slots between the last known one and the first one forecast."""
        return int((self.clock.notice + self.delay) // self.clock.step)

    @cached_property
    def first_origin(self) -> int:
        """The earliest origin with a short season of history behind it."""
        present = np.isfinite(self.series.values[self.target]).any(axis=1)
        start = self.series.start + int(present.argmax()) * self.series.step
        slot = int(self.clock.slot_of(np.array([start]))[0])
        return -(-(slot + self.gap + self.clock.seasons[0]) // self.clock.stride)

    def known_rows(self, origins: Array) -> Array:
        """How many rows of the series each origin knows."""
        return self.series.rows_before(self.clock.issued(origins) - self.delay)

    def settled(self, lead: int) -> int:
        """How many origins later the outcome of this lead's block is wholly known."""
        return -(-((lead + 1) * self.clock.width + self.gap) // self.clock.stride)

    def read(self, slots: Array, known: Array) -> Array:
        """[origin, slot, node] values, blank where not among the first `known[origin]` rows or known faulty."""
        rows = self._rows(slots)
        ahead = known[:, None] - rows
        seen = (rows >= 0) & (ahead > 0)
        if not seen.any():
            return np.full((*slots.shape, len(self.series.nodes)), np.nan, np.float32)
        rows = np.where(seen, rows, 0)
        values = self.series.values[self.target][rows]
        values[~seen] = np.nan
        suspect = np.nonzero(self._flagged[rows])
        if len(suspect[0]):
            flags = self.series.flags[self.target][rows[suspect]]
            faulty = (flags > 0) & (flags <= ahead[suspect][:, None])
            values[suspect] = np.where(faulty, np.nan, values[suspect])
        return values

    def remember(self, key: tuple[Any, ...], compute: Callable[[], Any]) -> Any:
        """Share what is derived from this data among the fits of one process, within a bound on memory."""
        key = (self._identity, *key)
        if key not in _derived:
            _derived[key] = compute()
        return _derived[key]

    @cached_property
    def _flagged(self) -> Array:
        flags = self.series.flags.get(self.target)
        return np.zeros(len(self.series), bool) if flags is None else np.asarray(flags.any(axis=1))

    @cached_property
    def _row_table(self) -> tuple[int, Array]:
        """The first slot around the data, and from it on each slot's row: -1 where there is none."""
        series = self.series
        first, last = self.clock.slot_of(series.times[[0, -1]] + np.array([-1, 1]) * (DAY + series.step))
        starts = self.clock.starts(np.arange(first, last + 1))
        rows = first_row(
            np.where(np.isnat(starts), series.start - series.step, starts), series.start, series.step
        )
        return int(first), np.where((rows >= 0) & (rows < len(series)), rows, -1)

    def _rows(self, slots: Array) -> Array:
        first, table = self._row_table
        return table.take(slots - first, mode="clip")
