"""Fills a panel from tables' entries, and keeps a published total apart from the nodes that it sums."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import MAX_CELLS, TOTAL, Array, Panel, Reading, utc_series
from gtb_platform.sources.tables.layouts import FROM_FILE, FROM_SHEET, LONE_NODE, Block
from gtb_platform.sources.tables.stamps import DAY
from gtb_platform.sources.tables.table import CHUNK, fold, listing, node_key
from gtb_platform.sources.tables.timeline import Timeline, describe, lay_out
from gtb_platform.sources.tables.zones import show
from gtb_platform.study.data import TableSettings

SUM_NAME = re.compile(r"\b(totals?|totale|totaal|sum|summe|somme|gesamt|all|system|national)\b")
SUM_TOLERANCE = 0.01
"""How far a total may be from the sum, as a share of the nodes' absolute values, on nine rows of ten."""
UNNAMED_TOLERANCE = 0.001
"""The same for a node whose name does not say that it is a sum, such as `ERCOT`."""
COARSE_DAYS = 7
"""So long a run of evenly spaced values is another step, not a fault of the meter."""


def fill(
    blocks: Sequence[Block], variables: Sequence[str], settings: TableSettings, calendar: str
) -> Reading:
    """Nodes are sorted by name, so that the order of rows, columns and files changes nothing."""
    timeline = lay_out(blocks, settings, calendar)
    ignored = set(map(node_key, settings.ignore))
    names = {node for block in blocks for part in block.parts for node in part.nodes or block.nodes}
    nodes = sorted(node for node in names if node_key(node) not in ignored)
    if timeline.length * len(nodes) > MAX_CELLS:
        raise DataError(
            f"{timeline.length:,} steps from {show(timeline.start)} x {len(nodes):,} nodes is past the "
            f"limit of {MAX_CELLS:,} values. Use a shorter history, or look for a mistyped date."
        )
    values, clashes = {}, {}
    for variable in variables:
        values[variable], clashes[variable] = _fill_variable(blocks, variable, timeline, nodes)
    notes = [*(note for block in blocks for note in block.notes), *timeline.notes]
    counts = sum(np.isfinite(grid).sum(axis=0) for grid in values.values())
    if empty := [node for node, count in zip(nodes, np.atleast_1d(counts), strict=False) if not count]:
        notes.append(f"Left out nodes with no values: {listing(empty)}.")
    kept = _merge_spellings(nodes, values, np.asarray(counts), notes)
    if lacking := [name for name, grid in values.items() if np.isnan(grid).all()]:
        raise DataError(f"{listing([block.table.name for block in blocks])}: no values of '{lacking[0]}'.")

    start, step = np.datetime64(timeline.start, "s"), np.timedelta64(timeline.step, "s")
    found = [
        pl.DataFrame(
            {
                "node": pl.Series(nodes)[cells % len(nodes)],
                "time": utc_series(start + cells // len(nodes) * step),
            }
        ).select(pl.lit(variable).alias("variable"), pl.all())
        for variable, cells in clashes.items()
    ]
    panel = _select(Panel(start, step, tuple(nodes), values), kept)
    return Reading(
        panel, pl.concat(found).sort(pl.all()), notes=tuple(dict.fromkeys(notes)), empty_nodes=tuple(empty)
    )


def _fill_variable(
    blocks: Sequence[Block], variable: str, timeline: Timeline, nodes: list[str]
) -> tuple[Array, Array]:
    """[time, node], and the flat indices of the cells that were given different values and left missing."""
    index = {node: position for position, node in enumerate(nodes)}
    grid = np.full(timeline.length * len(nodes), np.nan, np.float32)
    clashed, example = np.zeros(len(grid), bool), None
    for block, rows in zip(blocks, timeline.rows, strict=True):
        for part in (part for part in block.parts if part.variable == variable):
            places = np.array([*(index.get(node, -1) for node in part.nodes or block.nodes), -1])
            size = max(CHUNK // part.values.shape[1], 1)
            for first in range(0, len(rows), size):
                span = slice(first, first + size)
                row = rows[span, None].astype(np.int64)
                column = places[None, :-1] if part.nodes else places[block.node_codes[span], None]
                given = np.isfinite(part.values[span]) & (row >= 0) & (column >= 0)
                cells, numbers = (row * len(nodes) + column)[given], part.values[span][given]
                before = grid[cells]
                grid[cells] = numbers
                clash = (grid[cells] != numbers) | ((before != numbers) & ~np.isnan(before))
                clashed[cells[clash]] = True
                if example is None and clash.any():
                    example = block, first + int(np.nonzero(given)[0][clash.argmax()])
    if example and clashed.sum() * 2 > np.isfinite(grid).sum():
        block, entry = example
        fix = block.table.advice(
            f"node to the column that tells the series apart ('{FROM_FILE}' or '{FROM_SHEET}' for one each), "
            "or its time to all the columns of date and hour",
            "Give each node and time once.",
        )
        raise block.error(
            entry, f"another row has the same time and node but another '{variable}', as most do. {fix}"
        )
    grid[clashed] = np.nan
    return grid.reshape(timeline.length, len(nodes)), np.flatnonzero(clashed)


def _merge_spellings(
    nodes: list[str], values: Mapping[str, Array], counts: Array, notes: list[str]
) -> list[int]:
    """The nodes to keep. `north` joins `North` unless they have a time in common, which makes them two."""
    usual: dict[str, int] = {}
    kept = []
    for node in (int(node) for node in np.argsort(-counts, kind="stable") if counts[node]):
        main = usual.setdefault(node_key(nodes[node]), node)
        if main == node or any(np.isfinite(grid[:, node] + grid[:, main]).any() for grid in values.values()):
            kept.append(node)
            continue
        for grid in values.values():
            grid[:, main] = np.fmax(grid[:, main], grid[:, node])
        notes.append(f"Read '{nodes[node]}' as '{nodes[main]}'.")
    return sorted(kept)


def _select(panel: Panel, columns: list[int]) -> Panel:
    if len(columns) == len(panel.nodes):
        return panel
    values = {name: grid.take(columns, axis=1) for name, grid in panel.values.items()}
    return replace(panel, nodes=tuple(panel.nodes[column] for column in columns), values=values)


def require_one_step(panel: Panel) -> None:
    """Hourly values among quarter-hours fit the grid, but would pass for quarter-hours with gaps between."""
    step = int(panel.step / np.timedelta64(1, "s"))
    for grid in panel.values.values():
        present = np.isfinite(grid)
        alone = (present[1:-1] & ~present[:-2] & ~present[2:]).sum(axis=0)
        for column in np.flatnonzero(alone > COARSE_DAYS):
            rows = np.flatnonzero(present[:, column])
            runs = pl.Series(np.diff(rows) * step).rle().struct.unnest()
            gap, count = runs["value"].to_numpy(), runs["len"].to_numpy().astype(int)
            for run in np.flatnonzero((gap > step) & (gap <= 3600) & (gap * count >= COARSE_DAYS * DAY)):
                since = panel.times[rows[count[:run].sum()]].astype(int)
                raise DataError(
                    f"'{panel.nodes[column]}' has a step of {describe(int(gap[run]))} from {show(since)} UTC, and "
                    f"other values one of {describe(step)}. Bring them to one step, or list the node in "
                    "data.ignore."
                )


def set_total_aside(reading: Reading) -> Reading:
    """A node that is the sum of the others becomes `published`, so that it is not counted twice.

    It must be named like a sum, or else be the largest and match three or more others closely.
    """
    panel = reading.panel
    if len(panel.nodes) == 1:
        return rename_total(reading)
    peaks = np.nan_to_num(np.fmax.reduce(next(iter(panel.values.values()))))
    largest = peaks.argmax() if np.count_nonzero(peaks) > 3 and not reading.published else None
    for column, node in enumerate(panel.nodes):
        named = SUM_NAME.search(fold(node))
        if not named and column != largest:
            continue
        tolerance = SUM_TOLERANCE if named else UNNAMED_TOLERANCE
        if all(_is_sum(grid, column, tolerance) for grid in panel.values.values()):
            return set_total_aside(
                Reading(
                    _select(panel, [other for other in range(len(panel.nodes)) if other != column]),
                    reading.conflicts.filter(pl.col("node") != node),
                    replace(_select(panel, [column]), nodes=(TOTAL,)),
                    (*reading.notes, f"'{node}' is the sum of the other nodes, so it is not a node itself."),
                )
            )
        if node_key(node) == TOTAL:
            raise DataError(
                f"'{node}' is not the sum of the other nodes, and the name '{TOTAL}' is kept for that sum. "
                f"Rename it if it is a node of its own, or set data.ignore to {node}."
            )
    return reading


def rename_total(reading: Reading) -> Reading:
    """A lone series headed `total` is the one node, whose sum is the total."""
    if node_key(reading.panel.nodes[0]) != TOTAL:
        return reading
    conflicts = reading.conflicts.with_columns(node=pl.lit(LONE_NODE))
    return replace(reading, panel=replace(reading.panel, nodes=(LONE_NODE,)), conflicts=conflicts)


def _is_sum(grid: Array, column: int, tolerance: float) -> bool:
    rows = np.flatnonzero(np.isfinite(grid[:, column]))
    sample = grid[rows[:: max(grid.size // CHUNK, 1)]].astype(float)
    total, others = sample[:, column], np.delete(sample, column, axis=1)
    close = np.abs(np.nansum(others, axis=1) - total) <= tolerance * np.nansum(np.abs(others), axis=1)
    if tolerance < SUM_TOLERANCE:  # Rows at zero, or with few terms, match by chance.
        return bool(len(sample) and (close & ((np.abs(others) > 0).sum(axis=1) >= 3)).mean() >= 0.9)
    telling = close | np.isfinite(others).all(axis=1)
    return not len(sample) or bool(telling.any() and close[telling].mean() >= 0.9)
