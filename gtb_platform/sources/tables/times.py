"""Reads a table's time, in one column, split over several, or spread as a column per hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.sources.tables.headings import SLOT, date_width
from gtb_platform.sources.tables.stamps import DAY, Stamps, parse_clock, parse_stamps, to_minute
from gtb_platform.sources.tables.table import Table, factorise, fold
from gtb_platform.sources.tables.zones import first_instant, show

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


def read_times(table: Table, columns: Sequence[str], date_order: str | None) -> tuple[Stamps, Clocks | None]:
    """Each row's stamp, and the distinct times of day where they have columns of their own."""
    width = date_width(table, columns)
    if width == 3:
        parts = (pl.col(name).cast(pl.String).str.strip_suffix(".0") for name in columns[:3])
        dates = table.frame.select(pl.concat_str(parts, separator="-").alias("-".join(columns[:3])))
        stamps = parse_stamps(replace(table, frame=dates), dates.columns[0], "ymd")
    else:
        stamps = parse_stamps(table, columns[0], date_order)
    clocks = None
    if len(columns) > width:
        clocks, codes = _read_clocks(table, columns[width:])
        stamps = combine(stamps, stamps.codes, clocks, codes)
    if _midnight_comes_last(stamps):
        late = DAY * (stamps.clock == 0)
        stamps = replace(stamps, wall=stamps.wall + late, clock=stamps.clock + late)
        clocks = clocks and replace(clocks, seconds=np.where(clocks.seconds, clocks.seconds, DAY))
    return stamps, clocks


def _midnight_comes_last(stamps: Stamps) -> bool:
    """Whether each date's rows run 01:00 to 23:00 and then 00:00, which is 24:00 and not the date's start."""
    midnight = stamps.clock == 0
    if len(np.unique(stamps.clock)) < 4 or stamps.clock.max() >= DAY or not midnight.any():
        return False
    moves = np.diff(stamps.wall + DAY * midnight)
    if max((moves > 0).mean(), (moves < 0).mean()) < 0.9:
        return False
    arrivals = moves[midnight[1:]] if np.median(moves) > 0 else -moves[midnight[:-1]]
    return bool((arrivals == DAY - stamps.clock.max()).sum() * 2 > midnight.sum())


def _read_clocks(table: Table, columns: Sequence[str]) -> tuple[Clocks, Array]:
    if table.frame[columns[0]].dtype == pl.Duration:
        distinct, codes = factorise(table.frame[columns[0]].dt.total_seconds())
        return Clocks(to_minute(distinct.to_numpy())), codes
    parts = (pl.col(name).cast(pl.String).str.strip_suffix(".0").str.zfill(2) for name in columns)
    distinct, codes = factorise(table.frame.select(pl.concat_str(parts, separator=":")).to_series())
    if len(columns) == 2 and (counted := _count_parts(distinct)) is not None:
        return _numbered(counted), codes
    if distinct.str.contains(r"^\d\d?\.[0-5]\d$").all() and distinct.str.ends_with(".30").any():
        distinct = distinct.str.replace(".", ":", literal=True)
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


def _count_parts(pairs: pl.Series) -> Array | None:
    """The slots of the day, from 1, for `hour:part` where an hour has parts 1 to 2, 4, 6 or 12."""
    numbers = pairs.str.extract_groups(r"^(\d+):(\d+)$").struct.unnest().cast(pl.Int64).drop_nulls()
    hour, part = numbers.to_numpy().T
    if len(numbers) < len(pairs) or not len(part) or part.min() != 1 or part.max() not in (2, 4, 6, 12):
        return None
    return (hour - (hour.min() > 0)) * part.max() + part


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
    numbered = {
        name: int(match[2])
        for name in names
        if (match := SLOT.fullmatch(fold(name))) and match[0][-1].isdigit()
    }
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
    return Stamps(wall, np.full(len(wall), np.nan), clocks.seconds[clock], codes, dates.order)


def with_slot(table: Table, stamps: Stamps, clocks: Clocks, slot: int) -> tuple[Stamps, Clocks]:
    """The numbered slots of one unfinished day, at their true length of `slot` seconds."""
    midnight, step = stamps.wall - stamps.clock, clocks.step or slot
    if len(np.unique(midnight)) > 1:
        raise DataError(
            f"{table.name} has {DAY // step} slots a day, and another file {DAY // slot}. Bring them to one step."
        )
    clock = stamps.clock // step * slot
    return replace(stamps, wall=midnight + clock, clock=clock), Clocks(clocks.seconds // step * slot, slot)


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
