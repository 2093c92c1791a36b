"""What a graph may be built from, and the reductions that keep that cheap."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from gtb_platform.panel import Array


@dataclass(frozen=True)
class Evidence:
    """Training data only: a method has no way to reach anything later."""

    names: tuple[str, ...]
    series: Array
    """float32 [time, node], with NaN for gaps."""
    period: int = 1
    """Steps per day, or 1 for daily and slower data."""
    temperature: Array | None = None
    """[time, node]."""
    coordinates: Array | None = None
    """[node, 2]: latitude and longitude in degrees."""
    supplied: pl.DataFrame | None = None
    """The user's edge list or matrix, as text cells under the file's first row."""

    def select(self, nodes: Array) -> Self:
        if len(nodes) == len(self.names):
            return self
        return replace(
            self,
            names=tuple(self.names[node] for node in nodes),
            series=self.series[:, nodes],
            temperature=None if self.temperature is None else self.temperature[:, nodes],
            coordinates=None if self.coordinates is None else self.coordinates[nodes],
        )


def varies(series: Array) -> Array:
    """Per column, whether it holds at least two different values."""
    return np.fmax.reduce(series, initial=-np.inf) > np.fmin.reduce(series, initial=np.inf)


def standardised(series: Array) -> Array:
    """Columns with mean 0 and variance 1, in float64. Gaps stay NaN, and a constant column becomes 0."""
    known = np.isfinite(series)
    count = np.maximum(known.sum(0), 1)
    centred = series - np.sum(series, 0, np.float64, where=known) / count
    spread = np.sqrt(np.sum(centred**2, 0, where=known) / count)
    return np.where(known, centred / np.where(spread > 0, spread, 1), np.nan)


def block_means(series: Array, block: int) -> Array:
    """Means over runs of `block` rows, ending at the last row; NaN where a run holds no value."""
    runs = series[len(series) % block :].reshape(-1, block, series.shape[1])
    known = np.isfinite(runs)
    count = known.sum(1)
    return np.sum(runs, 1, np.float64, where=known) / np.where(count > 0, count, np.nan)


def sampled_rows(series: Array, cells: int = 4_000_000) -> Array:
    """About `cells` values, as whole rows. Drawn at random, as a stride could land on one hour of the day."""
    rows = cells // series.shape[1]
    if len(series) <= rows:
        return series
    return series[np.sort(np.random.default_rng(0).choice(len(series), rows, replace=False))]
