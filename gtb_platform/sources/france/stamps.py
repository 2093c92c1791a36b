"""The dates and times of French files, as UTC."""

from pathlib import Path

import polars as pl

from gtb_platform.errors import DataError

UTC = pl.Datetime("us", "UTC")


def _complete(parsed: pl.Series, cells: pl.Series, path: Path, example: str) -> pl.Series:
    if parsed.has_nulls():
        text = cells.filter(parsed.is_null())[0] or ""
        raise DataError(f"{path}: '{text}' is not a date or time that can be read. Write it as {example}.")
    return parsed


def _days(cells: pl.Series, path: Path) -> pl.Series:
    days = cells.str.to_date("%Y-%m-%d", strict=False)
    if days.has_nulls():
        days = cells.str.to_date("%d/%m/%Y", strict=False)
    return _complete(days, cells, path, "2019-12-31")


def _with_offset(cells: pl.Series) -> pl.Series:
    return cells.str.replace(" ", "T").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", strict=False).cast(UTC)


def paris_times(table: pl.DataFrame, path: Path) -> pl.Series:
    """UTC from `day` and `clock` (Paris), `stamp` (with its offset), or both; null for spring's filler.

    Every day is published with 24 hours. In spring, 02:00 to 02:45 do not exist and hold copies. In autumn,
    the repeated hour comes once, and is the second one.
    """
    if not {"day", "clock"} <= set(table.columns):
        return _complete(_with_offset(table["stamp"]), table["stamp"], path, "2019-12-31T23:30:00+01:00")
    clock = _complete(table["clock"].str.to_time("%H:%M", strict=False), table["clock"], path, "23:30")
    wall = _days(table["day"], path).dt.combine(pl.lit(clock))
    times = wall.dt.replace_time_zone("Europe/Paris", ambiguous="latest", non_existent="null").cast(UTC)
    if "stamp" not in table.columns:
        return times
    return pl.select(
        pl.when(times.is_not_null()).then(_with_offset(table["stamp"]).fill_null(times))
    ).to_series()


def synop_times(cells: pl.Series, path: Path) -> pl.Series:
    """UTC from the ISO stamps of yearly files or the 14 digits of monthly ones."""
    times = cells.str.to_datetime("%Y%m%d%H%M%S", strict=False, time_zone="UTC").cast(UTC)
    if times.has_nulls():
        times = times.fill_null(_with_offset(cells))
    return _complete(times, cells, path, "20191231210000 or 2019-12-31T21:00:00Z")
