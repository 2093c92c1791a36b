"""Rows of forecasts, of load or of weather, each with the moment at which it was issued."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gtb_platform.panel import utc_series
from gtb_platform.sources.tables.headings import stated_zone
from gtb_platform.sources.tables.layouts import Wanted, read_block
from gtb_platform.sources.tables.stamps import holds_stamps, infer_order, parse_stamps
from gtb_platform.sources.tables.table import Table, as_text, fold
from gtb_platform.sources.tables.timeline import interval_starts
from gtb_platform.sources.tables.zones import NEVER, utc_moments, whole_days
from gtb_platform.study.data import TableSettings

_ISSUE_NAMES = (
    *("origin", "issue time", "issued", "issued at", "issue date", "issue", "run time", "run", "created"),
    *("created at", "published", "published at", "publish time", "as of", "reference time", "cutoff"),
    "vintage",
)
ISSUE_NAMES = (*_ISSUE_NAMES, *(f"{name} utc" for name in _ISSUE_NAMES))


def read_runs(
    table: Table,
    settings: TableSettings,
    wanted: Wanted,
    timezone: str,
    issue: str | None,
    target: str | None = None,
    aside: Sequence[str | None] = (),
) -> pl.DataFrame:
    """`row, issued, target, node, time, variable, value`, for every value, with times in UTC.

    `issue` and `target` are columns, and give nulls where the table has none. Those `aside` are not read.
    """
    dated = [name for name in table.frame.columns if holds_stamps(table.frame[name])]
    order = settings.date_order or infer_order(table, dated)
    settings = settings.model_copy(update={"date_order": order})
    dropped = filter(None, (issue, target, table.find("horizon", "lead", "lead time"), *aside))
    block = read_block(replace(table, frame=table.frame.drop(dropped)), settings, wanted, timezone)

    nothing = pl.repeat(None, len(table.frame), eager=True)
    issued = _issued(table, issue, settings, timezone) if issue else nothing.cast(pl.Datetime("us", "UTC"))
    keys = pl.DataFrame({"issued": issued, "target": as_text(table.frame[target] if target else nothing)})
    keys = keys.with_row_index("row")[slice(None) if block.rows is None else block.rows]
    if issue and (undated := keys["issued"].is_null().to_numpy() & block.filled).any():
        raise block.error(int(undated.argmax()), f"this row has values, but '{issue}' is empty. Fill it in.")
    keys = keys.with_columns(node=pl.Series([*block.nodes, None], dtype=pl.String)[block.node_codes])
    series = keys.select(pl.min("row").over("issued", "target", "node")).to_series().to_numpy()
    seconds, codes = interval_starts(replace(block, node_codes=series), settings, timezone)
    keys = keys.with_columns(time=utc_series(np.append(seconds, NEVER)[codes].astype("datetime64[s]")))
    parts = [
        keys.with_columns(
            node=pl.lit(name) if name else pl.col("node"),
            variable=pl.lit(part.variable),
            value=pl.Series(part.values[:, index], nan_to_null=True),
        )
        for part in block.parts
        for index, name in enumerate(part.nodes or [""])
    ]
    return pl.concat(parts).drop_nulls(["value", "time"])


def _issued(table: Table, column: str, settings: TableSettings, timezone: str) -> pl.Series:
    """A date with no time counts from the end of that day, so as not to leak.

    Workbooks and pandas store a date as its midnight, which must not pass for a time of issue.
    """
    stamps = parse_stamps(table, column, settings.date_order)
    stored = bool(table.sheet) or "date" in fold(column).split()
    bare = (stamps.clock < 0) | (stored and (stamps.clock <= 0).all() and np.isnan(stamps.offset).all())
    zone = settings.stamp_timezone or stated_zone(table, [column], timezone)
    return utc_moments(whole_days(stamps, bare), zone)
