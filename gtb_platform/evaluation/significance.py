"""Is one forecast really better than another? Diebold-Mariano, Holm and the Model Confidence Set.

Forecasts are [model, origin, step] and actuals [origin, step], for one series. Losses are summed by origin,
which takes care of any dependence within one. A p-value of NaN means no claim.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import ndtri, stdtr

from gtb_platform.evaluation.bootstrap import (
    MIN_ORIGINS,
    RESAMPLES,
    degrees_of_freedom,
    origin_sums,
    resampled_means,
)
from gtb_platform.evaluation.metrics import mae, mape, ratio, rmse
from gtb_platform.panel import Array
from gtb_platform.study.combination import Loss

LOSSES = {"square": rmse, "absolute": mae, "percentage": mape}
_POWER = 0.25
_FREEDOM_KEPT = 0.72
"""Heavy tails make a variance noisier still. Set by simulation, so that the confidence set holds its level."""


@dataclass(frozen=True)
class Comparisons:
    """Arrays [model, model]. The statistic is negative where the row's model has the lower loss."""

    statistic: Array
    p_value: Array

    @property
    def p_holm(self) -> Array:
        """Adjusted for testing every pair."""
        pairs = np.triu_indices(len(self.p_value), 1)
        adjusted = np.full(self.p_value.shape, np.nan)
        adjusted[pairs] = adjusted[pairs[::-1]] = holm(self.p_value[pairs])
        return adjusted


def diebold_mariano(
    forecasts: Array,
    actual: Array,
    loss: Loss = "square",
    lags: int | None = None,
    kernel: Literal["bartlett", "flat"] = "bartlett",
    alternative: Literal["two_sided", "less", "greater"] = "two_sided",
) -> Comparisons:
    """Every pair's test, with a Newey-West variance and the Harvey-Leybourne-Newbold correction.

    `lags` counts origins, and is `h - 1` in R's `dm.test`. The default, 1.3 sqrt(origins) (Lazarus, Lewis,
    Stock and Watson, 2018), is long because errors stay correlated for days.
    """
    sums, _ = origin_sums(forecasts, actual, LOSSES[loss])
    models, origins = sums.shape
    if origins < MIN_ORIGINS:
        return Comparisons(*np.full((2, models, models), np.nan))
    width = min(round(1.3 * origins**0.5) if lags is None else lags + 1, origins - 1)
    offsets = np.abs(np.arange(1 - width, width))
    window = 1 - offsets / width if kernel == "bartlett" else np.ones(len(offsets))
    means = sums.mean(axis=1)
    centred = sums - means[:, None]
    covariance = centred @ convolve1d(centred, window, axis=1, mode="constant").T / origins**2
    correction = (origins + 1 - 2 * width + width * (width - 1) / origins) / origins
    statistic = (means[:, None] - means) / _pair_errors(covariance, means) * correction**0.5
    tail = {"two_sided": -np.abs(statistic), "less": statistic, "greater": -statistic}[alternative]
    return Comparisons(statistic, stdtr(origins - 1, tail) * (2 if alternative == "two_sided" else 1))


def holm(p_values: Array) -> Array:
    """P-values [test] that hold the chance of any false claim to their level. NaN is no test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


@dataclass(frozen=True)
class ConfidenceSet:
    """Arrays [model]. With too few origins every model is a member, and its p-value NaN."""

    members: Array
    p_value: Array


def confidence_set(
    forecasts: Array,
    actual: Array,
    loss: Loss = "square",
    confidence: float = 0.9,
    block: int | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> ConfidenceSet:
    """The models that cannot be told from the best (Hansen, Lunde and Nason, 2011): range statistic.

    Mean losses are compared by their fourth roots. Between close models that changes nothing, but a far worse
    one would otherwise hide behind the large variance of its own loss, in a period of a few weeks.
    """
    sums, points = origin_sums(forecasts, actual, LOSSES[loss])
    models = len(sums)
    means = ratio(sums.sum(axis=1), points.sum())
    noise = (resampled_means(sums, points, block, resamples, seed) - means).T
    if not np.isfinite(noise).all():
        return ConfidenceSet(np.ones(models, bool), np.full(models, np.nan))
    slopes = _POWER * np.where(means > 0, means, 1) ** (_POWER - 1)
    means, noise = means**_POWER, noise * slopes[:, None]
    precision = np.nan_to_num(1 / _pair_errors(noise @ noise.T / resamples, means))
    # The resamples take the standard errors as exact. Turning Student's t into a normal score allows for
    # their noise, which would otherwise drop good models in a short period.
    freedom = _FREEDOM_KEPT * degrees_of_freedom(len(points), block)
    excess = -ndtri(stdtr(freedom, (means - means[:, None]) * precision))
    left, dropped = list(range(models)), []
    while len(left) > 1:
        worst = excess[np.ix_(left, left)].max(axis=1)
        dropped.append((left.pop(int(worst.argmax())), worst.max()))
    # The order of elimination does not depend on the resamples, so one pass from the best model back
    # updates their largest statistic with only the pairs that each model adds.
    largest, p_value = np.zeros(resamples), np.ones(models)
    for model, statistic in reversed(dropped):
        added = np.abs(noise[left] - noise[model]) * precision[model, left, None]
        largest = np.maximum(largest, added.max(axis=0))
        p_value[model] = np.mean(largest >= statistic)
        left.append(model)
    order = [model for model, _ in dropped]
    p_value[order] = np.maximum.accumulate(p_value[order])
    return ConfidenceSet(p_value > 1 - confidence, p_value)


def _pair_errors(covariance: Array, means: Array) -> Array:
    """Standard errors [model, model] of differences of means; NaN where they are only rounding."""
    own = covariance.diagonal()[:, None] + covariance.diagonal()
    variance = own - covariance - covariance.T
    rounding = 1e-12 * np.abs(own) + (1e-12 * (means[:, None] + means)) ** 2
    return np.sqrt(np.where(variance > rounding, variance, np.nan))
