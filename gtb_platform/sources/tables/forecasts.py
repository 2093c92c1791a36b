"""Reads forecasts that were made elsewhere: a vendor's, a current system's, or an earlier run's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import TOTAL, utc_series
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.layouts import LONE_NODE, Wanted, read_block
from gtb_platform.sources.tables.stamps import holds_stamps, infer_order, parse_stamps
from gtb_platform.sources.tables.table import NODE_NAMES, Table, as_text, listing, node_key, speller
from gtb_platform.sources.tables.timeline import interval_starts
from gtb_platform.sources.tables.times import zone_of
from gtb_platform.sources.tables.zones import NEVER, utc_moments, whole_days
from gtb_platform.study.data import TableSettings

ORIGIN_NAMES = (
    *("origin", "issue time", "issued", "issued at", "issue date", "issue", "run time", "run", "created"),
    *(
        "created at",
        "published",
        "published at",
        "publish time",
        "as of",
        "reference time",
        "cutoff",
        "vintage",
    ),
)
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
    origin = table.find(*ORIGIN_NAMES, *(f"{name} utc" for name in ORIGIN_NAMES))
    node, target, model = (
        _label(table, *NODE_NAMES),
        _label(table, "target", "variable"),
        _label(table, "model"),
    )
    if model and len(models := table.labels(model)[0]) > 1:
        raise DataError(f"{table.name} holds several models: {listing(sorted(models))}. Keep one in a file.")
    dated = [name for name in table.frame.columns if holds_stamps(table.frame[name])]
    order = infer_order(table, dated)
    aside = tuple(filter(None, (origin, target, model, table.find("actual"), table.find("horizon", "lead"))))
    settings = TableSettings(node=node, ignore=aside)
    value = table.find(*FORECAST_NAMES)
    wanted = Wanted({value or "forecast": "forecast"}, bare="forecast", any_column=True)
    body = replace(table, frame=table.frame.drop(aside))
    block = read_block(
        body, settings.model_copy(update={"date_order": order if dated else None}), wanted, timezone
    )

    nothing = pl.repeat(None, len(table.frame), eager=True)
    origins = nothing.cast(pl.Datetime("us", "UTC"))
    if origin:
        stamps = parse_stamps(table, origin, order if origin in dated else None)
        origins = utc_moments(whole_days(stamps, stamps.clock < 0), zone_of([origin], timezone))
    keys = pl.DataFrame({"target": as_text(table.frame[target] if target else nothing), "origin": origins})
    keys = keys.with_row_index("row")[block.rows] if block.rows is not None else keys.with_row_index("row")
    keys = keys.with_columns(node=pl.Series([*block.nodes, None])[block.node_codes])
    series = keys.select(pl.col("row").min().over("target", "origin", "node")).to_series().to_numpy()
    seconds, codes = interval_starts(replace(block, node_codes=series), settings, timezone)
    keys = keys.with_columns(time=utc_series(np.append(seconds, NEVER)[codes].astype("datetime64[s]")))

    (part,) = block.parts
    columns = [
        keys.with_columns(forecast=pl.Series(part.values[:, index], nan_to_null=True), node=name)
        for index, name in enumerate(
            [pl.lit(name) for name in part.nodes] if part.nodes else [pl.col("node")]
        )
    ]
    frame = pl.concat(columns).drop_nulls(["forecast", "time"])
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
