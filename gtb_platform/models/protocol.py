"""The one small protocol that every model follows, and the walk that drives it through a window."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from gtb_platform.errors import ModelError
from gtb_platform.features.lags import fill
from gtb_platform.features.weather import sun
from gtb_platform.graphs import Graph
from gtb_platform.panel import Array
from gtb_platform.study.base import Settings
from gtb_platform.view import Baseline, View

MIN_ORIGINS = 7
"""Fewest past forecasts' worth of data that a model learns from."""

_NIGHT = -0.1
"""Sine of the sun's height under which solar output is zero: 6 degrees down, as a region is wide."""


@dataclass(frozen=True)
class Context:
    """What a model is given besides its options."""

    name: str
    """Its name in the registry, which tells a network its operator."""
    seed: int = 0
    graph: Graph | None = None
    supplied: pl.DataFrame | None = None
    """Forecasts made elsewhere: `node, origin, time, forecast`."""


class Model[Options: Settings](ABC):
    """Forecasts one block of one target. A model sees data only through the view it is handed."""

    parameters = 0

    def __init__(self, options: Options, context: Context) -> None:
        self.options = options
        self.context = context

    def fit(self, view: View) -> None:  # noqa: B027
        """Learn from `view.training`. A model with nothing to learn leaves this out."""

    @abstractmethod
    def predict(self, view: View) -> Array:
        """[slot, node] for the view's origin; NaN for a node that it cannot forecast."""

    def update(self, view: View) -> None:  # noqa: B027
        """Adapt to the outcomes that have come in since the last fit or update."""

    def backcast(self, view: View) -> Baseline:
        """Fit, and return out-of-sample forecasts for as many earlier origins as can be had."""
        finished = view.finished
        start = int(finished[min(max(len(finished) // 3, MIN_ORIGINS), len(finished) - 1)]) + view.settled - 1
        early = copy.deepcopy(self)
        early.fit(view.at(start))
        forecasts = walk(early, map(view.at, range(start, view.origin)), adapt=True)
        self.fit(view)
        return Baseline(start, forecasts[..., : len(view.nodes)])


def training_origins(view: View) -> Array:
    origins = view.training
    if len(origins) < MIN_ORIGINS:
        unit = "days" if view.clock.day_ahead else "origins"
        raise ModelError(
            f"Too little history: {MIN_ORIGINS} {unit} to learn from are needed, after one for the first lags "
            f"and before any kept for validation, and there are {len(origins)}."
        )
    return origins


def walk(model: Model, views: Iterable[View], adapt: bool) -> Array:
    """[origin, slot, node] forecasts, one origin after the other. Backtests and daily runs both use this."""
    forecasts = []
    for view in views:
        if adapt:
            model.update(view)
        forecasts.append(physical(model.predict(view)[None], view, view.now))
    return np.concatenate(forecasts, dtype=np.float32)


def last_seasons(view: View, count: int, season: int) -> Array:
    """[slot, node]: the last known `count` seasons, gaps filled in."""
    return fill(view.history(count * season), season)[0]


def physical(forecasts: Array, view: View, origins: Array) -> Array:
    """[origin, slot, node] with generation never negative, and solar zero at night."""
    if view.kind not in ("wind", "solar") or view.baseline:
        return forecasts
    forecasts, cuts = np.maximum(forecasts, 0), view.cuts(origins)
    if view.kind == "solar" and (height := sun(cuts, cuts.block)) is not None:
        forecasts[..., : len(view.nodes)] *= height > _NIGHT
    return forecasts
