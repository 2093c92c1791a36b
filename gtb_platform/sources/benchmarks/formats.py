"""One reader for each published form of a benchmark. Files without dates get those of their documentation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.clock import DAY, HOUR
from gtb_platform.panel import Array, Panel, Reading, utc_series
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.numbers import parse_numbers
from gtb_platform.sources.tables.series import read_series
from gtb_platform.study.data import DataSettings

WEEK = 7 * DAY
_CHICKENPOX, _PEDALME = np.datetime64("2005-01-03", "s"), np.datetime64("2020-05-25", "s")
_DIFFERENCED = (
    "The loader's matrix holds weekly differences, scaled with all its rows, the test period's too."
)


@dataclass(frozen=True)
class Content:
    start: np.datetime64
    step: np.timedelta64
    nodes: tuple[str, ...]
    values: Array
    """[time, node]"""
    edges: pl.DataFrame
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.values.shape[1] != len(self.nodes) or not self.values.size:
            raise ValueError(f"values of shape {self.values.shape} for {len(self.nodes)} nodes")

    def reading(self, variable: str) -> Reading:
        panel = Panel(self.start, self.step, self.nodes, {variable: self.values.astype(np.float32)})
        schema = {"variable": pl.String, "node": pl.String, "time": utc_series(panel.times[:0]).dtype}
        return Reading(panel, pl.DataFrame(schema=schema), notes=self.notes)  # type: ignore[arg-type]


def chickenpox(path: Path) -> Content:
    """A difference is dated by the later of its two weeks."""
    given = json.loads(path.read_bytes())
    nodes = tuple(sorted(given["node_ids"], key=given["node_ids"].get))
    edges = _edges(nodes, given["edges"], np.ones(len(given["edges"])))
    return Content(_CHICKENPOX + WEEK, WEEK, nodes, np.array(given["FX"], float), edges, (_DIFFERENCED,))


def chickenpox_counts(counts: Path, borders: Path) -> Content:
    panel = read_series(DataSettings(path=(counts,), date_order="dmy")).panel
    edges = read_table(borders).frame.select(source=pl.nth(0), target=pl.nth(1), weight=pl.lit(1.0))
    return Content(panel.start, panel.step, panel.nodes, next(iter(panel.values.values())), edges)


def pedalme(path: Path) -> Content:
    given = json.loads(path.read_bytes())
    values = np.array(given["X"], float)
    nodes = _numbered(values)
    edges = _edges(nodes, given["edges"], given["weights"])
    return Content(_PEDALME + WEEK, WEEK, nodes, values, edges, (_DIFFERENCED,))


def pedalme_counts(demand: Path, proximity: Path) -> Content:
    """Weeks follow the file's own count, as in the loader, though the file has no week 53 of 2020."""
    time, place, count = _columns(demand, "time", "location", "demand").T
    values = np.full((int(time.max()) + 1, int(place.max()) + 1), np.nan)
    values[time.astype(int), place.astype(int)] = count
    links, nodes = _columns(proximity, "from", "to", "weight"), _numbered(values)
    return Content(_PEDALME, WEEK, nodes, values, _edges(nodes, links[:, :2], links[:, 2]))


def wikimaths(path: Path) -> Content:
    given = json.loads(path.read_bytes())
    visits = np.array([given[str(day)]["y"] for day in range(given["time_periods"])], float)
    spread, nodes = visits.std(axis=0), _numbered(visits)
    values = (visits - visits.mean(axis=0)) / np.where(spread > 0, spread, 1)
    note = "As in the loader, each page is standardised with all its days, the test period's too."
    edges = _edges(nodes, given["edges"], given["weights"])
    return Content(np.datetime64("2019-03-16", "s"), DAY, nodes, values, edges, (note,))


def traffic_arrays(start: str, speeds: Path, adjacency: Path) -> Content:
    """[time, sensor, (speed, time of day)], and the [source, target] matrix."""
    values = np.load(speeds, mmap_mode="r")[:, :, 0]
    return _traffic(start, _numbered(values), values, np.load(adjacency))


def traffic_tables(start: str, speeds: Path, adjacency: Path) -> Content:
    """A column for each sensor, and a matrix with the sensors' names along both sides."""
    table, matrix = pl.read_csv(speeds, infer_schema=False), pl.read_csv(adjacency, infer_schema=False)
    rows = [matrix.to_series(0).to_list().index(name) for name in table.columns]
    weights = matrix.select(table.columns).cast(pl.Float64).to_numpy()[rows]
    return _traffic(start, tuple(table.columns), table.cast(pl.Float64).to_numpy(), weights)


def _traffic(start: str, nodes: tuple[str, ...], speeds: Array, matrix: Array) -> Content:
    links = np.argwhere(matrix)
    note = "A speed of zero is a missing value. Stamps are the sensors' local time."
    edges = _edges(nodes, links, matrix[tuple(links.T)])
    return Content(
        np.datetime64(start, "s"), HOUR // 12, nodes, np.where(speeds == 0, np.nan, speeds), edges, (note,)
    )


def _numbered(values: Array) -> tuple[str, ...]:
    return tuple(map(str, range(values.shape[1])))


def _columns(path: Path, *names: str) -> Array:
    table = read_table(path)
    spelt = {name.lower(): name for name in table.frame.columns}
    return parse_numbers(table, [spelt[name] for name in names], dtype=np.float64)


def _edges(nodes: Sequence[str], pairs: Array, weights: Array) -> pl.DataFrame:
    source, target = np.array(nodes)[np.array(pairs, int).T]
    return pl.DataFrame({"source": source, "target": target, "weight": np.array(weights, float)})
