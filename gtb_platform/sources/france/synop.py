"""Météo-France's SYNOP observations, from monthly or yearly files: 3-hourly weather at 40 stations."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import Reading
from gtb_platform.sources.france.places import STATIONS, coordinates
from gtb_platform.sources.france.records import Layout, read_all, read_columns, with_numbers
from gtb_platform.sources.france.stamps import UTC, synop_times

STEP = np.timedelta64(3, "h")

VARIABLES = {
    "temperature": ("t", pl.col("temperature") - 273.15),
    "humidity": ("u", pl.col("humidity")),
    "wind_speed": ("ff", pl.col("wind_speed")),
    "wind_direction": ("dd", pl.col("wind_direction")),
    # `raf10` is all but absent in 2014.
    "wind_gust": ("rafper", pl.col("wind_gust")),
    "pressure": ("pmer", pl.col("pressure") / 100),
    # Total cover `n` goes missing mostly under clear skies. `nbas` is in eighths, and 9 is a hidden sky.
    "cloud_cover": ("nbas", pl.col("cloud_cover").replace(9, 8) / 8),
}
"""Our name -> SYNOP's column, and the way to °C, %, m/s, degrees, m/s, hPa at sea level and a fraction."""

VARIABLE = pl.Enum(list(VARIABLES))
NODE = pl.Enum([station.name for station in STATIONS])

LAYOUT = Layout(
    columns={
        "station": ("numer_sta", "geo_id_wmo"),
        "stamp": ("date", "validity_time"),
        **{name: (column,) for name, (column, _) in VARIABLES.items()},
    },
    required=({"station"}, {"stamp"}, set(VARIABLES)),
    key=lambda text: re.sub("[^a-z0-9]", "", text.lower()),
)

SCHEMA = pl.Schema({"variable": VARIABLE, "node": NODE, "time": UTC, "value": pl.Float32()})

FETCH = (
    "For each year, fetch https://meteofrance.s3.sbg.io.cloud.ovh.net/data/OBS/SYNOP/synop_<YYYY>.csv.gz "
    "(monthly files named synop.<YYYYMM>.csv.gz serve too)."
)
NO_FILES = (
    f"No SYNOP observations of the 40 mainland stations were found. {FETCH} Put the files in a folder and "
    "pass it with --input."
)


def read_weather_file(path: Path) -> pl.DataFrame:
    """`variable, node, time (UTC), value` for every observation of the 40 mainland stations."""
    table = read_columns(path, LAYOUT)
    # As a number, since spreadsheets drop the leading zero.
    number = pl.col("station").str.strip_chars().cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
    names = {station.code: station.name for station in STATIONS}
    table = table.with_columns(node=number.replace_strict(names, default=None, return_dtype=NODE))
    table = table.drop_nulls("node")
    variables = [name for name in VARIABLES if name in table.columns]
    table = with_numbers(table, variables, pl.Float64, path).with_columns(time=synop_times(table, path))
    parts = [
        table.select(
            pl.lit(name, VARIABLE).alias("variable"),
            "node",
            "time",
            VARIABLES[name][1].cast(pl.Float32).alias("value"),
        )
        for name in variables
    ]
    return pl.concat(parts).drop_nulls()


def read_rows(files: Sequence[Path]) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The observations, and the files that held none."""
    return read_all(files, read_weather_file, SCHEMA)


def read_weather(files: Sequence[Path]) -> Reading:
    """3-hourly observations as they were made: nothing is interpolated, and a silent station stays NaN."""
    return weather_of(*read_rows(files))


def weather_of(frame: pl.DataFrame, empty: tuple[str, ...] = ()) -> Reading:
    """The reading of rows of observations. `empty` names the files that held none."""
    if frame.is_empty():
        raise DataError("".join(f"{name} holds none. " for name in empty[:3]) + NO_FILES)
    on_grid = frame.filter(pl.col("time").dt.epoch("s") % 10_800 == 0)
    left_out = len(frame) - len(on_grid)
    reading = Reading.from_frame(on_grid, STEP, NODE.categories.to_list(), coordinates(STATIONS))
    return replace(
        reading.with_variables(list(VARIABLES)),
        notes=(f"{left_out:,} values between the 3-hourly observations were left out.",) if left_out else (),
        empty_files=empty,
    )
