"""Turns a table of any layout (long, a column per node, a column per hour) into one form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np
import polars as pl

from gtb_platform.errors import DataError, suggest
from gtb_platform.panel import Array
from gtb_platform.sources.tables import headings, times
from gtb_platform.sources.tables.numbers import holds_numbers, parse_numbers
from gtb_platform.sources.tables.places import LATITUDE, LONGITUDE, table_places
from gtb_platform.sources.tables.stamps import DAY, Stamps
from gtb_platform.sources.tables.table import MissingColumnError, Table, fold, listing, squeeze
from gtb_platform.study.data import TEMPERATURE_NAME, TableSettings

FROM_FILE, FROM_SHEET = "<file>", "<sheet>"
LONE_NODE = "site"
"""The node of a table that holds one series, or weather that all nodes share."""

COVARIATE = re.compile(
    rf"{TEMPERATURE_NAME.pattern}|\b(humidity|precipitation|irradiance|radiation|wind ?speed|cloud|"
    r"dew ?point|price)\b"
)
BOOKKEEPING = re.compile(
    r"year|month|week|day|hour|minute|weekday|day of (week|year)|dow|(is )?(holiday|weekend)|dst|"
    r"index|id|nr|row( number)?|unnamed \d+|index level \d+|timestamp|epoch|(utc|gmt) offset|"
    r"hour (ending|beginning|of day)|((settlement|trading) )?(period|interval)|(.* )?(status|flag|quality)"
)


@dataclass(frozen=True)
class Wanted:
    """What to take from a table."""

    variables: Mapping[str, str]
    """Column, and the panel's name for it."""
    others: tuple[str, ...] = ()
    """Variables of the same table that another reading takes."""
    bare: str | None = None
    """The variable in columns that are headed by a node or an hour, if it can be there."""
    any_column: bool = False
    """No column was named, so a long table's only column of numbers will do."""


@dataclass(frozen=True)
class Part:
    variable: str
    values: Array
    """[entry, column]."""
    nodes: tuple[str, ...] | None = None
    """Each column's node; None for one column whose node varies with the entry."""


@dataclass(frozen=True)
class Block:
    """One table's entries: its rows, or its rows x hours."""

    table: Table
    """Without its cells: kept to name lines in errors."""
    stamps: Stamps
    timezone: str
    ending: bool
    nodes: tuple[str, ...]
    node_codes: Array
    """[entry]: index in `nodes`."""
    parts: list[Part]
    rows: Array | None = None
    """[entry]: the table's row, where entries are not rows."""
    places: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    slot: int | None = None
    """Seconds in a slot, where the times of day are numbered."""

    def error(self, entry: int, problem: str) -> DataError:
        return self.table.error(entry if self.rows is None else self.rows[entry], problem)

    def describe(self, entries: Array) -> pl.DataFrame:
        """Of each entry, the `series` that it is in and a hash of its values, `content`."""
        values = pl.DataFrame(np.hstack([part.values[entries] for part in self.parts]), orient="row")
        return pl.DataFrame({"series": self.node_codes[entries], "content": values.hash_rows()})

    @property
    def filled(self) -> Array:
        """[entry]: whether it has any value."""
        return np.logical_or.reduce([np.isfinite(part.values).any(axis=1) for part in self.parts])


def read_block(
    table: Table, settings: TableSettings, wanted: Wanted, timezone: str, slot: int | None = None
) -> Block:
    """`slot` is the seconds in a numbered slot of the day, where other files have shown it."""
    time = headings.time_columns(table, settings)
    node = None if settings.node in (None, FROM_FILE, FROM_SHEET) else table.require(str(settings.node))
    taken = {*time, node, *map(table.find, (*settings.ignore, *wanted.others))}
    taken |= {table.find(*LATITUDE), table.find(*LONGITUDE)} if table.find(*LONGITUDE) else set()
    named = {column: name for given, name in wanted.variables.items() if (column := table.find(given))}
    rest = [name for name in table.frame.columns if name not in taken and name not in named]
    if not len(table.frame):
        raise MissingColumnError(f"{table.name} has column names but no rows.")

    def numbers(columns: Sequence[str]) -> Array:
        return parse_numbers(table, columns, settings.decimal, settings.missing)

    stamps, clocks = times.read_times(table, time, settings.date_order)
    hours = None if clocks or (stamps.clock > 0).any() else _hours(table, rest, settings)
    stem = re.sub(r"(\.[A-Za-z]\w{1,6})+$", "", table.name)
    lone = {FROM_FILE: stem, FROM_SHEET: table.sheet or stem}.get(settings.node or "", LONE_NODE)
    nodes, codes = table.labels(node) if node else ((lone,), np.zeros(len(table.frame), np.int32))
    places, notes, rows = table_places(table, nodes, codes), [], None

    if not named and not hours and settings.node and wanted.any_column:
        spare = [
            name for name in rest if holds_numbers(table.frame[name]) and not is_bookkeeping(table, name)
        ]
        named = {spare[0]: str(wanted.bare)} if len(spare) == 1 else {}
    values = numbers(list(named))
    parts = [Part(name, values[:, index : index + 1]) for index, name in enumerate(named.values())]
    if hours:
        columns, clocks = hours
        rows = np.repeat(np.arange(len(codes), dtype=np.int32), len(columns))
        slots = np.tile(np.arange(len(columns), dtype=np.int32), len(codes))
        stamps, codes = times.combine(stamps, stamps.codes[rows], clocks, slots), codes[rows]
        parts = [replace(part, values=part.values[rows]) for part in parts if part.variable != wanted.bare]
        if wanted.bare:
            parts.append(Part(wanted.bare, numbers(columns).reshape(-1, 1)))
        if spare := [name for name in rest if name not in columns and holds_numbers(table.frame[name])]:
            notes.append(f"Left out columns that are not hours: {listing(spare)}.")
    elif not settings.node:
        for variable, by_node in _node_columns(table, rest, wanted, set(named.values()), notes).items():
            parts.append(Part(variable, numbers(list(by_node.values())), tuple(by_node)))
    if slot and clocks:
        stamps, clocks = times.with_slot(table, stamps, clocks, slot)
    if not parts:
        first = next(iter(wanted.variables))
        hint = "Set data.targets. " if wanted.any_column else ""
        raise MissingColumnError(
            f"{table.name} has no column '{first}'. {hint}{suggest(first, table.frame.columns)}"
        )

    ending = any(map(headings.names_end, (*time, *(hours[0][:1] if hours else ()))))
    ending |= (
        clocks.name_ends if clocks else bool((stamps.clock == DAY).any()) and not (stamps.clock == 0).any()
    )
    timezone = settings.stamp_timezone or headings.stated_zone(table, time, timezone)
    light = replace(table, frame=pl.DataFrame(schema=table.frame.schema))
    block = Block(light, stamps, timezone, bool(ending), nodes, codes, parts, rows, places, tuple(notes))
    for absent, column in ((stamps.codes < 0, "' or '".join(time)), (codes < 0, node)):
        if absent.any() and (orphans := absent & block.filled).any():
            raise block.error(
                int(orphans.argmax()), f"this row has values, but '{column}' is empty. Fill it in."
            )
    if clocks:
        nonzero = np.logical_or.reduce([(np.abs(part.values) > 0).any(axis=1) for part in parts])
        stamps = times.count_from_midnight(table, stamps, clocks, timezone, nonzero, rows)
    return replace(block, stamps=stamps, slot=clocks.step if clocks else None)


def _hours(table: Table, names: list[str], settings: TableSettings) -> tuple[list[str], times.Clocks] | None:
    hours = None if settings.layout == "nodes" else times.hour_columns(names)
    if hours is None and settings.layout == "hours":
        raise MissingColumnError(
            f"{table.name} has no column per hour, such as h1 to h24, or 00:00 to 23:30."
        )
    if (
        hours
        and hours[1].step
        and not (settings.node or settings.layout)
        and not re.match("h|[st]p", fold(hours[0][0]))
    ):
        fix = table.advice("layout to hours or nodes", "Head hours like h1, and nodes by name.")
        raise DataError(f"{table.name}: columns {listing(hours[0])} may be hours of the day or nodes. {fix}")
    return hours


def is_bookkeeping(table: Table, name: str) -> bool:
    return name in table.unnamed or not name or bool(BOOKKEEPING.fullmatch(fold(name)))


def _affixed(names: list[str], variable: str) -> dict[str, str]:
    """Node and column, for columns such as `north_load` or `load north`."""
    word, gap = re.escape(variable), r"[\s_.:/-]+"
    matches = (re.fullmatch(rf"{word}{gap}(.+)|(.+?){gap}{word}", name, re.I) for name in names)
    return {match[1] or match[2]: match[0] for match in matches if match}


def _node_columns(
    table: Table, names: list[str], wanted: Wanted, found: set[str], notes: list[str]
) -> dict[str, dict[str, str]]:
    """For each variable that has a column per node: each node's column."""
    theirs = {column for other in wanted.others for column in _affixed(names, other).values()}
    names = [name for name in names if name not in theirs]
    if wanted.bare in found:
        return {}
    if theirs or not wanted.bare:
        affixed = {
            name: _affixed(names, given) for given, name in wanted.variables.items() if name not in found
        }
        if any(affixed.values()) or not wanted.bare:
            return {name: columns for name, columns in affixed.items() if columns}
    nodes = [name for name in names if holds_numbers(table.frame[name]) and not is_bookkeeping(table, name)]
    if left := sorted(set(names) - set(nodes)):
        notes.append(f"Left out columns that are not series: {listing(left)}.")
    if twice := table.repeated.intersection(nodes):
        raise DataError(f"{table.name}: more than one column is named '{min(twice)}'. Rename one.")
    given = next(iter(wanted.variables))
    near = get_close_matches(squeeze(given), list(map(squeeze, nodes)), cutoff=0.8)
    foreign = [name for name in nodes if COVARIATE.search(fold(name))]
    mixed = 0 < len(foreign) < len(nodes)
    if not wanted.any_column and (len(near) == 1 < len(nodes) or (mixed and COVARIATE.search(fold(given)))):
        raise MissingColumnError(f"{table.name} has no column '{given}'. {suggest(given, nodes)}")
    if mixed:
        fix = table.advice("ignore to leave it out, or list it in known_ahead or past_only", "Remove it.")
        raise DataError(
            f"{table.name}: column '{foreign[0]}' would be summed as a node, but looks like none. {fix}"
        )
    return {wanted.bare: {name: name for name in nodes}} if nodes else {}
