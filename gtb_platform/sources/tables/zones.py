"""From what a local clock showed to UTC, across the hour that it skips and the hour that it repeats."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from gtb_platform.panel import Array, utc_series
from gtb_platform.sources.tables.stamps import DAY, Stamps
from gtb_platform.sources.tables.table import Table

NEVER = np.iinfo(np.int64).min
"""The instant of a stamp that names none. As a datetime64 it is NaT."""


def instants(wall: Array, timezone: str) -> tuple[Array, Array]:
    """The first and the last UTC second at which the clock showed each wall time; NEVER if it skipped it."""
    naive = pl.Series(wall * 1000).cast(pl.Datetime("ms"))
    first, last = (
        naive.dt.replace_time_zone(timezone, ambiguous=which, non_existent="null").dt.epoch("s")
        for which in ("earliest", "latest")
    )
    return first.fill_null(NEVER).to_numpy(), last.fill_null(NEVER).to_numpy()


def first_instant(wall: Array, timezone: str) -> Array:
    """The first UTC second at which the clock showed each wall time, or an hour more where it skipped it."""
    exact = instants(wall, timezone)[0]
    return np.where(exact == NEVER, instants(wall + 3600, timezone)[0], exact)


def wall_times(seconds: Array, timezone: str) -> Array:
    local = utc_series(seconds.astype("datetime64[s]")).dt.convert_time_zone(timezone)
    return local.dt.replace_time_zone(None).dt.epoch("s").to_numpy()


def candidates(stamps: Stamps, timezone: str) -> tuple[Array, Array]:
    """`instants` of each distinct stamp. One that carries its offset has just one."""
    known = ~np.isnan(stamps.offset)
    first, last = instants(stamps.wall, timezone)
    return np.where(known, stamps.seconds, first), np.where(known, stamps.seconds, last)


def utc_moments(stamps: Stamps, timezone: str) -> pl.Series:
    """A UTC datetime a row, null where empty, for lone moments: a time that came twice is the first."""
    exact = candidates(stamps, timezone)[0]
    seconds = np.where(exact == NEVER, first_instant(stamps.wall, timezone), exact)
    return utc_series(np.append(seconds, NEVER)[stamps.codes].astype("datetime64[s]"))


def whole_days(stamps: Stamps, which: Array) -> Stamps:
    """Moves the dates that `which` [stamp] marks to the end of their day."""
    return replace(stamps, wall=stamps.wall + DAY * which)


def resolve(
    table: Table,
    stamps: Stamps,
    timezone: str,
    describe: Callable[[Array], pl.DataFrame],
    rows: Array | None,
    repeated_hour: str | None,
) -> tuple[Array, Array]:
    """UTC seconds [instant], and each entry's index among them.

    A series that has a repeated time twice has it in the order of the rest of that day's entries.
    Rows that repeat count once. `describe` gives the `series` and `content` of entries, and `rows` [entry]
    the table's row where that is not the entry's own number.
    """
    first, last = candidates(stamps, timezone)
    twice = first != last
    if not twice.any():
        return first, stamps.codes
    if repeated_hour == "drop":
        return np.where(twice, NEVER, first), stamps.codes
    days = stamps.wall // DAY
    entries = np.flatnonzero(np.append(np.isin(days, days[twice]), False)[stamps.codes])
    codes = stamps.codes[entries]
    moves = pl.col("wall").filter(~pl.col("twice") & pl.col("wall").is_first_distinct()).diff()
    content = pl.col("content")
    found = (
        describe(entries)
        .with_columns(entry=entries, wall=stamps.wall[codes], day=days[codes], twice=twice[codes])
        .with_columns(
            rises=(moves > 0).any().over("series", "day"),
            falls=(moves < 0).any().over("series", "day"),
            rank=pl.int_range(pl.len()).over("series", "wall"),
            count=pl.len().over("series", "wall"),
            kinds=content.n_unique().over("series", "wall"),
            other=(content != content.first()).over("series", "wall"),
        )
        .filter(pl.col("twice"), pl.col("count") > 1)
    )
    unsorted = found.filter(pl.col("rises") & pl.col("falls") & (pl.col("kinds") > 1))
    if len(unsorted) and repeated_hour != "in_order":
        entry, wall = unsorted.select("entry", "wall").row(0)
        fix = table.advice(
            "repeated_hour to in_order (the first row is the earlier) or drop",
            "Sort the rows or add offsets.",
        )
        raise table.error(
            entry if rows is None else rows[entry],
            f"{show(wall)} came twice in {timezone}, as the clocks went back, and the rows are not in time "
            f"order, so which is which is unknown. {fix}",
        )
    second = pl.when(pl.col("kinds") == 2).then("other").otherwise(pl.col("rank") * 2 >= pl.col("count"))
    later = found.filter(second != (pl.col("falls") & ~pl.col("rises")))
    codes = stamps.codes.copy()
    codes[later["entry"].to_numpy()] += len(first)
    return np.concatenate([first, last]), codes


def show(seconds: int) -> str:
    return str(np.datetime64(int(seconds), "s"))[:16].replace("T", " ")
