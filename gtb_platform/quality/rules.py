"""Which values are faulty, for each kind of series. Flags follow `Panel.flags`: rows needed to tell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gtb_platform.panel import Array, Panel, sun_height
from gtb_platform.quality.history import History

WEATHER_RANGES = {
    "temperature": (-60, 60),
    "humidity": (0, 100),
    "wind_speed": (0, 75),
    "wind_direction": (0, 360),
    "wind_gust": (0, 115),
    "pressure": (870, 1090),
    "cloud_cover": (0, 1),
}
ANY_UNIT_RANGES = {
    "temperature": (-90, 340),
    "humidity": (0, 101),
    "wind_speed": (0, 420),
    "wind_direction": (0, 360),
    "wind_gust": (0, 420),
    "pressure": (0, 110_000),
    "cloud_cover": (0, 101),
}
"""For a user's table, which may be in Fahrenheit or kelvin, km/h, Pa or percent."""
RESTLESS_WEATHER = ("temperature", "pressure")
"""The others really do stay put: fog, calm, a clear sky."""

HIGH_SUN, NIGHT = 0.6, -0.2
"""Sines of the sun's elevation: 37 degrees up, 12 degrees down."""


@dataclass(frozen=True)
class Series:
    """Some nodes of one variable: the unit of work, small enough to keep memory flat."""

    panel: Panel
    variable: str
    columns: slice

    @cached_property
    def values(self) -> Array:
        return np.ascontiguousarray(self.panel.values[self.variable][:, self.columns])

    @cached_property
    def past(self) -> History:
        return History(np.where(np.isinf(self.values), np.nan, self.values), self.panel.step)

    def rows(self, hours: float, at_least: int) -> int:
        rows = int(np.timedelta64(int(hours * 3600), "s") // self.panel.step)
        return min(max(rows, at_least), np.iinfo(np.int16).max)


def stuck(values: Array, rows: int, suspect: Array | bool = True, patience: float = np.inf) -> Array:
    """Flags the repeats in runs of at least `rows` equal values that were `suspect` when they began.

    Past `patience` rows, a run is taken to be the truth.
    """
    flags = np.zeros(values.shape, np.int16)
    same = np.diff(values, axis=0, prepend=np.float32("nan")) == 0
    began = _latest(~same)
    row, column = np.nonzero(np.arange(len(values), dtype=np.int32)[:, None] - began >= rows - 1)
    kept = np.broadcast_to(suspect, values.shape)[began[row, column], column]
    kept &= row - began[row, column] < patience
    row, column = row[kept], column[kept]
    flags[row, column] = 1
    telling = row - began[row, column] == rows - 1
    back = np.arange(1, rows - 1)
    flags[row[telling, None] - back, column[telling, None]] = back + 1
    return flags


def spikes(values: Array, limit: Array) -> Array:
    """Flags values that lie further than `limit` from both neighbours, on the same side."""
    flags = np.zeros(values.shape, np.int16)
    rise, fall, bar = values[1:-1] - values[:-2], values[1:-1] - values[2:], limit[1:-1]
    flags[1:-1] = 2 * ((bar > 0) & ((np.minimum(rise, fall) > bar) | (np.maximum(rise, fall) < -bar)))
    return flags


def _latest(mask: Array) -> Array:
    """The last row so far at which `mask` held, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask), dtype=np.int32)[:, None], -1), axis=0)


def breaks(values: Array, limit: Array, past: History) -> Array:
    """Flags from a jump past `limit` that leaves the usual range, until the series is back or jumps back."""
    change = np.diff(values, axis=0, prepend=np.float32("nan"))
    faulty = np.zeros(values.shape, bool)
    for sign, edge in ((1, past.high), (-1, past.low)):
        beyond = sign * (values / np.where(edge > 0, edge, np.nan) - 1)
        back = sign * change < -limit / 2
        rebound = np.pad(back, ((1, 0), (0, 0)))[:-1]
        start = (limit > 0) & (sign * change > limit) & (beyond > 0.1) & ~rebound
        faulty |= _latest(start) > _latest(back | ~(beyond > -0.1))
    return faulty.astype(np.int16)


def earliest(first: Array, second: Array) -> Array:
    """Both sets of flags in one: a value that both find counts from when the first of them can tell."""
    return np.where((first > 0) & (second > 0), np.minimum(first, second), first + second)


@dataclass(frozen=True)
class Rules:
    """`out_of_range` gives a mask, known at once. The others give flags, from the values that it leaves."""

    out_of_range: Callable[[Series], Array]
    stuck: Callable[[Series, Array], Array] | None
    spikes: Callable[[Series, Array], Array] | None


def _demand_range(series: Series) -> Array:
    values, past = series.values, series.past
    return (values <= 0) | (values > 3 * past.high) | (values < past.low / 4)


def _demand_stuck(series: Series, values: Array) -> Array:
    return stuck(values, series.rows(3, 6))


def _demand_spikes(series: Series, values: Array) -> Array:
    limit = 2.5 * series.past.move
    return earliest(spikes(values, limit), breaks(values, limit, series.past))


def _output_range(series: Series) -> Array:
    """Idle plants draw a little power, so small negative values are real."""
    values, high = series.values, series.past.high
    return (high > 0) & ((values > 10 * high) | (values < -high / 2))


def _solar_range(series: Series) -> Array:
    values, high, panel = series.values, series.past.high, series.panel
    faulty = _output_range(series)
    if panel.coordinates is None or panel.step > np.timedelta64(1, "h"):
        return faulty
    sun = sun_height(panel.times, panel.coordinates[series.columns])
    dark = (sun > HIGH_SUN) & (values <= 0) & (high != 0)
    return faulty | dark | ((sun < NIGHT) & (high > 0) & (values > high / 2))


def _output_stuck(series: Series, values: Array) -> Array:
    """Storms hold a small fleet at full output for hours, and calm holds it near zero for days."""
    past = series.past
    moving = (values > past.high / 10) | (past.repeats < 0.25)
    return earliest(
        stuck(values, series.rows(23, 6), moving), stuck(values, series.rows(96, 6), past.high > 0)
    )


def _output_spikes(series: Series, values: Array) -> Array:
    return spikes(values, series.past.high)


def _lively(series: Series) -> Array:
    """Whether a meter has changed at nearly every step. Nothing can be told of one that has not."""
    return series.past.repeats < 0.1


def _steady(series: Series) -> Array:
    """Whether a meter has behaved like the load of many users: read within the day, never near zero."""
    within_day = series.panel.step < np.timedelta64(1, "D")
    return within_day & _lively(series) & (series.past.low > series.past.high / 5)


def _meter_range(series: Series) -> Array:
    return _steady(series) & (np.abs(series.values) > 10 * series.past.high)


def _meter_stuck(series: Series, values: Array) -> Array:
    """A meter that stays put for over a week has more likely changed use than failed."""
    suspect = np.where(values == 0, _steady(series), _lively(series))
    return stuck(values, series.rows(23, 12), suspect, patience=series.rows(168, 24))


def _meter_spikes(series: Series, values: Array) -> Array:
    absurd = np.where(_lively(series), 100 * series.past.high, np.nan)
    return spikes(values, np.where(_steady(series), 5 * series.past.move, absurd))


def _weather_range(ranges: Mapping[str, tuple[float, float]], series: Series) -> Array:
    low, high = ranges.get(series.variable, (-np.inf, np.inf))
    return (series.values < low) | (series.values > high)


def _weather_stuck(series: Series, values: Array) -> Array:
    """Weather is masked without hindsight: a stuck sensor counts from the row that gives it away."""
    flags = stuck(values, series.rows(36, 12), series.variable in RESTLESS_WEATHER)
    return (flags == 1).astype(np.int16)


RULES = {
    "benchmark": Rules(lambda series: np.isinf(series.values), None, None),
    "demand": Rules(_demand_range, _demand_stuck, _demand_spikes),
    "meter": Rules(_meter_range, _meter_stuck, _meter_spikes),
    "wind": Rules(_output_range, _output_stuck, _output_spikes),
    "solar": Rules(_solar_range, _output_stuck, _output_spikes),
    "weather": Rules(partial(_weather_range, WEATHER_RANGES), _weather_stuck, None),
    "covariate": Rules(partial(_weather_range, ANY_UNIT_RANGES), _weather_stuck, None),
}


def find_faults(series: Series, kind: str) -> dict[str, Array]:
    """Flags [time, node] by the name of the check."""
    rules = RULES[kind]
    impossible = rules.out_of_range(series) | np.isinf(series.values)
    values = np.where(impossible, np.nan, series.values)
    faults = {"ranges": impossible.astype(np.int16)}
    if rules.stuck:
        faults["stuck_values"] = rules.stuck(series, values)
    if rules.spikes:
        faults["spikes"] = rules.spikes(series, values)
    return faults
