"""Kinds of value that several settings share, as people type them."""

import re
from datetime import date, time, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainSerializer

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_MOST_DAYS = 50 * 366


def _duration(given: Any) -> Any:
    if isinstance(given, timedelta) or given in (0, "0"):
        return given or timedelta()
    found = re.fullmatch(
        r"(\d{1,6}(?:\.\d+)?) *(m|min|minutes?|h|hours?|d|days?)", str(given).strip().lower()
    )
    if not found:
        raise ValueError(f"'{given}' is not a duration. Write it with a unit, such as 45min, 2h or 90d.")
    return timedelta(**{_UNITS[found[2][0]]: float(found[1])})


def _clock_time(given: Any) -> Any:
    if given == "midnight":
        return time()
    found = re.fullmatch(r"(\d\d?)[:h](\d\d)(:00)?", str(given).strip())
    if not found:
        raise ValueError(f"'{given}' is not a time of day. Write it as 10:00.")
    return time(int(found[1]), int(found[2]))


def _period(given: Any) -> Any:
    if isinstance(given, str | int | date):
        first, _, last = (part.strip() for part in str(given).partition(".."))
        last = last or first
        given = (f"{first}-01-01" if len(first) == 4 else first, f"{last}-12-31" if len(last) == 4 else last)
    try:
        return tuple(date.fromisoformat(str(day)) for day in given)
    except (TypeError, ValueError):
        raise ValueError("write the dates as 2019-01-01..2019-12-31.") from None


def _in_order(period: tuple[date, date]) -> tuple[date, date]:
    if period[0] > period[1]:
        raise ValueError(f"{period[0]} is after {period[1]}.")
    if (period[1] - period[0]).days > _MOST_DAYS:
        raise ValueError("a period is at most 50 years long.")
    return period


Duration = Annotated[
    timedelta, BeforeValidator(_duration), PlainSerializer(lambda span: f"{span.total_seconds() / 60:.0f}min")
]
ClockTime = Annotated[time, BeforeValidator(_clock_time)]
Period = Annotated[tuple[date, date], BeforeValidator(_period), AfterValidator(_in_order)]
