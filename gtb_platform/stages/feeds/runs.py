"""Weather forecasts as issued, laid on the stations' grid and corrected towards the stations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.clock import DAY, HOUR, ZERO
from gtb_platform.errors import DataError
from gtb_platform.panel import MAX_CELLS, Array, Panel
from gtb_platform.store import read_json, write_json
from gtb_platform.view import Runs

_BEHIND = 2 * DAY
"""Of a run, before its issue: it bridges observations that are late."""
_LONGEST_BRIDGE = 6 * HOUR
_LEAST_DAYS = 3
"""A correction from fewer days than this is applied in proportion."""
_RANGES = {"humidity": (0, 100), "cloud_cover": (0, 1), "wind_speed": (0, np.inf), "wind_gust": (0, np.inf)}
_GREATEST_BIAS = {"temperature": 5}
"""That a forecast may have where the observations vary less, as in the tropics."""
_COMPONENTS = {"wind_east": np.sin, "wind_north": np.cos}


def forecast_variables(ahead: Sequence[str], panel: Panel) -> list[str]:
    """The panel's variables that are known ahead, with wind direction as its components."""
    turned = "wind_direction" in ahead and "wind_direction" not in panel.values
    return [name for name in panel.values if name in ahead or (turned and name in _COMPONENTS)]


def lay_out(rows: pl.DataFrame | None, panel: Panel, variables: Sequence[str], reach: np.timedelta64) -> Runs:
    """From `variable, node, issued, time, value`. A null node stands for every station.

    The shape of a run depends on the settings alone, so that earlier runs stay the same as more arrive.
    """
    length = int(-(-(_BEHIND + reach) // panel.step)) + 1
    if rows is not None:
        rows = rows.with_columns(pl.col("issued", "time").dt.epoch("s")).sort("issued", maintain_order=True)
    seconds = np.array([], int) if rows is None else rows["issued"].unique().sort().to_numpy()
    issued = seconds.astype("datetime64[s]")
    shape = (len(issued), length, len(panel.nodes))
    if np.prod(shape, dtype=float) * len(variables) > MAX_CELLS:
        raise DataError(
            f"{len(issued):,} weather forecasts at {len(panel.nodes):,} places are past the limit of "
            f"{MAX_CELLS:,} values. Keep one forecast a day, or fewer places."
        )
    first = (issued - _BEHIND - panel.start) // panel.step
    values = {name: np.full(shape, np.nan, np.float32) for name in variables}
    if rows is not None:
        station = pl.col("node").replace_strict(
            panel.nodes, range(shape[2]), default=-1, return_dtype=pl.Int32
        )
        rows = rows.with_columns(station=station, shared=pl.col("node").is_null())
        rows = rows.filter(pl.col("shared") | (pl.col("station") >= 0))
        for (moment,), own in rows.group_by("issued"):
            run = int(np.searchsorted(seconds, moment))
            stamps, fields = _fields(own, shape[2])
            wanted = panel.start + (first[run] + np.arange(length)) * panel.step
            for name in fields.keys() & values.keys():
                values[name][run] = _resample(stamps, fields[name], wanted, panel.step)
    return Runs(issued, first, values)


def _fields(rows: pl.DataFrame, stations: int) -> tuple[Array, dict[str, Array]]:
    """One run's stamps, and each variable's [stamp, station]."""
    seconds, row = np.unique(rows["time"].to_numpy(), return_inverse=True)
    column, shared, value = (rows[name].to_numpy() for name in ("station", "shared", "value"))
    fields = {}
    for name in rows["variable"].unique():
        own = (rows["variable"] == name).to_numpy()
        field = fields[name] = np.full((len(seconds), stations), np.nan, np.float32)
        field[row[own & shared]] = value[own & shared, None]
        field[row[own & ~shared], column[own & ~shared]] = value[own & ~shared]
    if "wind_direction" in fields and "wind_speed" in fields:
        angle = np.radians(fields["wind_direction"])
        fields |= {name: -fields["wind_speed"] * wave(angle) for name, wave in _COMPONENTS.items()}
    return seconds.astype("datetime64[s]"), fields


def _resample(stamps: Array, field: Array, wanted: Array, step: np.timedelta64) -> Array:
    """Linear between stamps that are close, never past the ends. A step of a day or more is a mean."""
    kept = np.isfinite(field).any(axis=1)
    stamps, field = stamps[kept], field[kept]
    if not len(stamps):
        return np.full((len(wanted), field.shape[1]), np.nan)
    own = np.diff(stamps).min() if len(stamps) > 1 else step
    if step >= DAY and own < step:
        starts = np.searchsorted(stamps, wanted)
        count = int(step // own)
        whole = np.searchsorted(stamps, wanted + step) - starts == count
        means = field.take(starts[:, None] + np.arange(count), axis=0, mode="clip").mean(axis=1)
        return np.where(whole[:, None], means, np.nan)
    left = np.maximum(np.searchsorted(stamps, wanted, "right") - 1, 0)
    right = np.minimum(np.searchsorted(stamps, wanted), len(stamps) - 1)
    width = stamps[right] - stamps[left]
    part = (wanted - stamps[left]) / np.maximum(width, np.timedelta64(1, "s"))
    inside = (wanted >= stamps[0]) & (wanted <= stamps[-1]) & (width <= _LONGEST_BRIDGE)
    return np.where(inside[:, None], field[left] + part[:, None] * (field[right] - field[left]), np.nan)


def correct(runs: Runs, panel: Panel, delay: np.timedelta64, window: np.timedelta64, bounded: bool) -> Runs:
    """Each run plus the mean error of earlier ones, by station and time of day, as known at its issue.

    An observation is compared with the last forecast that was made of it. `bounded` says that the units
    are those of the SYNOP reader, whose ranges then hold.
    """
    period = max(int(DAY // panel.step), 1)
    days = max(int(window // (panel.step * period)), 1)
    ahead, known = panel.rows_before(runs.issued), panel.rows_before(runs.issued - delay)
    corrected = {}
    for name, raw in runs.values.items():
        values, said = raw.copy(), np.full(panel.values[name].shape, np.nan, np.float32)
        for run, first in enumerate(runs.first if window > ZERO else ()):
            rows = first + np.arange(raw.shape[1])
            inside = (rows >= 0) & (rows < len(panel))
            new, old = raw[run, inside], said[rows[inside]]
            later = (rows[inside] >= ahead[run])[:, None] & np.isfinite(new)
            said[rows[inside]] = np.where(later | np.isnan(old), new, old)
            past = np.arange(known[run] - days * period, known[run])
            errors = panel.values[name].take(past, axis=0, mode="clip") - said.take(past, axis=0, mode="clip")
            errors[past < 0] = np.nan
            errors = errors.reshape(days, period, -1)
            bias = np.nansum(errors, axis=0) / np.maximum(
                np.isfinite(errors).sum(axis=0), min(_LEAST_DAYS, days)
            )
            values[run] += bias[(rows - past[0]) % period]
        corrected[name] = np.clip(values, *_RANGES[name]) if bounded and name in _RANGES else values
    return Runs(runs.issued, runs.first, corrected)


def require_same_units(runs: Runs, panel: Panel, advice: str) -> None:
    """Adding a correction cannot mend a forecast in °C for observations in °F."""
    for name, values in runs.values.items():
        rows = runs.first[:, None] + np.arange(values.shape[1])
        inside = (rows >= 0) & (rows < len(panel))
        said, seen = values[inside], panel.values[name][rows[inside]]
        both = np.isfinite(said + seen)
        if both.any(axis=1).sum() < 2 * max(int(DAY // panel.step), 7):
            continue
        forecast, observed = said[both].mean(), seen[both].mean()
        spread = np.nanstd(panel.values[name])
        if spread > 0 and abs(forecast - observed) > max(spread, _GREATEST_BIAS.get(name, 0)):
            raise DataError(
                f"Forecasts of {name} average {forecast:.3g} where its observations average {observed:.3g}, "
                f"so their units differ. {advice}"
            )


def save_runs(runs: Runs, folder: Path) -> None:
    write_json(folder / "variables.json", list(runs.values))
    for name, array in [("issued", runs.issued), ("first", runs.first), *enumerate(runs.values.values())]:
        np.save(folder / f"{name}.npy", array)


def load_runs(folder: Path) -> Runs:
    def load(name: str | int) -> Array:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    variables = read_json(folder / "variables.json")
    return Runs(load("issued"), load("first"), {name: load(index) for index, name in enumerate(variables)})
