"""Views with one input changed, and the forecasts that a model makes from them.

A change is made where a model reads its inputs, before any feature is computed. So all the features that
come from one input move together, whatever they are, and a model with features of its own is covered too.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gtb_platform.clock import ZERO
from gtb_platform.features.design import Design
from gtb_platform.models.protocol import Model, walk
from gtb_platform.panel import Array
from gtb_platform.view import Baseline, Cuts, Dataset, View

DECLARED = ("calendar", "season", "events")
"""Groups of features that come from the date alone, and so are changed in the design."""
_BATCH_CELLS = 80_000

ReadWeather = Callable[[Array], Array]
"""From offsets to [origin, offset, station]."""


class Change:
    """It changes nothing. A subclass overrides what it bears on."""

    def past(self, cuts: Cuts, offsets: Array, values: Array) -> Array:
        return values

    def weather(
        self, cuts: Cuts, variable: str, offsets: Array, half_life: np.timedelta64, read: ReadWeather
    ) -> Array:
        return read(offsets)

    def design(self, design: Design) -> Design:
        return design


@dataclass(frozen=True)
class ScaleTarget(Change):
    """In proportion, which keeps the nodes' shares and leaves solar at zero through the night."""

    by: float
    offsets: Array

    def past(self, cuts: Cuts, offsets: Array, values: Array) -> Array:
        moved = np.isin(offsets, self.offsets)
        return values * (1 + self.by * moved[:, None]).astype(np.float32)


@dataclass(frozen=True)
class ShiftWeather(Change):
    variable: str
    by: float
    ahead: bool
    """From the origin on, or else before it."""

    def weather(
        self, cuts: Cuts, variable: str, offsets: Array, half_life: np.timedelta64, read: ReadWeather
    ) -> Array:
        if variable != self.variable:
            return read(offsets)
        elapsed = np.maximum(offsets + cuts.gap + 1, 0)
        # A smoothed value takes up a step in the weather only little by little.
        after = 1 - 0.5 ** (elapsed * (cuts.clock.step / half_life)) if half_life > ZERO else elapsed > 0
        # What is not known ahead is carried on from the past, and moves with it.
        share = after if self.ahead else 1 - after * cuts.variables[variable]
        return read(offsets) + (self.by * share[:, None]).astype(np.float32)


@dataclass(frozen=True)
class RepeatWeather(Change):
    """From the origin on, these variables repeat the last known short season."""

    variables: tuple[str, ...]

    def weather(
        self, cuts: Cuts, variable: str, offsets: Array, half_life: np.timedelta64, read: ReadWeather
    ) -> Array:
        season = cuts.clock.seasons[0]
        back = season * np.maximum((offsets + cuts.gap) // season + 1, 0)
        return read(offsets - back * (variable in self.variables))


@dataclass(frozen=True)
class ShiftColumn(Change):
    group: str
    name: str
    by: Array
    """[slot or 1]"""

    def design(self, design: Design) -> Design:
        blocks = list(design.blocks)
        for index, block in enumerate(blocks):
            if block.group == self.group and self.name in block.names:
                values = block.values.copy()
                values[..., block.names.index(self.name)] += self.by[: values.shape[1], None]
                blocks[index] = replace(block, values=values)
        return replace(design, blocks=tuple(blocks))


@dataclass(frozen=True)
class BorrowCalendar(Change):
    """The calendar and the events of another origin's design."""

    other: Design

    def design(self, design: Design) -> Design:
        theirs = {(block.group, block.names): block for block in self.other.blocks if block.group != "season"}
        blocks = (theirs.get((b.group, b.names), b) if b.group in DECLARED else b for b in design.blocks)
        return replace(design, blocks=tuple(blocks))


class _ChangedCuts(Cuts):
    def __init__(self, dataset: Dataset, origins: Array, change: Change) -> None:
        super().__init__(dataset, origins, 0)
        self._change = change

    def past(self, offsets: Array) -> Array:
        return self._change.past(self, offsets, super().past(offsets))

    def stations(self, variable: str, offsets: Array, half_life: np.timedelta64 = ZERO) -> Array:
        stations = super().stations
        return self._change.weather(
            self, variable, offsets, half_life, lambda at: stations(variable, at, half_life)
        )


class _Batch:
    """Origins under one change of the inputs, whose features are computed together."""

    def __init__(self, dataset: Dataset, origins: Array, change: Change) -> None:
        self.dataset, self.origins, self.change = dataset, origins, change
        self._made: dict[Any, Any] = {}

    def derive(self, recipe: Callable[[Cuts], Any], origin: int) -> Any:
        if recipe not in self._made:
            self._made[recipe] = recipe(_ChangedCuts(self.dataset, self.origins, self.change))
        return self._made[recipe].take(np.flatnonzero(self.origins == origin))


class Changed(View):
    """Only its own origin is changed: what earlier origins knew stays as it was."""

    def __init__(
        self, dataset: Dataset, origin: int, batch: _Batch | None = None, edit: Change | None = None
    ) -> None:
        super().__init__(dataset, origin)
        self._batch, self._edit = batch, edit

    def edited(self, edit: Change) -> Changed:
        """With a change to the design on top."""
        return Changed(self._dataset, self.origin, self._batch, edit)

    def at(self, origin: int) -> View:
        return self if origin == self.origin else super().at(origin)

    def minus(self, baseline: Baseline | None) -> View:
        view = copy.copy(self)
        view.baseline = baseline
        return view

    def cuts(self, origins: Array) -> Cuts:
        if self._batch and np.array_equal(origins, self.now):
            return _ChangedCuts(self._dataset, origins, self._batch.change)
        return super().cuts(origins)

    def derive(self, recipe: Callable[[Cuts], Any], origins: Array) -> Iterator[Any]:
        if not np.array_equal(origins, self.now):
            yield from super().derive(recipe, origins)
            return
        made = (
            self._batch.derive(recipe, self.origin) if self._batch else next(super().derive(recipe, origins))
        )
        yield self._edit.design(made) if self._edit and isinstance(made, Design) else made


def changed_views(dataset: Dataset, origins: Array, change: Change) -> Iterator[Changed]:
    """One for each origin, in order, under a change of the target's past or of the weather."""
    size = max(_BATCH_CELLS // (dataset.clock.width * len(dataset.series.nodes)), 1)
    for start in range(0, len(origins), size):
        batch = _Batch(dataset, origins[start : start + size], change)
        yield from (Changed(dataset, origin, batch) for origin in batch.origins.tolist())


def fork(model: Model, origin: int) -> Model:
    """A cheap copy that shares the fitted arrays, and has forgotten any forecast that it kept of `origin`.

    A model that corrects another keeps that one's forecasts, and would not make them again from changed inputs.
    """

    def own(value: Any) -> Any:
        if isinstance(value, Baseline):
            return Baseline(value.first, value.forecasts[: origin - value.first])
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if key != origin}
        return fork(value, origin) if isinstance(value, Model) else value

    twin = object.__new__(type(model))
    vars(twin).update({name: own(value) for name, value in vars(model).items()})
    return twin


def total(model: Model, view: View) -> Array:
    """[slot]: the forecast of all the nodes that have one. The model is left as it was."""
    return np.nansum(
        walk(fork(model, view.origin), [view], adapt=False)[0, :, : len(view.nodes)], axis=1, dtype=float
    )


def poised(model: Model, dataset: Dataset, origins: Sequence[int]) -> dict[int, Model]:
    """The model about to forecast each of these ascending origins. It is itself moved on to the last.

    A model may have to catch up through the origins between, which is done once here and not for every change.
    """
    found = {}
    for origin in origins:
        model.predict(View(dataset, origin - 1))
        found[origin] = fork(model, origin)
    return found
