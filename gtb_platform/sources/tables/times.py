"""Finds a table's time, in one column, split over several, or spread as a column per hour."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gtb_platform.panel import Array
from gtb_platform.sources.tables.stamps import DAY, Stamps, holds_stamps, parse_clock, parse_stamps, to_minute
from gtb_platform.sources.tables.table import MissingColumnError, Table, factorise, fold
from gtb_platform.sources.tables.zones import first_instant, show
from gtb_platform.study.data import TableSettings

STAMP_NAMES = ("time", "timestamp", "datetime", "date", "ds", "day", "epoch", "time utc", "valid time")
CLOCK_NAMES = (
    *(
        "time",
        "hour",
        "hour ending",
        "he",
        "hr",
        "hour of day",
        "time of day",
        "start time",
        "settlement period",
    ),
    *("period", "half hour", "heure", "heures", "uhrzeit", "zeit", "stunde", "hora", "ora"),
)
DATE_PARTS = (("year", "yr", "annee", "jahr"), ("month", "mois", "monat"), ("day", "jour", "tag"))
ENDING = re.compile(r"\b(ending|end|he)\b")
UNIVERSAL = re.compile(r"\b(utc|gmt)$|^(utc|gmt) [a-z]")
SLOT = re.compile(r"(h|he|hr|hour|hour ending|hh|p|sp|period|q|qh|)\s?(\d{1,3})")
SLOT_STEPS = {25: 3600, 50: 1800, 100: 900, 150: 600, 300: 300}
"""Seconds in a numbered slot, by the most slots that the longest day of the year has."""


@dataclass(frozen=True)
class Clocks:
    """Times of day, in seconds. `step` is set where they were given as numbered slots."""

    seconds: Array
    step: int | None = None

    @property
    def name_ends(self) -> bool:
        """Slots 1 to 24, or times that run to 24:00, name the end of their interval."""
        return bool(self.seconds.min() > 0 and self.seconds.max() >= DAY - (3600 if self.step else 0))


def zone_of(headings: Sequence[str], otherwise: str) -> str:
    """UTC for a column headed like `time_utc`."""
    return "UTC" if any(UNIVERSAL.search(fold(heading)) for heading in headings) else otherwise


def time_columns(table: Table, settings: TableSettings) -> list[str]:
    """The date's column or its three, then any of the time of day: the hour, then the minute."""
    columns = [table.require(name) for name in settings.time] or _date_columns(table)
    parts = [table.find(*names) for names in DATE_PARTS]
    if set(parts) <= set(columns):
        columns = list(dict.fromkeys([*filter(None, parts), *columns]))
    elif len(columns) == 2 and holds_stamps(table.frame[columns[1]]):
        columns.sort(key=lambda name: not holds_stamps(table.frame[name]))
    if len(columns) == _date_width(table, columns) and (clock := _clock_column(table, columns, settings)):
        columns += filter(None, [clock, table.find("minute", "minutes")])
    return columns


def _clock_column(table: Table, columns: list[str], settings: TableSettings) -> str | None:
    clock = next((name for name in map(table.find, CLOCK_NAMES) if name and name not in columns), None)
    if clock is None or clock == settings.node or holds_stamps(table.frame[clock]):
        return None
    timed = len(columns) == 1 and (parse_stamps(table, columns[0], settings.date_order).clock > 0).any()
    return None if timed else clock


def _date_width(table: Table, columns: Sequence[str]) -> int:
    """3 where the columns start with a year, a month and a day, else 1."""
    years = table.frame[columns[0]].head(20).drop_nulls().cast(pl.String).str.contains(r"^\d{4}(\.0)?$")
    return 3 if len(columns) >= 3 and years.sum() * 2 >= len(years) else 1


def _date_columns(table: Table) -> list[str]:
    dated = [name for name in table.frame.columns if holds_stamps(table.frame[name])]
    for preferred in (
        lambda name: not re.search(r"\b(end|ending|to|issued?|origin|created|updated)\b", fold(name)),
        lambda name: _shows(table.frame[name], r"[ T](0?[1-9]|[12]\d):\d\d"),
        lambda name: UNIVERSAL.search(fold(name)) or _shows(table.frame[name], r":\d\d.*(Z|[-+]\d\d:?\d\d)$"),
        lambda name: fold(name) in STAMP_NAMES[:3] or "valid" in fold(name),
    ):
        dated = list(filter(preferred, dated)) or dated
    if len(dated) > 1:
        fix = table.advice("time to one of them", "Name the right one 'time'.")
        raise MissingColumnError(f"{table.name} has several columns of dates: {', '.join(dated)}. {fix}")
    parts = [name for names in DATE_PARTS if (name := table.find(*names))]
    if dated or len(parts) == 3:
        return dated or parts
    if named := table.find(*STAMP_NAMES):
        return [named]
    fix = table.advice("time to its name", "Name it 'time'.")
    raise MissingColumnError(f"{table.name} has no column that looks like dates or times. {fix}")


def _shows(column: pl.Series, pattern: str) -> bool:
    sample = column.gather_every(len(column) // 997 + 1)
    return sample.cast(pl.String).str.contains(pattern).any()


def read_times(table: Table, columns: Sequence[str], date_order: str | None) -> tuple[Stamps, Clocks | None]:
    """Each row's stamp, and the distinct times of day where they have columns of their own."""
    width = _date_width(table, columns)
    if width == 3:
        parts = (pl.col(name).cast(pl.String).str.strip_suffix(".0") for name in columns[:3])
        dates = table.frame.select(pl.concat_str(parts, separator="-").alias("-".join(columns[:3])))
        stamps = parse_stamps(replace(table, frame=dates), dates.columns[0], "ymd")
    else:
        stamps = parse_stamps(table, columns[0], date_order)
    if len(columns) == width:
        return stamps, None
    clocks, codes = _read_clocks(table, columns[width:])
    return combine(stamps, stamps.codes, clocks, codes), clocks


def _read_clocks(table: Table, columns: Sequence[str]) -> tuple[Clocks, Array]:
    if table.frame[columns[0]].dtype == pl.Duration:
        distinct, codes = factorise(table.frame[columns[0]].dt.total_seconds())
        return Clocks(to_minute(distinct.to_numpy())), codes
    parts = (pl.col(name).cast(pl.String).str.strip_suffix(".0").str.zfill(2) for name in columns)
    distinct, codes = factorise(table.frame.select(pl.concat_str(parts, separator=":")).to_series())
    numbers = distinct.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    slots = np.array(
        [match[2] if (match := SLOT.fullmatch(fold(text))) else "nan" for text in distinct], float
    )
    if len(slots) and (slots <= max(SLOT_STEPS)).all() and not (numbers < 0).any():
        return _numbered(slots.astype(int)), codes
    if (numbers >= 0).all() and (numbers <= 2400).all() and len(numbers):
        military = numbers // 100 * 3600 + numbers % 100 * 60
        return Clocks(
            to_minute(military if numbers.max() > 24 else numbers * (DAY if numbers.max() <= 1 else 3600))
        ), codes
    seconds = [
        parse_clock(text) if np.isnan(slot) else slot * 3600
        for text, slot in zip(distinct, slots, strict=True)
    ]
    if None in seconds or not seconds:
        row = int(np.argmax(codes == seconds.index(None))) if seconds else 0
        cell = table.frame[columns[0]][row] or ""
        raise table.error(
            row, f"'{cell}' in column '{columns[0]}' is not a time of day. Write it like 13:30."
        )
    return Clocks(to_minute(np.array(seconds))), codes


def _numbered(slots: Array) -> Clocks:
    step = next(step for most, step in SLOT_STEPS.items() if slots.max() <= most)
    return Clocks(slots * step, step)


def hour_columns(names: Sequence[str]) -> tuple[list[str], Clocks] | None:
    """The columns that are headed by a time of day or by its number, if they make up a day."""
    timed = {name: clock for name in names if (clock := parse_clock(name)) is not None}
    if len(timed) > 3:
        seconds = to_minute(np.array(list(timed.values())))
        if seconds[-1] == 0 and seconds[-2] == seconds.max():
            seconds[-1] = DAY
        return list(timed), Clocks(seconds)
    numbered = {name: int(match[2]) for name in names if (match := SLOT.fullmatch(fold(name)))}
    slots = np.array(list(numbered.values()))
    if len(slots) >= 23 and slots.min() <= 1 and slots.max() <= min(len(slots) + 1, max(SLOT_STEPS)):
        clocks = _numbered(slots)
        if clocks.seconds.max() >= DAY - 3600:
            return list(numbered), clocks
    return None


def combine(dates: Stamps, date_codes: Array, clocks: Clocks, clock_codes: Array) -> Stamps:
    """The stamps of entries that each have a date and a time of day."""
    size = len(clocks.seconds)
    pairs = pl.Series(date_codes.astype(np.int64) * size + clock_codes)
    distinct, codes = factorise(pairs.set(pl.Series((date_codes < 0) | (clock_codes < 0)), None))
    date, clock = np.divmod(distinct.to_numpy(), size)
    wall = dates.wall[date] // DAY * DAY + clocks.seconds[clock]
    return Stamps(wall, np.full(len(wall), np.nan), clocks.seconds[clock], codes)


def count_from_midnight(
    table: Table, stamps: Stamps, clocks: Clocks, timezone: str, filled: Array, rows: Array | None
) -> Stamps:
    """Markets number a day's slots 1 to 23 or 25 when clocks change; such slots get their midnight's offset.

    Slots that follow the wall clock are returned as they are. `filled` [entry] marks values other than zero.
    """
    if clocks.step is None:
        return stamps
    midnight = stamps.wall - stamps.clock
    start = first_instant(midnight, timezone)
    length = first_instant(midnight + DAY, timezone) - start
    end = stamps.clock + (0 if clocks.seconds.min() > 0 else clocks.step)
    used = np.bincount(stamps.codes[filled & (stamps.codes >= 0)], minlength=len(end)) > 0
    short_days = [used & (midnight == day) for day in np.unique(midnight[length < DAY])]
    packed = [day.sum() * clocks.step == end[day].max() == length[day][0] for day in short_days if day.any()]
    if not any(packed) and not (used & (end > DAY)).any():
        return replace(stamps, codes=np.where(np.append(end > DAY, True)[stamps.codes], -1, stamps.codes))
    beyond = np.append(end > length, False)[stamps.codes]
    if (beyond & filled).any():
        entry = int(np.argmax(beyond & filled))
        stamp = stamps.codes[entry]
        raise table.error(
            entry if rows is None else rows[entry],
            f"slot {stamps.clock[stamp] // clocks.step} lies past the end of {show(midnight[stamp])[:10]}, "
            f"a day of {length[stamp] // 3600} hours in {timezone}. "
            "Set data.timezone to the zone whose clocks change.",
        )
    return replace(stamps, offset=(midnight - start).astype(float), codes=np.where(beyond, -1, stamps.codes))
