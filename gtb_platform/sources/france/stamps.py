"""The dates and times of French files, as UTC."""

from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.sources.france.records import as_table
from gtb_platform.sources.tables.stamps import parse_clock, parse_stamps

NAIVE, UTC = pl.Datetime("us"), pl.Datetime("us", "UTC")


def _require(parsed: pl.Series, frame: pl.DataFrame, column: str, what: str, path: Path) -> pl.Series:
    if parsed.has_nulls():
        row = int(parsed.is_null().arg_true()[0])
        raise as_table(frame, path).error(row, f"'{frame[column][row] or ''}' is not {what}.")
    return parsed


def _read(frame: pl.DataFrame, column: str, usual: str, path: Path) -> tuple[pl.Series, pl.Series]:
    """What the clock showed, and UTC where the stamp gives its offset. `usual` is the publisher's format."""
    parsed = frame[column].str.to_datetime(usual, strict=False, time_unit="us")
    if not parsed.has_nulls() and (parsed.dt.year() > 1900).all():
        zoned = parsed.dtype == UTC
        return parsed.cast(NAIVE), parsed if zoned else parsed.clear(len(parsed)).cast(UTC)
    _require(frame[column], frame, column, "a date", path)
    stamps = parse_stamps(as_table(frame, path), column)
    wall, utc = (
        pl.Series(np.asarray(seconds, float)[stamps.codes] * 1e6, nan_to_null=True).cast(pl.Int64)
        for seconds in (stamps.wall, stamps.wall - stamps.offset)
    )
    return wall.cast(NAIVE), utc.cast(UTC)


def _from_paris(wall: pl.Series) -> pl.Series:
    return wall.dt.replace_time_zone("Europe/Paris", ambiguous="latest", non_existent="null").cast(UTC)


def paris_times(frame: pl.DataFrame, path: Path) -> pl.Series:
    """UTC from `day` and `clock` (Paris), `stamp` (with its offset), or both; null for spring's filler.

    Every day is published with 24 hours. In spring, 02:00 to 02:45 do not exist and hold copies. In autumn,
    the repeated hour comes once, and is the second one.
    """
    stated = _read(frame, "stamp", "%Y-%m-%dT%H:%M:%S%#z", path)[1] if "stamp" in frame.columns else None
    if stated is not None and not {"day", "clock"} <= set(frame.columns):
        return _require(
            stated, frame, "stamp", "a time with its offset, like 2019-12-31T23:30:00+01:00", path
        )
    known = {text: parse_clock(text.strip()) for text in frame["clock"].drop_nulls().unique()}
    seconds = frame["clock"].replace_strict(known, default=None, return_dtype=pl.Float64)
    _require(seconds, frame, "clock", "a time of day, like 23:30", path)
    clock = ((seconds / 60).round() * 60e6).cast(pl.Int64).cast(pl.Duration("us"))
    times = _from_paris(_read(frame, "day", "%Y-%m-%d", path)[0].dt.truncate("1d") + clock)
    return times if stated is None else stated.zip_with(stated.is_not_null() & times.is_not_null(), times)


def synop_times(frame: pl.DataFrame, path: Path) -> pl.Series:
    """UTC from the 14 digits of monthly files or the ISO stamps of yearly ones."""
    wall, stated = _read(frame, "stamp", "%Y%m%d%H%M%S", path)
    return stated.fill_null(wall.cast(UTC))
