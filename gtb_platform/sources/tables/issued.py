"""Reads weather forecasts from a table that says when each was issued."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.layouts import LONE_NODE, Wanted
from gtb_platform.sources.tables.runs import ISSUE_NAMES, read_runs
from gtb_platform.sources.tables.table import NODE_NAMES, Table, listing, speller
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
        replace(read_table(path, sheet, own.encoding), block=_BLOCK)
        for path in files
        for sheet in own.sheet or (None,)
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
    issue = table.require(own.issued) if own.issued else table.find(*ISSUE_NAMES)
    if issue is None:
        fix = table.advice("issued to its name", "")
        raise DataError(f"{table.name} has no column that says when each forecast was issued. {fix}")
    inherited = filter(None, (data.weather and data.weather.node, data.node))
    node = own.node or table.find(*map(str, inherited), *NODE_NAMES)
    columns = dict(zip(data.known_ahead, data.ahead, strict=True))
    wanted = Wanted(columns, bare=data.ahead[0] if len(columns) == 1 else None)
    rows = read_runs(table, own.model_copy(update={"node": node}), wanted, data.timezone, issue)
    return rows.select(*_KEY, "value").with_columns(pl.col("node").replace([] if node else [LONE_NODE], None))
