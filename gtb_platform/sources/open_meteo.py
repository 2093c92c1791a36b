"""Open-Meteo's hourly replies, JSON or CSV, in the variables and units of the SYNOP reader."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.sources.tables.numbers import parse_numbers
from gtb_platform.sources.tables.raw import text_rows, unpack
from gtb_platform.sources.tables.stamps import parse_stamps
from gtb_platform.sources.tables.table import Table

SPEEDS = {
    "m/s": (1, 0),
    "km/h": (1 / 3.6, 0),
    "mp/h": (0.44704, 0),
    "mph": (0.44704, 0),
    "kn": (1.852 / 3.6, 0),
}
VARIABLES: Mapping[str, tuple[str, Mapping[str, tuple[float, float]]]] = {
    "temperature_2m": ("temperature", {"°C": (1, 0), "°F": (5 / 9, -160 / 9)}),
    "relative_humidity_2m": ("humidity", {"%": (1, 0)}),
    "wind_speed_10m": ("wind_speed", SPEEDS),
    "wind_direction_10m": ("wind_direction", {"°": (1, 0)}),
    "wind_gusts_10m": ("wind_gust", SPEEDS),
    "pressure_msl": ("pressure", {"hPa": (1, 0)}),
    "cloud_cover": ("cloud_cover", {"%": (0.01, 0)}),
}
"""Open-Meteo's name -> ours, and for each unit the factor and the offset that lead to ours."""


def is_open_meteo(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(2048).replace(b"\0", b"").lower()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    return b"utc_offset_seconds" in head and b"latitude" in head


def _place(reply: Mapping[str, Any], node: str | None, source: str) -> pl.DataFrame:
    hourly, units = reply["hourly"], reply["hourly_units"]
    names = [name for name in VARIABLES if name in hourly]
    if not names:
        raise DataError(f"{source} has none of these hourly variables: {', '.join(VARIABLES)}.")
    cells = {
        name: [None if cell is None else str(cell) for cell in hourly[name]] for name in ["time", *names]
    }
    table = Table(pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)).drop_nulls("time"), source)
    stamps, values = parse_stamps(table, "time"), parse_numbers(table, names, dtype=np.float64)
    # A named zone gets one offset for the whole range, also across a clock change.
    offset = np.where(np.isnan(stamps.offset), float(reply["utc_offset_seconds"]), stamps.offset).astype(
        np.int64
    )
    times = pl.Series((stamps.wall - offset)[stamps.codes] * 1_000_000).cast(pl.Datetime("us", "UTC"))
    latitude, longitude = (float(str(reply[key]).replace(",", ".")) for key in ("latitude", "longitude"))
    node = node or f"{abs(latitude):.3f}{'NS'[latitude < 0]} {abs(longitude):.3f}{'EW'[longitude < 0]}"
    parts = []
    for name, column in zip(names, values.T, strict=True):
        variable, known = VARIABLES[name]
        unit = next((unit for unit in known if unit.lower() == str(units.get(name)).lower()), None)
        # A variable that the model lacks is all null, with the unit `undefined`.
        if unit is None and np.isfinite(column).any():
            raise DataError(
                f"{source} gives {name} in '{units.get(name, '')}'. Ask for {' or '.join(known)}."
            )
        factor, shift = known[unit] if unit else (1, 0)
        value = (column * factor + shift).astype(np.float32)
        parts.append(pl.DataFrame({"variable": variable, "node": node, "time": times, "value": value}))
    frame = pl.concat(parts).filter(pl.col("value").is_finite())
    return frame.with_columns(latitude=latitude, longitude=longitude)


def _csv_replies(data: bytes, source: str) -> list[dict[str, Any]]:
    """A table of places and then one of hours, regrouped as the JSON reply has them."""
    text = text_rows(data, source)
    cells = text.cells.to_list()
    rows = [cells[start : start + width] for start, width in zip(text.starts, text.widths, strict=True)]
    tables: list[list[dict[str, Any]]] = []
    header: list[str] = []
    for row in rows:
        names = [(cell or "").lower() for cell in row]
        if "time" in names or "latitude" in names:
            header = names
            tables.append([])
        elif tables and sum(map(bool, row)) > 1:
            tables[-1].append(dict(zip(header, row, strict=False)))
    replies = []
    for place in tables[0]:
        own = [
            row
            for table in tables[1:2]
            for row in table
            if row.get("location_id") == place.get("location_id")
        ]
        split = {
            key: " ".join(key.split()).removesuffix(")").partition(" (") for row in own[:1] for key in row
        }
        hourly = {name: [row.get(key) for row in own] for key, (name, _, _) in split.items()}
        replies.append(
            {**place, "hourly": hourly, "hourly_units": {name: unit for name, _, unit in split.values()}}
        )
    return replies


def parse_reply(data: bytes, source: str, nodes: Sequence[str] | None = None) -> pl.DataFrame:
    """`variable, node, time (UTC), value, latitude, longitude` of every place in one reply.

    Coordinates come back moved to the model's grid, so they cannot name a station: `nodes` names the places
    in the order asked. Without it, a node is named after its coordinates. `source` is for messages.
    """
    try:
        reply = (
            json.loads(data)
            if data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in b"[{"
            else _csv_replies(data, source)
        )
        if isinstance(reply, dict) and reply.get("error"):
            raise DataError(f"{source} is an error reply, not data: {reply.get('reason', 'no reason given')}")
        places = reply if isinstance(reply, list) else [reply]
        if nodes is not None and len(nodes) != len(places):
            raise DataError(f"{source} holds {len(places)} places, where {len(nodes)} were asked for.")
        return pl.concat(
            _place(place, nodes[at] if nodes else None, source) for at, place in enumerate(places)
        )
    except (ValueError, LookupError, TypeError, pl.exceptions.PolarsError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise DataError(
            f"{source} is not a whole hourly reply of Open-Meteo ({problem}). Fetch it again."
        ) from error


def read_open_meteo_file(path: Path) -> pl.DataFrame:
    """`parse_reply` of a saved reply."""
    try:
        return parse_reply(unpack(path), str(path))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
