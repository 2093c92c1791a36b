"""Reads forecasts that were made elsewhere: a vendor's, a current system's, or an earlier run's."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import TOTAL
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.layouts import LONE_NODE, Wanted
from gtb_platform.sources.tables.runs import ISSUE_NAMES, read_runs
from gtb_platform.sources.tables.table import NODE_NAMES, Table, as_text, listing, node_key, speller
from gtb_platform.study.data import TableSettings

FORECAST_NAMES = (
    "forecast",
    "prediction",
    "predicted",
    "yhat",
    "forecast mw",
    "forecast value",
    "value",
    "q50",
)
KEY = ["target", "node", "origin", "time"]


def read_forecasts(path: Path, timezone: str, nodes: Sequence[str] = ()) -> pl.DataFrame:
    """`target, node, origin, time, forecast`, sorted. `target` and `origin` are null where the file has none.

    Times follow the rules of series, so they land on the panel's stamps. A lone column of forecasts with no
    node is for `total`. An issue date with no time counts from the end of that day, so as not to leak.
    Names that are among the data's `nodes` are spelled like them; others stay as they are.
    """
    table = read_table(path)
    node, target, model = (
        _label(table, *NODE_NAMES),
        _label(table, "target", "variable"),
        _label(table, "model"),
    )
    if model and len(models := table.labels(model)[0]) > 1:
        raise DataError(f"{table.name} holds several models: {listing(sorted(models))}. Keep one in a file.")
    wanted = Wanted({table.find(*FORECAST_NAMES) or "forecast": "forecast"}, bare="forecast", any_column=True)
    origin, aside = table.find(*ISSUE_NAMES), (model, table.find("actual"))
    frame = read_runs(table, TableSettings(node=node), wanted, timezone, origin, target, aside)
    frame = frame.rename({"issued": "origin", "value": "forecast"})
    spell = speller(nodes)
    known = {name: spell(name) or name for name in frame["node"].unique()}
    frame = _one_spelling(frame.with_columns(pl.col("node").replace(known)))
    totals = [
        name for name in frame["node"].unique() if node_key(name) == TOTAL or (not node and name == LONE_NODE)
    ]
    frame = frame.with_columns(pl.col("node").replace(totals, TOTAL)).unique(
        [*KEY, "forecast"], keep="first", maintain_order=True
    )
    if frame.is_empty():
        raise DataError(f"{table.name} holds no forecasts.")
    again = frame.filter(~pl.struct(KEY).is_first_distinct())
    if len(again):
        raise table.error(
            again["row"][0],
            f"'{again['node'][0]}' has another forecast for {again['time'][0]:%Y-%m-%d %H:%M} UTC in an "
            "earlier row. Tell them apart by columns named node, target or origin (the time of issue).",
        )
    return frame.select(*KEY, "forecast").sort(KEY)


def _label(table: Table, *names: str) -> str | None:
    """A column of names. In a table with a column per node, `site` or `area` may be a node's numbers."""
    column = table.find(*names)
    measured = column and as_text(table.frame[column].head(100)).str.contains(r"^-?\d+[.,]\d*[1-9]").any()
    return None if measured else column


def _one_spelling(frame: pl.DataFrame) -> pl.DataFrame:
    """A stray `NORTH` joins `North`, unless both have the same forecasts to make, which makes them two."""
    usual: dict[str, str] = {}
    names = frame["node"].value_counts().sort("count", "node", descending=True)["node"]
    merged = frame.with_columns(pl.col("node").replace({n: usual.setdefault(node_key(n), n) for n in names}))
    return merged if len(usual) < len(names) and merged.n_unique(KEY) == frame.n_unique(KEY) else frame
