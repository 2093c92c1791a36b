"""Quantiles around a point forecast, by adaptive conformal calibration (Gibbs and Candes, 2021).

An error is divided by the size expected of it at its origin. Quantiles are read from the pool of past scaled
errors, at levels that move until each quantile is passed as often as it should be.
"""

from collections.abc import Sequence

import numpy as np

from gtb_platform.combination.feedback import arrivals, divide, retention
from gtb_platform.panel import Array

LEVELS = (0.05, 0.1, 0.5, 0.9, 0.95)
MIN_ORIGINS = 3
"""Known outcomes that a series needs before it gets quantiles."""
PROFILE_KEEP, VOLATILITY_KEEP, POOL_KEEP = retention(30), retention(3), retention(180)
RATE = 0.02
"""Step of the level correction. Over n origins, coverage is off by about its net move / (RATE * n)."""
REACH = 2.0
"""How far a level may move, in logits: 5% stays within 0.7-28%. Past that it would read a lone outlier."""
EDGES = np.sinh(np.linspace(-4.6, 4.6, 202))
"""Bins of the pool, in expected errors: 0.05 wide at the centre, out to 50."""


def quantiles(
    forecast: Array,
    actual: Array,
    known: Array,
    levels: Sequence[float] = LEVELS,
    nonnegative: bool = False,
) -> Array:
    """Quantiles [level, origin, step, series] at increasing `levels`. They never cross."""
    if not (np.diff([0, *levels, 1]) > 0).all():
        raise ValueError("Quantile levels must increase, strictly between 0 and 1.")
    origins, steps, series = forecast.shape
    size, pool = _Size(steps, series), _Pool(np.asarray(levels), series)
    result = np.empty((len(levels), *forecast.shape), np.result_type(forecast, np.float32))
    waiting: dict[int, tuple[Array, Array]] = {}
    for origin, arrived in enumerate(arrivals(known, origins)):
        for past in arrived:
            profile, scale = waiting.pop(past)
            error = np.subtract(actual[past], forecast[past], dtype=np.float64)
            zero = forecast[past] == 0
            size.learn(np.abs(error), zero, profile)
            # Nights of zero forecast as zero would fill the pool, and leave the days uncovered.
            scaled = np.where(zero & (error == 0), np.nan, divide(error, scale, np.nan))
            pool.learn(scaled, result[:, past], actual[past])
        profile = size.profile(forecast[origin] == 0)
        scale = profile * size.volatility()
        band = forecast[origin] + pool.quantiles()[:, None] * scale
        result[:, origin] = np.maximum(band, 0) if nonnegative else band
        waiting[origin] = profile, scale
    return result


class _FadingMean:
    """Weighted sums that fade at each origin. NaN adds nothing."""

    def __init__(self, shape: tuple[int, ...], keep: float) -> None:
        self.total, self.weight, self.keep = np.zeros(shape), np.zeros(shape), keep

    def add(self, values: Array) -> None:
        present = np.isfinite(values)
        self.total = self.keep * self.total + np.where(present, values, 0)
        self.weight = self.keep * self.weight + present

    def mean(self) -> Array:
        return divide(self.total, self.weight, np.nan)


class _Size:
    """The expected absolute error: a slow profile by step, times a fast volatility by series."""

    def __init__(self, steps: int, series: int) -> None:
        # Forecasts of exactly zero have a profile of their own, as night moves with the seasons.
        self.errors = _FadingMean((2, steps, series), PROFILE_KEEP)
        self.recent = np.ones(series)
        self.origins = np.zeros(series, int)

    def learn(self, error: Array, zero: Array, profile: Array) -> None:
        self.errors.add(np.where([~zero, zero], error, np.nan))
        self.origins += np.isfinite(error).any(axis=0)
        usable = np.isfinite(error + profile)
        surprise = divide(error.sum(axis=0, where=usable), profile.sum(axis=0, where=usable), self.recent)
        self.recent += (1 - VOLATILITY_KEEP) * (np.minimum(surprise, 10) - self.recent)

    def profile(self, zero: Array) -> Array:
        """[step, series]. A step seldom seen, such as the 50th half-hour, leans on the series' mean."""
        total, weight = self.errors.total, self.errors.weight
        overall = divide(total.sum(axis=(0, 1)), weight.sum(axis=(0, 1)))
        by_kind = divide(total.sum(axis=1), weight.sum(axis=1), overall)
        by_step = (total + by_kind[:, None]) / (weight + 1)
        return np.where(self.origins >= MIN_ORIGINS, np.where(zero, by_step[1], by_step[0]), np.nan)

    def volatility(self) -> Array:
        return 0.3 + 0.7 * self.recent


class _Pool:
    """A fading histogram of scaled errors by series, so an origin costs the same however long the past."""

    def __init__(self, levels: Array, series: int) -> None:
        self.levels = levels[:, None]
        self.nominal = np.log(self.levels / (1 - self.levels))
        self.logits = np.repeat(self.nominal, series, axis=1)
        # A few origins' worth of Laplace errors stand in until real ones outweigh them.
        laplace = np.diff(np.sign(EDGES) * -np.expm1(-np.abs(EDGES))) / 2
        self.mass = np.tile(5 * laplace, (series, 1))

    def learn(self, scaled: Array, issued: Array, actual: Array) -> None:
        """Take in one origin: errors and actuals [step, series], and the quantiles that it was given."""
        usable = np.isfinite(scaled)
        count = usable.sum(axis=0)
        series, bins = self.mass.shape
        column = np.nonzero(usable)[1]
        cells = column * bins + np.searchsorted(EDGES[1:-1], scaled[usable])
        self.mass *= np.where(count > 0, POOL_KEEP, 1)[:, None]
        self.mass += np.bincount(cells, 1 / count[column], series * bins).reshape(series, bins)
        # An actual on the edge of a band is inside it.
        under = np.where(self.levels[..., None] < 0.5, actual < issued, actual <= issued)
        miss = self.levels - divide((under & usable).sum(axis=1), count, self.levels)
        moved = self.logits + RATE * miss / (self.levels * (1 - self.levels))
        self.logits = np.clip(moved, self.nominal - REACH, self.nominal + REACH)

    def quantiles(self) -> Array:
        """[level, series], in expected errors."""
        cumulative = self.mass.cumsum(axis=1)
        wanted = cumulative[:, -1] / (1 + np.exp(-self.logits))
        bins = (cumulative < wanted[..., None]).sum(axis=2)
        cells = np.arange(len(self.mass)), bins
        beyond = divide(cumulative[cells] - wanted, self.mass[cells])
        return np.sort(EDGES[bins + 1] - beyond * (EDGES[bins + 1] - EDGES[bins]), axis=0)
