"""Each model's settings. They live apart from the models so that checking a study imports none of them."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from gtb_platform.study.base import Settings

Group = Literal["history", "temperature", "weather", "calendar", "season", "events", "errors"]


class NoOptions(Settings):
    pass


class PersistenceOptions(Settings):
    season: Literal["short", "long"] = "short"
    """Day-ahead: yesterday, or a week ago."""
    seasons: int = Field(1, ge=1, le=1000)
    """How many of the last seasons are averaged."""


class LinearOptions(Settings):
    knots: tuple[float, ...] = (0.15, 0.45, 0.68, 0.9)
    """Quantiles at which curved inputs bend."""
    without: tuple[Group, ...] = ()
    """Groups of features to leave out."""


class RidgeOptions(LinearOptions):
    pooled: bool | None = None
    """One set of coefficients for all nodes. By default only when nodes are many or history is short."""
    forgetting: float = Field(0.999, gt=0, le=1)
    """Weight that an origin keeps with each later one."""


class KalmanOptions(LinearOptions):
    penalty: float = Field(1, gt=0)
    """Prior precision of a coefficient, relative to the noise."""
    drift: float = Field(1e-5, ge=0)
    """Variance that each coefficient gains per origin, relative to the noise."""
    level_drift: float = Field(1e-4, ge=0)
    """The same for the intercept."""


class BoostingOptions(Settings):
    trees: int = Field(300, ge=1, le=100_000)
    leaves: int = Field(31, ge=2, le=4096)
    rate: float = Field(0.06, gt=0)
    rows: int = Field(120_000, ge=100)
    """Most training rows, drawn at random: neighbouring slots say nearly the same."""


class NetworkOptions(Settings):
    width: int = Field(64, ge=2, le=4096)
    layers: int = Field(2, ge=1, le=32)
    heads: int = Field(2, ge=1, le=64)
    dropout: float = Field(0.0, ge=0, lt=1)
    rate: float = Field(3e-3, gt=0)
    """Peak of the one-cycle schedule."""
    decay: float = Field(0.1, ge=0)
    batch: int = Field(32, ge=1)
    """Origins per step, at most; fewer on large graphs and short histories."""
    epochs: int = Field(40, ge=1, le=10_000)
    patience: int = Field(15, ge=1)
    """Epochs without a better validation loss before stopping, when the study keeps validation data."""
    replay_steps: int = Field(2, ge=0)
    replay_rate: float = Field(1e-4, gt=0)
    unrolled: bool = False
    """A recurrent cell steps through the lags, instead of reading them at once."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Passed to the operator's or the cell's constructor."""


class FileOptions(Settings):
    path: Path


class OwnOptions(Settings):
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Whatever a user's own model wants to know."""
