"""The `tuning` block of a study: what `gtb tune` searches."""

from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from gtb_platform.study.base import Settings
from gtb_platform.study.data import Names
from gtb_platform.study.graph import Method


class SearchSpace(Settings):
    """The values to choose among. An empty list keeps the study's own."""

    layers: tuple[PositiveInt, ...] = (1, 2, 3)
    width: tuple[PositiveInt, ...] = (32, 64, 128)
    batch: tuple[PositiveInt, ...] = (16, 32, 64)
    rate: tuple[PositiveFloat, ...] = (5e-4, 1e-2)
    """The lowest and the highest, searched on a logarithmic scale."""
    operator: Names = ("GraphConv", "GCNConv", "SAGEConv", "LEConv", "GATConv", "ChebConv")
    """Searched when the model is a convolution."""
    graph: tuple[Method, ...] = ("default", "dtw", "precision", "identity")

    @model_validator(mode="after")
    def _is_a_space(self) -> Self:
        if self.rate and (len(self.rate) != 2 or self.rate[0] > self.rate[1]):
            raise ValueError("rate is the lowest and the highest, such as [0.0005, 0.01].")
        if not any(dict(self).values()):
            raise ValueError("every list is empty, so there is nothing to search.")
        return self


class TuningSettings(Settings):
    model: str | None = None
    """The network to start from. By default the study's first graph network, or else GraphConv."""
    target: str | None = None
    """By default the first that the model forecasts."""
    trials: int = Field(32, ge=1, le=2000)
    parallel: int = Field(8, ge=1, le=256)
    """Trials proposed at a time. The result depends on this, and not on the number of workers."""
    rungs: int = Field(2, ge=1, le=4)
    """Each has four times the epochs of the one before and about a quarter of its trials; 1 prunes nothing."""
    space: SearchSpace = SearchSpace()
