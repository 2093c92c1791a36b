"""Weekdays, public holidays and the days around them, the year's end, school holidays, and the season."""

from datetime import date
from functools import cache

import holidays
import numpy as np
from vacances_scolaires_france import SchoolHolidayDates

from gtb_platform.clock import DAY
from gtb_platform.features.design import Block, Reader
from gtb_platform.panel import Array
from gtb_platform.view import Cuts

_DATE = np.timedelta64(1, "D")
"""A day that keeps dates as dates, where `DAY` would turn them into seconds."""

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ZONES = "abc"


def calendar(cuts: Cuts) -> list[Block]:
    """Flags of the block's day, and of the days that its lags come from."""
    clock = cuts.clock
    short, long = clock.seasons
    offsets = cuts.block[:1] if clock.day_ahead else cuts.block
    stamps = clock.local(cuts.slots(offsets))[..., None]
    days = stamps.astype("datetime64[D]")
    weekday = (days.astype(int) + 3) % 7
    year = year_share(days)
    waves = {
        f"year {wave.__name__} {k}": wave(2 * np.pi * k * year)
        for k in (1, 2, 3)
        for wave in (np.sin, np.cos)
    }
    blocks = [
        Block.of("season", waves, Reader.LINEAR | Reader.NETWORK | Reader.STATIONS),
        Block.of("season", {"day of year": year}, Reader.TREE),
    ]
    if not clock.day_ahead and clock.step < DAY:
        turn = 2 * np.pi * ((stamps - days) / DAY)
        hours = {f"day {wave.__name__} {k}": wave(k * turn) for k in (1, 2, 3) for wave in (np.sin, np.cos)}
        blocks.append(Block.of("calendar", hours))
    if cuts.kind in ("wind", "solar") or clock.step > DAY:
        return blocks
    flags = _flags(days, cuts.country)
    names = {name: weekday == index for index, name in enumerate(_WEEKDAYS)}
    summer_time = (stamps - cuts.times(offsets + clock.width // 2)[..., None]) / DAY
    blocks += [
        Block.of("calendar", names, Reader.LINEAR | Reader.NETWORK),
        Block.of("calendar", {"weekday": weekday}, Reader.TREE),
        Block.of(
            "calendar",
            {
                f"{day} x {wave}": names[day] * waves[wave]
                for day in ("Monday", "Saturday", "Sunday")
                for wave in ("year sin 1", "year cos 1")
            },
            Reader.LINEAR,
        ),
        Block.of("calendar", flags | {"clock offset": summer_time}),
    ]
    lagged = {*((cuts.block - cuts.latest(short)) // clock.per_day).tolist(), long // clock.per_day}
    for back in sorted(lagged - {0}):
        earlier = _flags(days - back * _DATE, cuts.country)
        kept = earlier if back < 7 else {name: earlier[name] for name in _LAST_WEEK if name in earlier}
        blocks.append(Block.of("calendar", {f"{name}, {back} days back": v for name, v in kept.items()}))
    return blocks


def declared(cuts: Cuts) -> list[Block]:
    """The user's events, in the block and at the slots that anchor it."""
    now = cuts.events(cuts.block, "feature")
    before = cuts.events(cuts.latest(cuts.clock.seasons[0]), "feature")
    columns = now | {f"{name}, before": values for name, values in before.items()}
    return [Block.of("events", columns)] if columns else []


def year_share(times: Array) -> Array:
    return (times - times.astype("datetime64[Y]")) / DAY / 365.25


def day_types(cuts: Cuts, offsets: Array) -> tuple[Array, Array]:
    """For [offset] or [origin, offset]: the weekday from Monday as 0, and whether it is a public holiday."""
    days = cuts.clock.local(cuts.slots(offsets)).astype("datetime64[D]")
    return (days.astype(int) + 3) % 7, np.isin(days, _holidays_around(days, cuts.country))


def coverage_note(country: str | None, last: date) -> str | None:
    """Says so when forecasts up to `last` run past what the calendars hold."""
    if country is None:
        return "No country is set, so public holidays are not known."
    if last.year > holidays.country_holidays(country).end_year:
        return f"Public holidays of {country} are not known for {last.year}."
    if country == "FR" and last > (end := max(_school_days())):
        return f"French school holidays are known only up to {end}: later days count as term time."
    return None


_LAST_WEEK = ("weekday holiday", "Saturday holiday", "bridge", "year's end", "high summer")


def _flags(days: Array, country: str | None) -> dict[str, Array]:
    off = _holidays_around(days, country)
    weekday = (days.astype(int) + 3) % 7
    holiday, eve, morrow = (np.isin(days + shift * _DATE, off) for shift in (0, 1, -1))
    working = (weekday < 5) & ~holiday
    months = days.astype("datetime64[M]")
    stamp = 100 * (months.astype(int) % 12 + 1) + (days - months).astype(int) + 1
    year_end = (stamp >= 1224) | (stamp <= 101)
    flags = {
        "weekday holiday": holiday & (weekday < 5),
        "Monday holiday": holiday & (weekday == 0),
        "Friday holiday": holiday & (weekday == 4),
        "Saturday holiday": holiday & (weekday == 5),
        "Sunday holiday": holiday & (weekday == 6),
        "bridge": working & (eve | morrow) & (eve | (weekday == 4)) & (morrow | (weekday == 0)),
        "eve of a holiday": eve & working,
        "after a holiday": morrow & working,
        "long weekend": (weekday >= 5)
        & (np.isin(days + (7 - weekday) * _DATE, off) | np.isin(days + (4 - weekday) * _DATE, off)),
        "24 December": stamp == 1224,
        "25 December": stamp == 1225,
        "31 December": stamp == 1231,
        "1 January": stamp == 101,
        "year's end": year_end & working,
        "year's end, day off": year_end & ~working,
        "around the year's end": working * (np.interp(stamp, [1219, 1223], [0, 1]) * ~year_end),
        "start of the year": working * (np.interp(stamp, [102, 106], [1, 0]) * ~year_end),
        "high summer": working * np.interp(stamp, [720, 731, 801, 810, 818, 831], [0, 0.3, 0.4, 1, 1, 0]),
    }
    if country == "FR":
        for zone in _ZONES:
            flags[f"school holidays {zone.upper()}"] = np.isin(days, _school_zone(zone)) & working
    return flags


def _holidays_around(days: Array, country: str | None) -> Array:
    first, last = np.array([days.min(), days.max()]).astype("datetime64[Y]").astype(int) + 1970
    return np.concatenate([_holidays(country, year) for year in range(first - 1, last + 2)])


@cache
def _holidays(country: str | None, year: int) -> Array:
    days = holidays.country_holidays(country, years=year) if country else ()
    return np.array(sorted(days), "datetime64[D]")


@cache
def _school_days() -> dict[date, dict[str, bool]]:
    return dict(SchoolHolidayDates().data)


@cache
def _school_zone(zone: str) -> Array:
    days = {day for day, zones in _school_days().items() if zones[f"vacances_zone_{zone}"]}
    # In 2021 the spring break of all zones was moved to 10-25 April, which the package misses.
    days = {day for day in days if not date(2021, 4, 1) <= day <= date(2021, 5, 10)}
    days |= {date(2021, 4, day) for day in range(10, 26)}
    return np.array(sorted(days), "datetime64[D]")
