"""Sampling uncertainty of scores, by resampling blocks of whole origins (Kunsch, 1989).

Forecasts are [model, origin, step] and actuals [origin, step], for one series. A score is a function of sums
by origin, so all resamples of all models are one matrix product.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from gtb_platform.evaluation.metrics import METRICS, Metric, ratio
from gtb_platform.panel import Array

RESAMPLES = 2000
MIN_ORIGINS = 10
"""With fewer scored origins, standard errors, intervals and p-values are NaN."""


def origin_sums(forecasts: Array, actual: Array, metric: Metric) -> tuple[Array, Array]:
    """Sums [model, origin] and points [origin], on the points that all models share and origins with any."""
    shared = np.isfinite(forecasts).all(axis=0) & np.isfinite(actual)
    sums, _ = metric.sums(forecasts, np.where(shared, actual, np.nan))
    scored = shared.any(axis=1)
    return sums[:, scored], shared.sum(axis=1)[scored]


def block_length(origins: int, block: int | None = None) -> int:
    """With no `block` asked for, it grows with the sample, to keep the dependence between origins."""
    return max(min(block or round(2 * origins ** (1 / 3)), origins // 2), 1)


def degrees_of_freedom(origins: int, block: int | None = None) -> float:
    """Those of a variance estimated from overlapping blocks: few, in a short period."""
    return 1.5 * (origins / block_length(origins, block) - 1)


def resampled_means(sums: Array, points: Array, block: int | None, resamples: int, seed: int) -> Array:
    """Means [resample, model] over blocks of `block` origins, which wrap round so that all count alike."""
    origins = len(points)
    if origins < MIN_ORIGINS:
        return np.full((resamples, len(sums)), np.nan)
    length = block_length(origins, block)
    random, table = np.random.default_rng(seed), np.column_stack([sums.T, points])
    parts = []
    for first in range(0, resamples, 100):  # In batches, to bound memory on long series.
        batch = min(100, resamples - first)
        starts = random.integers(origins, size=(batch, -(-origins // length), 1))
        drawn = (starts + np.arange(length)).reshape(batch, -1)[:, :origins] % origins
        counts = np.bincount((drawn + origins * np.arange(batch)[:, None]).ravel(), minlength=batch * origins)
        parts.append(counts.reshape(batch, origins) @ table)
    totals = np.concatenate(parts)
    means, centre = totals[:, :-1] / totals[:, -1:], sums.sum(axis=1) / points.sum()
    # Blocks understate the variance by their share of the sample.
    return centre + (means - centre) * np.sqrt(origins / (origins - length))


def _resampled_scores(
    forecasts: Array, actual: Array, metric: str, block: int | None, resamples: int, seed: int
) -> tuple[Array, Array, int]:
    """Scores [model], their resamples [resample, model], and the number of origins scored."""
    spec = METRICS[metric]
    sums, points = origin_sums(forecasts, actual, spec)
    means = resampled_means(sums, points, block, resamples, seed)
    if metric != "bias":
        means = np.maximum(means, 0)
    return spec.finish(ratio(sums.sum(axis=1), points.sum())), spec.finish(means), len(points)


@dataclass(frozen=True)
class Intervals:
    """Arrays [model], in the metric's unit."""

    value: Array
    standard_error: Array
    low: Array
    high: Array


def bootstrap(
    forecasts: Array,
    actual: Array,
    metric: str = "rmse",
    confidence: float = 0.95,
    block: int | None = 1,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Intervals:
    """Each model's score with its percentile interval. A block is one origin by default: a day, day ahead."""
    value, draws, _ = _resampled_scores(forecasts, actual, metric, block, resamples, seed)
    low, high = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    return Intervals(value, draws.std(axis=0, ddof=1), low, high)


@dataclass(frozen=True)
class JoinedMean:
    """A mean over training runs, uncertain both through the runs and through the test period they share."""

    value: float
    run_deviation: float
    """Standard deviation between runs; NaN for one run, which leaves the sampling error alone."""
    sampling_error: float
    low: float
    high: float
    p_value: float
    """Two-sided, against a mean of zero."""


def _join(values: Array, draws: Array, origins: int, confidence: float) -> JoinedMean:
    """Adds the two variances, with Welch and Satterthwaite's degrees of freedom."""
    runs, mean = len(values), float(values.mean())
    deviation = float(values.std(ddof=1)) if runs > 1 else np.nan
    between = deviation**2 / runs if runs > 1 else 0.0
    sampling = float(draws.mean(axis=1).var(ddof=1))
    variance = between + sampling
    if not variance > 0:
        return JoinedMean(mean, deviation, sampling**0.5, np.nan, np.nan, np.nan)
    freedom = variance**2 / (between**2 / max(runs - 1, 1) + sampling**2 / degrees_of_freedom(origins))
    margin = float(stdtrit(freedom, (1 + confidence) / 2)) * variance**0.5
    p_value = float(2 * stdtr(freedom, -abs(mean) / variance**0.5))
    return JoinedMean(mean, deviation, sampling**0.5, mean - margin, mean + margin, p_value)


def seed_interval(
    runs: Array, actual: Array, metric: str = "rmse", confidence: float = 0.95, seed: int = 0
) -> JoinedMean:
    """The expected score of a model from its `runs` [seed, origin, step]."""
    values, draws, origins = _resampled_scores(runs, actual, metric, None, RESAMPLES, seed)
    return _join(values, draws, origins, confidence)


@dataclass(frozen=True)
class Ablation:
    gains: Array
    """[operator]: score on the control graph minus score on the chosen one; positive if the graph helps."""
    mean: JoinedMean
    median: float
    wins: int


def ablation(
    chosen: Array,
    control: Array,
    actual: Array,
    metric: str = "rmse",
    confidence: float = 0.95,
    seed: int = 0,
) -> Ablation:
    """Paired comparison of the same operators [operator, origin, step] on two graphs.

    All operators meet the same days, so a test across operators alone would take luck for an effect.
    """
    values, draws, origins = _resampled_scores(
        np.concatenate([control, chosen]), actual, metric, None, RESAMPLES, seed
    )
    gains, drawn = (_paired(scores, len(chosen)) for scores in (values, draws))
    mean = _join(gains, drawn, origins, confidence)
    return Ablation(gains, mean, float(np.median(gains)), int((gains > 0).sum()))


def _paired(scores: Array, operators: int) -> Array:
    """First half minus second half, with differences that are only rounding set to zero."""
    first, second = scores[..., :operators], scores[..., operators:]
    return np.where(np.isclose(first, second, rtol=1e-9, atol=0), 0, first - second)
