"""Whether a series looks like the differences of one that needed no differencing.

Such a series undoes each move with the next, so its lag-1 correlation is negative, and its sums over k steps
telescope: their variance stays put, where that of white noise grows k-fold. Both signs are asked for. The
first alone would catch any series that oscillates, and the second any that is strongly periodic.
"""

from dataclasses import dataclass

import numpy as np

from gtb_platform.panel import Array

LEAST_VALUES = 16
_MOST_STEPS, _MOST_NODES = 10_000, 500
_ONE_SIDED_5_PERCENT = 1.645


@dataclass(frozen=True)
class Differencing:
    """Medians over the nodes."""

    lag_one: float
    variance_ratio: float
    """Variance of sums of `span` steps over `span` times that of one: 1 for white noise, 1 / span if differenced."""
    span: int
    values: int

    @property
    def margin(self) -> float:
        """The weaker sign, negative when both show: a correlation that white noise would reach less than 5% of
        the time, and a ratio nearer to 1 / span than to 1 on a log scale."""
        return max(
            self.lag_one + _ONE_SIDED_5_PERCENT / self.values**0.5, self.variance_ratio - self.span**-0.5
        )

    @property
    def found(self) -> bool:
        return self.margin < 0

    def describe(self, variable: str) -> str:
        evidence = (
            f"the median sample autocorrelation at lag 1 is {self.lag_one:.2f}, and sums of {self.span} steps have "
            f"{self.variance_ratio:.2g} times the variance that white noise would give"
        )
        if self.found:
            return f"{variable} looks over-differenced: {evidence}. Forecast the levels that it came from."
        if self.lag_one < 0 and self.variance_ratio < self.span**-0.5 and self.values < 100:
            return f"{variable} may be over-differenced, but {self.values} values are too few to tell: {evidence}."
        return f"{variable} does not look over-differenced: {evidence}."


def differencing(values: Array) -> Differencing | None:
    """Of [time, node], by its last 10,000 steps and up to 500 nodes. None if no node has enough that varies."""
    sample = values[-_MOST_STEPS:, :: -(-values.shape[1] // _MOST_NODES)]
    sample = np.where(np.isfinite(sample), sample, np.nan).astype(float)
    sample = sample[:, np.isfinite(sample).sum(axis=0) >= LEAST_VALUES]
    sample = sample[:, np.nanmax(sample, axis=0) > np.nanmin(sample, axis=0)] if sample.size else sample
    if not sample.size:
        return None
    counts = np.isfinite(sample).sum(axis=0)
    deviations = np.nan_to_num(sample - np.nanmean(sample, axis=0))
    power = (deviations**2).sum(axis=0)
    count = int(np.median(counts))
    span = int(np.clip(count // 10, 4, 100))
    running = deviations.cumsum(axis=0)
    ratios = ((running[span:] - running[:-span]) ** 2).mean(axis=0) * len(sample) / (span * power)
    lag_one = (deviations[1:] * deviations[:-1]).sum(axis=0) / power
    return Differencing(float(np.median(lag_one)), float(np.median(ratios)), span, count)
