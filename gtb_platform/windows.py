"""Rolling-origin windows: periods anchored to the calendar, each with a fit of its own."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

Length = Literal["once", "year", "half", "quarter", "month", "week"]

_MONTHS = {"year": 12, "half": 6, "quarter": 3, "month": 1}


@dataclass(frozen=True)
class Window:
    """Models are fitted on what is known before `first`, then forecast each local date up to `last`."""

    first: date
    last: date

    @property
    def key(self) -> str:
        return self.first.isoformat()


def cover(first: date, last: date, length: Length) -> tuple[Window, ...]:
    """The windows that hold these dates. The first may start earlier; the last stops at `last`."""
    if length == "once":
        return (Window(first, last),)
    windows: list[Window] = []
    start = _anchor(first, length)
    while start <= last:
        following = _anchor(start + timedelta(days=31 * _MONTHS.get(length, 0) or 7), length)
        windows.append(Window(start, min(following - timedelta(days=1), last)))
        start = following
    return tuple(windows)


def _anchor(day: date, length: Length) -> date:
    if length == "week":
        return day - timedelta(days=day.weekday())
    return date(day.year, day.month - (day.month - 1) % _MONTHS[length], 1)
