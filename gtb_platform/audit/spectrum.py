"""Where the variance lies by period, and the cycles that stand out of it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gtb_platform.panel import Array

_BANDS = 300
_LEAST_CYCLES = 3
_LEAST_SHARE = 0.005
_FALSE_ALARMS = 0.001
"""Chance that white noise shows a peak somewhere, were its level known."""
_SURROUNDINGS = 25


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


def seasons(power: Array, steps: int, calendar: Mapping[str, float]) -> list[Season]:
    """Peaks far above the median of their surroundings, strongest first. Harmonics count toward their cycle."""
    mean = power.mean(axis=1)
    shares = np.convolve(mean, np.ones(3))[1:-1]
    named = {steps / period: name for name, period in calendar.items()}
    found: dict[float, float] = {}
    for peak in np.flatnonzero(shares >= _LEAST_SHARE):
        if peak < _LEAST_CYCLES or not _stands_out(mean, peak):
            continue
        lobe = np.arange(peak - 1, min(peak + 2, len(mean)))
        cycles = float(np.average(lobe, weights=mean[lobe]))
        own = [known for known in named if abs(known - cycles) < 0.75 and known >= _LEAST_CYCLES - 0.5]
        # The shortest cycle first: half a day is a harmonic of the day before it is one of the week.
        bases = sorted({*found, *(known for known in named if known >= _LEAST_CYCLES)}, reverse=True)
        parents = [base for base in bases if _is_harmonic(cycles, base, base in found)]
        cycles = (*own, *parents, cycles)[0]
        found[cycles] = found.get(cycles, 0) + float(shares[peak])
    cycles_found = (Season(steps / cycles, named.get(cycles), share) for cycles, share in found.items())
    return sorted(cycles_found, key=lambda season: -season.share)


def _stands_out(mean: Array, peak: int) -> bool:
    """The surroundings are as wide on both sides, so a spectrum that merely falls has no peak."""
    reach = min(peak - 1, _SURROUNDINGS)
    level = np.median(mean[peak - reach : peak + reach + 1])
    height = np.log(len(mean) / _FALSE_ALARMS) / np.log(2)
    return bool(mean[peak] == mean[peak - 2 : peak + 3].max() and mean[peak] > height * level)


def _is_harmonic(cycles: float, base: float, seen: bool) -> bool:
    """A calendar cycle can show by its first harmonics alone, as two rush hours a day do."""
    order = round(cycles / base)
    return 2 <= order <= (12 if seen else 3) and abs(cycles - order * base) < 0.75
