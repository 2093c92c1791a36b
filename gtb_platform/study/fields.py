"""Kinds of value that several settings share, as people type them."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any

from dateutil.parser import parse
from pydantic import AfterValidator, BeforeValidator, PlainSerializer

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_MOST_DAYS = 50 * 366
_YEARS = range(1900, 2201)


def _duration(given: Any) -> Any:
    if isinstance(given, timedelta):
        return given
    if given in (0, "0"):
        return timedelta()
    found = re.fullmatch(
        r"(\d{1,9}(?:\.\d+)?) *(m|min|minutes?|h|hours?|d|days?)", str(given).strip().lower()
    )
    if not found:
        raise ValueError(f"'{given}' is not a duration. Write it with a unit, such as 45min, 2h or 90d.")
    span = timedelta(**{_UNITS[found[2][0]]: float(found[1])})
    if span.days > _MOST_DAYS:
        raise ValueError("a duration is at most 50 years.")
    return span


def _clock_time(given: Any) -> Any:
    if given == "midnight":
        return time()
    found = re.fullmatch(r"(\d\d?)[:h](\d\d)(:00)?", str(given).strip())
    if not found:
        raise ValueError(f"'{given}' is not a time of day. Write it as 10:00.")
    return time(int(found[1]), int(found[2]))


def _day(given: Any) -> date:
    """Any spelling of a whole date that can be read in only one way."""
    text = str(given).strip()
    year_first = re.match(r"\d{4}", text)
    try:
        # Two defaults tell a date that lacks its day, month or year.
        readings = {
            parse(text, default=default, dayfirst=day_first and not year_first, ignoretz=True).date()
            for default, day_first in ((datetime(2000, 1, 1), False), (datetime(2004, 3, 2), True))
        }
    except ValueError, OverflowError:
        readings = set()
    if len(readings) != 1 or not re.search(r"\d{4}", text):
        problem = "is not a date" if not readings else "can be read as more than one date"
        raise ValueError(f"'{text}' {problem}. Write it as 2019-12-31, and a period as FROM..TO.")
    if (day := readings.pop()).year not in _YEARS:
        raise ValueError(f"{day} is outside the years {_YEARS[0]} to {_YEARS[-1]}.")
    return day


def _period(given: Any) -> Any:
    if isinstance(given, str | int | date):
        first, _, last = (part.strip() for part in str(given).partition(".."))
        last = last or first
        given = (f"{first}-01-01" if len(first) == 4 else first, f"{last}-12-31" if len(last) == 4 else last)
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("write the dates as 2019-01-01..2019-12-31.")
    return tuple(map(_day, given))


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
Day = Annotated[date, BeforeValidator(_day)]
Period = Annotated[tuple[date, date], BeforeValidator(_period), AfterValidator(_in_order)]
