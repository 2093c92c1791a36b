"""Reads strikes, outages and load transfers from a list that people type."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import DataError, suggest
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.headings import stated_zone
from gtb_platform.sources.tables.stamps import Stamps, holds_stamps, infer_order, parse_stamps
from gtb_platform.sources.tables.table import NODE_NAMES, Table, as_text, fold, node_key, speller, squeeze
from gtb_platform.sources.tables.zones import utc_moments, whole_days

HEADINGS = {
    "name": ("name", "event", "event name", "title", "label", "description"),
    "node": (*NODE_NAMES, "nodes", "zones", "regions"),
    "target": ("target", "targets", "variable"),
    "start": ("start", "start date", "start time", "start utc", "from", "begin", "starts", "date", "day"),
    "end": ("end", "end date", "end time", "end utc", "to", "until", "ends", "stop", "finish"),
    "use": ("use", "use as", "action", "treatment"),
    "announced": ("announced", "announced at", "announced on", "announced utc", "known from", "known since"),
}
MOMENTS = ("start", "end", "announced")
USES = {
    **dict.fromkeys(("feature", "features"), "feature"),
    **dict.fromkeys(("exclude", "excluded", "exclusion"), "exclude"),
    **dict.fromkeys(("keep", "kept"), "keep"),
}
EVERY = ("all", "*", "all nodes", "all targets", "-")


def read_events(path: Path, timezone: str, nodes: Sequence[str] = ()) -> pl.DataFrame:
    """`name, node, target, start, end, use, announced`, in the file's order. Null nodes and targets mean all.

    Times are UTC and `end` is exclusive. A bare date as `end` or `announced` stands for the end of that local
    day, and an event that has a date but no end lasts that day. Given the data's `nodes`, an event's node is
    spelled like them, and any other is an error.
    """
    table = _join_dates_and_times(read_table(path))
    columns = _columns(table)
    dated = {key: column for key in MOMENTS if (column := columns[key])}
    order = infer_order(table, list(dated.values()))
    stamps = {key: parse_stamps(table, column, order) for key, column in dated.items()}

    def text(key: str) -> list[str | None]:
        column = columns[key]
        return as_text(table.frame[column]).to_list() if column else [None] * len(table.frame)

    def some(key: str) -> list[str | None]:
        return [None if node_key(cell or "*") in EVERY else cell for cell in text(key)]

    def moments(key: str, day_end: bool) -> pl.Series:
        if key not in stamps:
            return pl.Series([None] * len(table.frame), dtype=pl.Datetime("us", "UTC"))
        found = whole_days(stamps[key], _bare(table, stamps[key]) & day_end)
        return utc_moments(found, stated_zone(table, [dated[key]], timezone))

    start, that_day = moments("start", False), moments("start", True)
    end = moments("end", True)
    if "end" in stamps:
        # A workbook stores a date as its midnight. After a start at some hour, midnight is meant as written.
        as_written = pl.Series(np.append(stamps["end"].clock == 0, False)[stamps["end"].codes]) & (
            that_day == start
        )
        end = moments("end", False).zip_with(as_written.fill_null(False), end)
    end = end.fill_null(that_day)
    names, uses = text("name"), [USES.get(fold(use or "feature")) for use in text("use")]
    for row, (name, use, first, last) in enumerate(zip(names, uses, start, end, strict=True)):
        if name is None or first is None:
            raise table.error(
                row, f"an event needs a name and a start. Fill in '{columns['start' if name else 'name']}'."
            )
        if use is None:
            given = str(text("use")[row])
            raise table.error(row, f"'{given}' is not a use. {suggest(given, dict.fromkeys(USES.values()))}")
        if last <= first:
            raise table.error(row, f"'{name}' needs an end that is after its start.")
    spell, places = speller(nodes), some("node")
    for row, place in enumerate(places):
        if place and spell(place) is None:
            raise table.unknown_node(row, place, nodes)
    spelling: dict[str, str] = {}
    return pl.DataFrame(
        [
            pl.Series(
                "name", [spelling.setdefault(node_key(name), name) for name in filter(None, names)], pl.String
            ),
            pl.Series("node", [place and spell(place) for place in places], pl.String),
            pl.Series("target", some("target"), pl.String),
            start.alias("start"),
            end.alias("end"),
            pl.Series("use", uses, pl.String),
            moments("announced", True).alias("announced"),
        ]
    )


def _bare(table: Table, stamps: Stamps) -> np.ndarray:
    return (stamps.clock < 0) | ((stamps.clock == 0) & np.isnan(stamps.offset) & (table.separator is None))


def _columns(table: Table) -> dict[str, str | None]:
    """A misspelt heading is refused, as the default in its place (every node, a feature) would go unseen."""
    columns = {key: table.find(*names) for key, names in HEADINGS.items()}
    spare = {squeeze(name): name for name in table.frame.columns if name not in columns.values()}
    for key in (key for key, column in columns.items() if column is None):
        if near := get_close_matches(key, spare, n=1, cutoff=0.75):
            raise DataError(
                f"{table.name}: did you mean '{key}' for the column '{spare[near[0]]}'? Rename it."
            )
        if key in ("name", "start"):
            table.require(key)
    return columns


def _join_dates_and_times(table: Table) -> Table:
    """`start date` and `start time` become `start`; an empty time leaves a bare date."""
    frame = table.frame
    for key in ("start", "end"):
        day, clock = table.find(f"{key} date"), table.find(f"{key} time")
        if day and clock and not holds_stamps(frame[clock]):
            date = pl.col(day).cast(pl.String).str.replace(r" 00:00:00(\.0+)?$", "")
            time = pl.col(clock).cast(pl.String).str.replace(r"^\d{4}-\d\d-\d\d ", "")
            joined = pl.concat_str(date, time, separator=" ", ignore_nulls=True).replace("", None)
            frame = frame.with_columns(joined.alias(key)).drop(day, clock)
    return replace(table, frame=frame)
