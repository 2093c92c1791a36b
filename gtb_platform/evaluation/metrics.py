"""Scores in float64 over the last axis (or `axis`). A point needs both a forecast and an actual.

A score with no point to rest on is NaN, never zero.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gtb_platform.panel import Array

Axis = int | tuple[int, ...]


def ratio(top: Array, bottom: Array) -> Array:
    """`top / bottom`, NaN where `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _symmetric(error: Array, actual: Array) -> Array:
    size = np.abs(actual) + np.abs(actual + error)
    return 200 * np.abs(error) / np.where(size > 0, size, 1)


@dataclass(frozen=True)
class Metric:
    """`finish` of the mean of `term(forecast - actual, actual)`: sums by origin are enough to resample it."""

    term: Callable[[Array, Array], Array]
    finish: Callable[[Array], Array] = np.asarray

    def sums(self, forecast: Array, actual: Array, axis: Axis = -1) -> tuple[Array, Array]:
        """The sum of the terms and the number of points."""
        error = np.subtract(forecast, actual, dtype=np.float64)
        present = np.isfinite(error)
        with np.errstate(invalid="ignore"):
            return np.sum(self.term(error, actual), axis, where=present), np.count_nonzero(present, axis)

    def __call__(self, forecast: Array, actual: Array, axis: Axis = -1) -> Array:
        return self.finish(ratio(*self.sums(forecast, actual, axis)))


mae = Metric(lambda error, _: np.abs(error))
rmse = Metric(lambda error, _: error**2, np.sqrt)
bias = Metric(lambda error, _: error)
"""Positive when the forecast is too high."""
mape = Metric(lambda error, actual: ratio(100 * np.abs(error), actual))
"""Percent. NaN unless every scored actual is positive: one value near zero would be the whole score."""
smape = Metric(_symmetric)
"""Percent, from 0 to 200. Zero forecast as zero is no error."""

METRICS = {"mae": mae, "rmse": rmse, "bias": bias, "mape": mape, "smape": smape}
_size = Metric(lambda error, actual: np.broadcast_to(np.abs(actual, dtype=np.float64), error.shape))


def nmae(forecast: Array, actual: Array, axis: Axis = -1) -> Array:
    """MAE in percent of the mean absolute actual."""
    return 100 * ratio(mae(forecast, actual, axis), _size(forecast, actual, axis))


def points(forecast: Array, actual: Array, axis: Axis = -1) -> Array:
    return np.sum(np.isfinite(forecast) & np.isfinite(actual), axis)


def scores(forecast: Array, actual: Array, axis: Axis = -1) -> dict[str, Array]:
    """Every point metric, by name."""
    every: dict[str, Callable[[Array, Array, Axis], Array]] = {**METRICS, "nmae": nmae, "points": points}
    return {name: metric(forecast, actual, axis) for name, metric in every.items()}


def pinball(quantiles: Array, actual: Array, levels: Sequence[float], axis: Axis = -1) -> Array:
    """Mean pinball loss [level, ...] of `quantiles` [level, *actual.shape]; `axis` is one of `actual`."""
    return np.stack(
        [
            mae(quantile, actual, axis) / 2 + (0.5 - level) * bias(quantile, actual, axis)
            for quantile, level in zip(quantiles, levels, strict=True)
        ]
    )


def coverage(lower: Array, upper: Array, actual: Array, axis: Axis = -1) -> Array:
    """Share, from 0 to 1, of the actuals inside the band, its ends included."""
    return ratio(np.sum((lower <= actual) & (actual <= upper), axis), points(upper - lower, actual, axis))
