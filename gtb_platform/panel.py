"""Values by time, node and variable on a regular UTC grid. Missing is NaN, never zero."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gtb_platform.errors import DataError

type Array = NDArray[Any]

TOTAL = "total"
"""Name of the node that sums all the others."""

MAX_CELLS = 500_000_000
"""Most steps x nodes in one panel: 5,000 nodes over five years of half-hours fit."""

EARTH_RADIUS_KM = 6371.0


@dataclass(frozen=True)
class Panel:
    """`values[variable]` is float32 [time, node]; row `t` is stamped `start + t * step`, in UTC.

    `flags[variable]` is int16 [time, node]: 0 for a sound value, and `k > 0` for a faulty one whose fault
    can be told from the rows before `t + k`. A lone spike has 2, as it shows only once the next value is
    in. Masking by what was known keeps cleaning from leaking the future.
    """

    start: np.datetime64
    step: np.timedelta64
    nodes: tuple[str, ...]
    values: Mapping[str, Array]
    flags: Mapping[str, Array] = field(default_factory=dict)
    coordinates: Array | None = None
    """[node, 2]: latitude and longitude in degrees."""

    def __len__(self) -> int:
        return len(next(iter(self.values.values()), ()))

    @property
    def times(self) -> Array:
        return (self.start + np.arange(len(self)) * self.step).astype("datetime64[s]")

    def rows_before(self, moments: Array | np.datetime64) -> Array:
        """How many rows are stamped strictly before each moment."""
        return np.clip(first_row(moments, self.start, self.step), 0, len(self))

    def sound(self, variable: str) -> Array:
        """Values with every fault blanked, in hindsight: for scores, not for models."""
        values = self.values[variable]
        return np.where(self.flags[variable] > 0, np.nan, values) if variable in self.flags else values

    def select(self, variables: Sequence[str]) -> Self:
        return replace(
            self,
            values={name: self.values[name] for name in variables},
            flags={name: self.flags[name] for name in variables if name in self.flags},
        )

    def since(self, moment: np.datetime64) -> Self:
        rows = int(self.rows_before(moment))
        return replace(
            self,
            start=self.start + rows * self.step,
            values={name: values[rows:] for name, values in self.values.items()},
            flags={name: flags[rows:] for name, flags in self.flags.items()},
        )

    def before(self, moment: np.datetime64) -> Self:
        """The panel as it stood at `moment`: later rows, and faults that only they reveal, are gone."""
        rows = int(self.rows_before(moment))
        left = (rows - np.arange(rows))[:, None]
        return replace(
            self,
            values={name: values[:rows] for name, values in self.values.items()},
            flags={name: flags[:rows] * (flags[:rows] <= left) for name, flags in self.flags.items()},
        )

    def to_frame(self) -> pl.DataFrame:
        """`variable, node, time, value` for every sound value."""
        times, nodes = utc_series(self.times), pl.Series(self.nodes, dtype=pl.String)
        parts = []
        for variable in self.values:
            values = self.sound(variable).T
            column, row = np.nonzero(np.isfinite(values))
            part = pl.DataFrame({"node": nodes[column], "time": times[row], "value": values[column, row]})
            parts.append(part.select(pl.lit(variable).alias("variable"), pl.all()))
        return pl.concat(parts)


@dataclass(frozen=True)
class Reading:
    """What a source found in its files, before any quality check."""

    panel: Panel
    conflicts: pl.DataFrame
    """`variable, node, time` given twice with different values. The panel leaves them missing."""
    published: Panel | None = None
    """The publisher's own figures for the node `total`: its totals, and its forecasts."""
    notes: tuple[str, ...] = ()
    """What the reader decided or left out, in sentences for the user."""
    empty_files: tuple[str, ...] = ()
    """Files with the right header and no value. They fail the schema check."""
    empty_nodes: tuple[str, ...] = ()
    """Named in a table, and left out for want of any value."""

    def with_variables(self, variables: Sequence[str]) -> Self:
        """Exactly these variables, in this order; one that the files lack is all NaN."""
        found, shape = self.panel.values, (len(self.panel), len(self.panel.nodes))
        values = {name: found.get(name, np.full(shape, np.nan, np.float32)) for name in variables}
        return replace(self, panel=replace(self.panel, values=values))

    @classmethod
    def from_frame(
        cls,
        frame: pl.DataFrame,
        step: np.timedelta64,
        nodes: Sequence[str] | None = None,
        coordinates: Array | None = None,
    ) -> Self:
        """Lay `variable, node, time (UTC), value` rows, in any order, on a grid of `step`."""
        kept = pl.col("value").is_finite()
        if nodes is not None:
            present = frame["node"].unique()
            kept &= pl.col("node").is_in(present.filter(present.cast(pl.String).is_in(list(nodes))).implode())
        frame = frame.filter(kept)
        if frame.is_empty():
            raise DataError("The data holds no values.")
        names = tuple(nodes or frame["node"].unique().cast(pl.String).sort())
        ends = frame.select(first=pl.min("time"), last=pl.max("time"))
        first, last = ends.select(pl.all().dt.epoch("s")).row(0)
        start, seconds = np.datetime64(first, "s"), int(step / np.timedelta64(1, "s"))
        length = (last - first) // seconds + 1
        if length * len(names) > MAX_CELLS:
            raise DataError(
                f"{length:,} steps from {start} x {len(names):,} nodes is past the limit of {MAX_CELLS:,} "
                "values. Look for a mistyped date."
            )
        values, clashes = {}, []
        for variable in frame["variable"].unique().cast(pl.String).sort():
            own = frame.filter(pl.col("variable") == variable)
            stamps = own["time"].dt.epoch("s").to_numpy()
            rows, off_grid = np.divmod(stamps - first, seconds)
            if off_grid.any():
                stamp = np.datetime64(int(stamps[off_grid.argmax()]), "s")
                raise DataError(f"{stamp} UTC is not on the grid of {seconds} s that starts at {start} UTC.")
            cells = rows * len(names) + own["node"].cast(pl.Enum(names)).to_physical().to_numpy()
            numbers = own["value"].cast(pl.Float32).to_numpy()
            grid = np.full(length * len(names), np.nan, np.float32)
            grid[cells] = numbers
            clash = np.flatnonzero(grid[cells] != numbers)
            grid[cells[clash]] = np.nan
            values[variable] = grid.reshape(length, len(names))
            clashes.append(own[clash].select(pl.col("variable", "node").cast(pl.String), "time"))
        conflicts = pl.concat(clashes)
        panel = Panel(start, np.timedelta64(seconds, "s"), names, values, coordinates=coordinates)
        return cls(panel, conflicts.unique().sort(pl.all()))


def first_row(moments: Any, start: np.datetime64, step: np.timedelta64) -> Array:
    """On the grid from `start`, the first row stamped at or after each moment."""
    return -((start - moments) // step)


def utc_series(times: Array) -> pl.Series:
    return pl.Series(times.astype("datetime64[us]")).dt.replace_time_zone("UTC")


def distances_km(first: Array, second: Array) -> Array:
    """Great-circle distances [len(first), len(second)] between rows of latitude and longitude."""
    a, b = np.radians(first)[:, None], np.radians(second)[None]
    half = np.sin((a - b) / 2) ** 2
    chord = half[..., 0] + np.cos(a[..., 0]) * np.cos(b[..., 0]) * half[..., 1]
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(chord, 1)))


def sun_height(times: Array, coordinates: Array) -> Array:
    """Sine of the sun's elevation, [*times.shape, place], good to about a degree; negative at night."""
    # The histories of neighbouring origins hold mostly the same moments.
    moments, index = np.unique(times, return_inverse=True)
    days = ((moments - np.datetime64("2000-01-01T12:00")) / np.timedelta64(1, "D"))[:, None]
    anomaly, mean_longitude = np.radians(357.529 + 0.98560028 * days), np.radians(280.459 + 0.98564736 * days)
    ecliptic = mean_longitude + np.radians(1.915) * np.sin(anomaly)
    tilt = np.radians(23.439)
    declination = np.arcsin(np.sin(tilt) * np.sin(ecliptic))
    ascension = np.arctan2(np.cos(tilt) * np.sin(ecliptic), np.cos(ecliptic))
    latitude, longitude = np.radians(coordinates).T
    hour_angle = mean_longitude + 2 * np.pi * (days % 1) + longitude - ascension
    height = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(
        hour_angle
    )
    return height.astype(np.float32)[index.reshape(times.shape)]
