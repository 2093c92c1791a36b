"""Where the variance lies by period, and the cycles that stand out of it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from gtb_platform.panel import Array

_BANDS = 300
_LEAST_CYCLES = 3
_LEAST_SHARE = 0.005
_FALSE_ALARMS = 0.001
"""Chance that white noise shows a peak somewhere, were its level known."""
_SURROUNDINGS = 25
_ORDERS = (1, 2, 3)
_MOST_NODES = 100
_LEVEL = 0.01


@dataclass(frozen=True)
class Season:
    period: float
    """In steps."""
    name: str | None
    """`daily`, `weekly` or `yearly`, where it is one of these."""
    share: float
    """Of a node's variance, on average, with its harmonics."""


def periodogram(deviations: Array) -> Array:
    """[k, node]: the share of each varying node's variance at k cycles over the series, under a Hann taper."""
    taper = np.hanning(len(deviations) + 2)[1:-1, None]
    power = np.abs(np.fft.rfft((deviations * taper).T).T) ** 2
    power[0] = 0
    total = power.sum(axis=0)
    return power[:, total > 0] / total[total > 0]


def banded(power: Array, steps: int) -> tuple[Array, Array]:
    """Periods in steps, and [band, node] density where white noise has 1, in bands even on a log scale."""
    bounds = np.unique(np.geomspace(1, len(power), _BANDS).round().astype(int))
    density = np.add.reduceat(power, bounds[:-1]) / np.diff(bounds)[:, None] * (len(power) - 1)
    return steps / ((bounds[:-1] + bounds[1:] - 1) / 2), density


def seasons(deviations: Array, power: Array, calendar: Mapping[str, float]) -> list[Season]:
    """Peaks far above their surroundings, or of calendar cycles that repeat; strongest first.

    Harmonics count toward their cycle.
    """
    steps, mean = len(deviations), power.mean(axis=1)
    confirmed = [steps / period for period in calendar.values() if _repeats(deviations, period)]
    shares = np.convolve(mean, np.ones(3))[1:-1]
    named = {steps / period: name for name, period in calendar.items()}
    found: dict[float, float] = {}
    for peak in np.flatnonzero(shares >= _LEAST_SHARE).tolist():
        if peak < _LEAST_CYCLES or mean[peak] < mean[peak - 2 : peak + 3].max():
            continue
        expected = any(abs(order * known - peak) < 1 for known in confirmed for order in _ORDERS)
        if not expected and not _stands_out(mean, peak):
            continue
        lobe = np.arange(peak - 1, min(peak + 2, len(mean)))
        cycles = float(np.average(lobe, weights=mean[lobe]))
        own = [known for known in named if _is_near(cycles, known) and known >= _LEAST_CYCLES - 0.5]
        # The shortest cycle first: half a day is a harmonic of the day before it is one of the week.
        bases = sorted({*found, *(known for known in named if known >= _LEAST_CYCLES)}, reverse=True)
        parents = [base for base in bases if _is_harmonic(cycles, base, base in found)]
        cycles = (*own, *parents, cycles)[0]
        found[cycles] = found.get(cycles, 0) + float(shares[peak])
    cycles_found = (Season(steps / cycles, named.get(cycles), share) for cycles, share in found.items())
    return sorted(cycles_found, key=lambda season: -season.share)


def _repeats(deviations: Array, period: float) -> bool:
    """Whether the first harmonics have the same size and phase in each cycle: F tests, joined by Fisher's rule.

    This sees a day in one week of data, whose spectrum is too coarse for a peak to stand out. It works on
    changes, so that neither a trend nor a random walk passes for a cycle.
    """
    count = int(len(deviations) / period)
    if count < _LEAST_CYCLES:
        return False
    sample = deviations[: round(count * period), :: -(-deviations.shape[1] // _MOST_NODES)]
    changes = np.diff(sample, axis=0, prepend=sample[:1])
    changes = (changes - changes.mean(axis=0)) / np.where(changes.any(axis=0), changes.std(axis=0), 1)
    starts, logs = (np.arange(count) * period).round().astype(int), []
    for order in (order for order in _ORDERS if 2 * order < period):
        wave = np.exp(2j * np.pi * order * np.arange(len(changes)) / period)
        by_cycle = np.add.reduceat(changes * wave[:, None], starts)
        ratio = (
            count * (np.abs(by_cycle.mean(axis=0)) ** 2).sum() / (by_cycle.var(axis=0, ddof=1).sum() + 1e-12)
        )
        logs.append((count - 1) * np.log1p(ratio / (count - 1)))
    return bool(special.chdtrc(2 * len(logs), 2 * sum(logs)) < _LEVEL)


def _stands_out(mean: Array, peak: int) -> bool:
    """The surroundings are as wide on both sides, so a spectrum that merely falls has no peak."""
    reach = min(peak - 1, _SURROUNDINGS)
    level = np.median(mean[peak - reach : peak + reach + 1])
    height = np.log(len(mean) / _FALSE_ALARMS) / np.log(2)
    return bool(mean[peak] > height * level)


def _is_harmonic(cycles: float, base: float, seen: bool) -> bool:
    """A calendar cycle can show by its first harmonics alone, as two rush hours a day do."""
    order = round(cycles / base)
    return 2 <= order <= (12 if seen else 3) and _is_near(cycles / order, base, order)


def _is_near(cycles: float, base: float, order: int = 1) -> bool:
    """Within a bin, or within the side bands of a cycle whose size changes with the seasons."""
    return abs(cycles - base) < max(0.75 / order, 0.01 * base)
