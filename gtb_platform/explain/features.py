"""The inputs whose effects are measured: their values over some origins, and how each is moved a little."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gtb_platform.explain.changes import (
    DECLARED,
    Change,
    Changed,
    ShiftColumn,
    ShiftTarget,
    ShiftWeather,
    changed_views,
)
from gtb_platform.features.lags import nan_mean
from gtb_platform.features.recipe import designs
from gtb_platform.panel import Array
from gtb_platform.view import Cuts, Dataset, View

_STEP = 0.2
"""Of the input's standard deviation: local, yet enough to cross a tree's thresholds."""
_MOST_LEVELS = 8
_BINS = 16


@dataclass(frozen=True)
class Feature:
    name: str
    group: str
    values: Array
    """[origin, slot or 1]: the total for the target, and the mean over nodes for the rest."""
    shift: Callable[[float], Change] | None = None
    """The change that adds so much to an input. None for a column of the design."""

    @cached_property
    def _known(self) -> Array:
        return self.values[np.isfinite(self.values)]

    @cached_property
    def levels(self) -> Array:
        return np.unique(self._known)

    @property
    def discrete(self) -> bool:
        return self.shift is None and len(self.levels) <= _MOST_LEVELS

    @cached_property
    def grid(self) -> Array:
        """The edges of its bins: quantiles, so that each holds about as many points."""
        return (
            self.levels
            if self.discrete
            else np.unique(np.quantile(self._known, np.linspace(0, 1, _BINS + 1)))
        )

    @cached_property
    def means(self) -> Array:
        """[origin]"""
        return np.nan_to_num(nan_mean(self.values, axis=1)[:, 0], nan=self._known.mean())

    def steps(self, rows: Array) -> Array:
        """[row, slot or 1]: to the next level, or a short way towards the middle, so as to stay among the data."""
        values = self.values[rows]
        if self.discrete:
            level = np.searchsorted(self.levels, np.nan_to_num(values))
            return (
                self.levels[np.where(level + 1 < len(self.levels), level + 1, len(self.levels) - 2)] - values
            )
        signs = np.where(self.means[rows] > np.median(self.means), -1, 1)
        return np.broadcast_to(signs[:, None] * _STEP * self._known.std(), values.shape)

    def moved(self, dataset: Dataset, origins: Array, rows: Array) -> Iterator[tuple[int, Array, View]]:
        """For each row of `origins`: the step taken, and the view with it."""
        steps = self.steps(rows)
        if self.shift is None:
            for row, step in zip(rows.tolist(), steps, strict=True):
                yield row, step, Changed(dataset, origins[row], edit=ShiftColumn(self.group, self.name, step))
            return
        for size in np.unique(steps).tolist():
            same = steps[:, 0] == size
            views = changed_views(dataset, origins[rows[same]], self.shift(size))
            yield from zip(rows[same].tolist(), steps[same], views, strict=True)


def features(dataset: Dataset, origins: Array) -> list[Feature]:
    """Those that vary over these ascending origins: the target's past, the weather, then the calendar."""
    found = [*_inputs(dataset, Cuts(dataset, origins, 0)), *_columns(dataset, origins)]
    return [feature for feature in found if len(feature.levels) > 1]


def _inputs(dataset: Dataset, cuts: Cuts) -> Iterator[Feature]:
    short, long = cuts.clock.seasons
    last = "the last day" if cuts.clock.day_ahead else "the last step"
    earlier = "earlier days" if cuts.clock.day_ahead else "earlier steps"
    for label, season in ((last, short), (earlier, long)):
        past = cuts.past(cuts.latest(season))
        size = np.nan_to_num(nan_mean(np.abs(past).reshape(-1, past.shape[2]), axis=0)[0])
        share = size / (size.sum() or 1)
        # A node that is missing counts at its mean, so that a gap does not read as a low total.
        usual = np.nan_to_num(nan_mean(past, axis=0))
        values = np.where(np.isnan(past), usual, past).sum(axis=2, dtype=float)
        yield Feature(
            f"{dataset.target}, {label}", "history", values, partial(_shift_target, share, label == last)
        )
    for variable, known_ahead in cuts.variables.items():
        for ahead in (True, False) if known_ahead else (False,):
            stations = cuts.stations(variable, cuts.block if ahead else cuts.latest(short))
            yield Feature(
                variable if ahead else f"{variable}, before the origin",
                "temperature" if variable == "temperature" else "weather",
                nan_mean(cuts.at_nodes(stations), axis=2)[..., 0].astype(float),
                partial(ShiftWeather, variable, ahead=ahead),
            )


def _shift_target(share: Array, recent: bool, by: float) -> Change:
    return ShiftTarget(by * share, recent)


def _columns(dataset: Dataset, origins: Array) -> Iterator[Feature]:
    parts: dict[tuple[str, str], list[Array]] = {}
    for design in designs(View(dataset, origins[-1]), origins):
        share = (design.scale / design.scale.sum(axis=2, keepdims=True))[..., None]
        means = {}
        for block in design.blocks:
            if block.group in DECLARED:
                values = (
                    block.values[:, :, 0]
                    if block.values.shape[2] == 1
                    else (block.values * share).sum(axis=2)
                )
                means |= {(block.group, name): values[..., index] for index, name in enumerate(block.names)}
        for key, values in means.items():
            parts.setdefault(key, []).append(values)
    for (group, name), batches in parts.items():
        yield Feature(name, group, np.concatenate(batches).astype(float).round(6))
