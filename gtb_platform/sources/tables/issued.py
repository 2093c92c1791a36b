"""Reads weather forecasts from a table that says when each was issued."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import utc_series
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.forecasts import ORIGIN_NAMES
from gtb_platform.sources.tables.layouts import LONE_NODE, Wanted, read_block
from gtb_platform.sources.tables.stamps import holds_stamps, infer_order, parse_stamps
from gtb_platform.sources.tables.table import NODE_NAMES, Table, listing, speller
from gtb_platform.sources.tables.timeline import interval_starts
from gtb_platform.sources.tables.times import zone_of
from gtb_platform.sources.tables.zones import NEVER, utc_moments, whole_days
from gtb_platform.study.data import DataSettings
from gtb_platform.study.feeds import IssuedTable

_BLOCK = "feeds.forecast_table"
_KEY = ["variable", "node", "issued", "time"]


def read_issued(files: Sequence[Path], own: IssuedTable, data: DataSettings) -> pl.DataFrame:
    """`variable, node, issued, time, value` of the known-ahead variables, with times in UTC.

    `node` is null for a forecast that all nodes share. An issue date with no time counts from the end of
    that day, so as not to leak.
    """
    tables = (
        replace(read_table(path, sheet), block=_BLOCK) for path in files for sheet in own.sheet or (None,)
    )
    rows = pl.concat(_read(table, own, data) for table in tables).unique(maintain_order=True)
    for column, name in zip(data.known_ahead, data.ahead, strict=True):
        if name not in rows["variable"]:
            raise DataError(
                f"{files[0].name} holds no forecast of '{column}'. Add it, or move it to past_only."
            )
    for variable, node, issued, time, _ in rows.filter(~pl.struct(_KEY).is_first_distinct()).head(1).rows():
        raise DataError(
            f"The forecast issued at {issued:%Y-%m-%d %H:%M} UTC gives two values of {variable} for "
            f"{node or 'all nodes'} at {time:%Y-%m-%d %H:%M} UTC. Set {_BLOCK}.node, or remove one."
        )
    return rows


def at_stations(rows: pl.DataFrame, stations: Sequence[str]) -> pl.DataFrame:
    """With nodes spelled as the observed weather has them. Every station needs its forecasts."""
    spell = speller(stations)
    names = {name: spell(name) for name in rows["node"].drop_nulls().unique().sort()}
    if len(names) == len(stations) == 1:
        names = dict.fromkeys(names, stations[0])
    missing = sorted(set(stations) - set(names.values()))
    if missing and not rows["node"].has_nulls():
        raise DataError(
            f"The weather forecasts have none for {listing(missing)}. They name {listing(list(names))}."
        )
    return rows.with_columns(pl.col("node").replace({old: new for old, new in names.items() if new}))


def _read(table: Table, own: IssuedTable, data: DataSettings) -> pl.DataFrame:
    usual = (*ORIGIN_NAMES, *(f"{name} utc" for name in ORIGIN_NAMES))
    issue = table.require(own.issued) if own.issued else table.find(*usual)
    if issue is None:
        fix = table.advice("issued to its name", "")
        raise DataError(f"{table.name} has no column that says when each forecast was issued. {fix}")
    inherited = filter(None, (data.weather and data.weather.node, data.node))
    node = own.node or table.find(*map(str, inherited), *NODE_NAMES)
    dated = [name for name in table.frame.columns if holds_stamps(table.frame[name])]
    order = own.date_order or (infer_order(table, dated) if dated else None)
    settings = own.model_copy(update={"node": node, "date_order": order})
    columns = dict(zip(data.known_ahead, data.ahead, strict=True))
    wanted = Wanted(columns, bare=data.ahead[0] if len(columns) == 1 else None)
    aside = filter(None, (issue, table.find("horizon", "lead", "lead time")))
    block = read_block(replace(table, frame=table.frame.drop(aside)), settings, wanted, data.timezone)

    stamps = parse_stamps(table, issue, order if issue in dated else None)
    zone = own.stamp_timezone or zone_of([issue], data.timezone)
    keys = pl.DataFrame({"issued": utc_moments(whole_days(stamps, stamps.clock < 0), zone)})
    keys = keys if block.rows is None else keys[block.rows]
    if (undated := keys["issued"].is_null().to_numpy() & block.filled).any():
        raise block.error(int(undated.argmax()), f"this row has values, but '{issue}' is empty. Fill it in.")
    names = [None if name == LONE_NODE and not node else name for name in block.nodes]
    keys = keys.with_columns(node=pl.Series([*names, None], dtype=pl.String)[block.node_codes])
    series = keys.with_row_index().select(pl.min("index").over("issued", "node")).to_series().to_numpy()
    seconds, codes = interval_starts(replace(block, node_codes=series), settings, data.timezone)
    keys = keys.with_columns(time=utc_series(np.append(seconds, NEVER)[codes].astype("datetime64[s]")))
    parts = [
        keys.with_columns(
            variable=pl.lit(part.variable),
            node=pl.lit(name) if name else pl.col("node"),
            value=pl.Series(part.values[:, index], dtype=pl.Float32, nan_to_null=True),
        )
        for part in block.parts
        for index, name in enumerate(part.nodes or [""])
    ]
    return pl.concat(parts).drop_nulls(["value", "time"]).select(*_KEY, "value")
