"""The inputs whose effects are measured: their values over some origins, and how each is moved a little."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gtb_platform.explain.changes import (
    DECLARED,
    Change,
    Changed,
    ScaleTarget,
    ShiftColumn,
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
_LONG_SEASONS = 4
_RECENT = 12


@dataclass(frozen=True)
class Feature:
    name: str
    group: str
    values: Array
    """[origin, slot or 1]: the total for the target, and the mean over nodes for the rest."""
    shift: Callable[[float], Change] | None = None
    """The change that adds so much to an input. None for a column of the design."""
    relative: bool = False
    """What `shift` adds is a share of each value."""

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

    def moved(self, dataset: Dataset, origins: Array, rows: Array) -> Iterator[tuple[int, Array, View]]:
        """For each row of `origins`: the step [slot or 1], and the view with it.

        A step goes to the next level, or a short way towards the middle, so as to stay among the data.
        """
        size = _STEP * self._known.std() / (np.sqrt(np.mean(self._known**2)) if self.relative else 1)
        high = self.means[rows] > np.median(self.means)
        for by, same in ((-size, rows[high]), (size, rows[~high])):
            values = self.values[same]
            steps = by * (values if self.relative else np.ones_like(values))
            if self.discrete:
                level = np.searchsorted(self.levels, np.nan_to_num(values))
                steps = (
                    self.levels[np.where(level + 1 < len(self.levels), level + 1, len(self.levels) - 2)]
                    - values
                )
            if self.shift:
                views = changed_views(dataset, origins[same], self.shift(by))
            else:
                edits = (ShiftColumn(self.group, self.name, step) for step in steps)
                views = (
                    Changed(dataset, origin, edit=edit)
                    for origin, edit in zip(origins[same], edits, strict=True)
                )
            yield from zip(same.tolist(), steps, views, strict=True)


def features(dataset: Dataset, origins: Array) -> list[Feature]:
    """Those that vary over these ascending origins: the target's past, the weather, then the calendar."""
    cuts = Cuts(dataset, origins, 0)
    found = [*_lags(dataset, cuts), *_weather(cuts), *_columns(dataset, origins)]
    return [feature for feature in found if len(feature.levels) > 1]


def _lags(dataset: Dataset, cuts: Cuts) -> Iterator[Feature]:
    """Stretches of the target's past, each drawn against its mean at the times that match the slot forecast.

    The distant past is left alone: it sets a model's scale, which would pass for the effect of a lag.
    """
    short, long = cuts.clock.seasons
    latest, weeks = cuts.latest(short), long * np.arange(_LONG_SEASONS)[:, None]
    stretches = {
        ("the last day", "the last step"): latest[None],
        ("the same weekday in past weeks", "the same step in past seasons"): cuts.latest(long) - weeks,
        ("the days before those", "the steps before those"): latest - long - weeks,
        ("the rest of the last week", "other recent steps"): latest
        - short * np.arange(1, min(long // short, _RECENT))[:, None],
    }
    taken = np.empty(0, int)
    for labels, offsets in stretches.items():
        offsets = offsets[~np.isin(offsets, taken).all(axis=1)]
        if not offsets.size:
            continue
        totals = []
        for row in offsets:
            past = cuts.past(row)
            # A node that is missing counts at its mean, so that a gap does not read as a low total.
            filled = np.where(np.isnan(past), np.nan_to_num(nan_mean(past, axis=0)), past)
            totals.append(np.where(np.isnan(past).all(axis=2), np.nan, filled.sum(axis=2, dtype=float)))
        name, scaled = (
            f"{dataset.target}, {labels[not cuts.clock.day_ahead]}",
            partial(ScaleTarget, offsets=np.setdiff1d(offsets, taken)),
        )
        yield Feature(name, "history", nan_mean(np.stack(totals), axis=0)[0], scaled, relative=True)
        taken = np.union1d(taken, offsets)


def _weather(cuts: Cuts) -> Iterator[Feature]:
    short = cuts.clock.seasons[0]
    for variable, known_ahead in cuts.variables.items():
        for ahead in (True, False) if known_ahead else (False,):
            stations = cuts.stations(variable, cuts.block if ahead else cuts.latest(short))
            yield Feature(
                variable if ahead else f"{variable}, before the origin",
                "temperature" if variable == "temperature" else "weather",
                nan_mean(cuts.at_nodes(stations), axis=2)[..., 0].astype(float),
                partial(ShiftWeather, variable, ahead=ahead),
            )


def _columns(dataset: Dataset, origins: Array) -> Iterator[Feature]:
    parts: dict[tuple[str, str], list[Array]] = {}
    for design in designs(View(dataset, origins[-1]), origins):
        share = (design.scale / design.scale.sum(axis=2, keepdims=True))[..., None]
        means: dict[tuple[str, str], Array] = {}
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
