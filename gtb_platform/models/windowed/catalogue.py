"""These models by name, and their settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gtb_platform.errors import suggest
from gtb_platform.models.neural.cells.catalogue import CELLS
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.spec import ModelSpec
from gtb_platform.study.base import Settings

Terms = Annotated[int, Field(ge=0, le=12)]
Differences = Annotated[int, Field(ge=0, le=2)]
Order = tuple[Terms, Differences, Terms]


class WindowOptions(Settings):
    lags: int | None = Field(None, ge=1, le=2016)
    """The input window, in steps. By default a day in day-ahead work; else 4 weeks, 8 days or 12 steps."""


class TimeOptions(WindowOptions):
    harmonics: int = Field(0, ge=0, le=24)
    """Pairs of Fourier terms for each of the day, week and year that the training data holds twice."""


class AverageOptions(WindowOptions):
    period: int | None = Field(None, ge=1, le=100_000)
    """In steps. By default a week in day-ahead work; else 52 weeks, 7 days or a day."""


class RegressionOptions(WindowOptions):
    penalty: float = Field(1e-3, gt=0)
    """On the sum of squared coefficients, in the data's own units."""


class PooledOptions(RegressionOptions, TimeOptions):
    root: bool = False
    """Work on square roots, which evens out the noise of counts."""
    own_seasons: bool = False
    """Take each node's own Fourier terms out first."""

    @model_validator(mode="after")
    def _has_seasons(self) -> Self:
        if self.own_seasons and not self.harmonics:
            raise ValueError("`own_seasons` needs Fourier terms. Set `harmonics` too.")
        return self


class SarimaOptions(TimeOptions):
    order: Order | None = None
    """(p, d, q). By default each node's is chosen by AIC, except in day-ahead work: (2, 0, 1)(1, 1, 1)."""
    seasonal_order: Order = (0, 0, 0)
    """(P, D, Q), with a fixed `order`."""
    season: int | None = Field(None, ge=1, le=336)
    """In steps. By default a day in day-ahead work, 7 for daily data, and otherwise none."""
    restricted: bool = False
    """Search only orders with season x (P + D) + p + d <= lags."""
    memory: int | None = Field(None, ge=8, le=5000)
    """Steps that a forecast is conditioned on. By default 200, or 8 seasons."""
    jobs: int | None = Field(None, ge=1, le=256)
    """Processes that share the nodes. By default one for each 100 nodes, up to `GTB_WORKERS`."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.order is None and any(self.seasonal_order):
            raise ValueError("seasonal_order needs a fixed `order` too.")
        if self.order is not None and self.restricted:
            raise ValueError("`restricted` limits the search for orders, and `order` fixes them. Keep one.")
        if self.lags and not self.restricted:
            raise ValueError("`lags` only bounds a `restricted` search. A forecast reads `memory` steps.")
        return self


class WindowNetworkOptions(NetworkOptions, TimeOptions):
    loss: Literal["square", "absolute"] = "square"


class TdeOptions(WindowNetworkOptions):
    attention: bool = False
    """The coefficients of earlier states depend on the sample. Otherwise they are learned directly."""


class WindowCellOptions(WindowNetworkOptions):
    cell: str = "GConvGRU"

    @model_validator(mode="after")
    def _known_cell(self) -> Self:
        if self.cell not in CELLS:
            raise ValueError(f"there is no cell '{self.cell}'. {suggest(self.cell, CELLS)}")
        return self


def _network(
    name: str, defaults: dict[str, Any], graph: bool = False, options: type[Settings] = WindowNetworkOptions
) -> ModelSpec:
    defaults = {"width": 32, "epochs": 20, "rate": 0.01} | defaults
    path = f".windowed.networks:{name}"
    return ModelSpec(path, "window", options, defaults, runtime="torch", graph=graph, edge_weights=graph)


_SARIMA = ".windowed.sarima:Sarima"

WINDOWED: dict[str, ModelSpec] = {
    "historical_average": ModelSpec(".windowed.linear:HistoricalAverage", "naive", AverageOptions, cost=0),
    "ar": ModelSpec(".windowed.linear:Autoregression", "window", RegressionOptions, cost=0.1),
    "ridge_var": ModelSpec(
        ".windowed.linear:RidgeVar", "window", RegressionOptions, {"penalty": 10}, cost=0.2
    ),
    "pooled_ar": ModelSpec(".windowed.pooled:Pooled", "window", PooledOptions, {"penalty": 10}, cost=0.2),
    "sarima": ModelSpec(_SARIMA, "window", SarimaOptions, cost=3),
    "arima_time": ModelSpec(_SARIMA, "window", SarimaOptions, {"harmonics": 6}, cost=3),
    "dlinear": _network("DLinear", {"decay": 0.0, "epochs": 30}),
    "window_lstm": _network("WindowLstm", {}),
    "window_cell": _network("WindowCell", {}, graph=True, options=WindowCellOptions),
    "tde_gnn": _network("TdeGnn", {}, graph=True, options=TdeOptions),
    "stid": _network("Stid", {"layers": 3, "rate": 3e-3}),
}
