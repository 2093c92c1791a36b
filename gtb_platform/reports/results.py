"""One target's results, as the sections of a report read them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from gtb_platform.panel import Array

FINAL = "final"


@dataclass(frozen=True)
class Series:
    """`final` against the outcome, each [time]: the first block of every origin's horizon."""

    actual: Array
    forecast: Array
    low: Array
    high: Array
    """The ends of the 90% band."""


@dataclass(frozen=True)
class Results:
    target: str
    unit: str
    origins: int
    tables: Mapping[str, pl.DataFrame]
    """The scoring stage's tables, cut to this target. The leaderboard also has `role`, `inputs` and `updates`."""
    times: Array
    """[time] on the wall clock."""
    series: Mapping[str, Series]
    """The total first, then as many other series as are worth drawing."""
    totals: Mapping[str, Array]
    """Every row's forecast of the total, [time]."""
    nodes: tuple[str, ...]
    issued: Array
    """[origin] on the wall clock, the warm-up included."""
    weights: Mapping[str, Array]
    """Each expert's weight on the total, [origin]."""
    block: str | None = None
    """Where horizons overlap, how much of each is in `times`, such as `1 d`."""

    @property
    def leaders(self) -> pl.DataFrame:
        return self.tables["leaderboard"]

    @property
    def within_day(self) -> bool:
        """Whether days have hours, and so peaks."""
        return len(np.unique(self.times.astype("datetime64[D]"))) < len(self.times)
