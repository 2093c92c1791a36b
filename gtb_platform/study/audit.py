"""The `audit` block of a study."""

from typing import Literal

from pydantic import Field

from gtb_platform.study.base import Settings
from gtb_platform.study.data import Names

MAX_LAGS = 10_000

Trial = Literal["differencing", "heterogeneity"]


class AuditSettings(Settings):
    window: int | None = Field(None, ge=1, le=MAX_LAGS)
    """Steps that a model reads. By default 8 days in day-ahead work; else 4 weeks, 8 days or 12 steps."""
    lags: int | None = Field(None, ge=1, le=MAX_LAGS)
    """The longest lag of the correlations. By default three windows."""
    span: Literal["training", "all"] = "training"
    """`training` stops at the test period, so that choices made from the audit have not seen it."""
    experiments: tuple[Trial, ...] = ()
    """The experiments that get an asset and a job. `gtb audit --experiment` runs either on any study."""
    models: Names = ()
    """Of the differencing experiment: recurrent cells and `tde_gnn`. By default all of them."""
    seeds: int = Field(10, ge=1, le=100)
    """Of the differencing experiment."""
    grid: int = Field(10, ge=2, le=30)
    """Of the heterogeneity experiment: values of each of the two spreads. It simulates 20 x grid^2 graphs."""
