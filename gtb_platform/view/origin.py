"""What a model is handed: one target as it stood at one origin."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from gtb_platform.panel import Array
from gtb_platform.view.cuts import Cuts
from gtb_platform.view.dataset import Dataset

_BATCH_CELLS = 80_000
_MOST_CELLS = 15_000_000
"""Origins x slots x nodes that a fit learns from: 70 years of France, or two months of 5,000 meters."""
_LEAST_ORIGINS = 56


class ByOrigin(Protocol):
    """Something derived for a run of origins, from which some can be picked."""

    @property
    def nbytes(self) -> int: ...

    def take(self, index: Array, /) -> Self: ...


@dataclass(frozen=True)
class Baseline:
    """Another model's forecasts [origin, slot, node], each made at its own origin, from `first` on."""

    first: int
    forecasts: Array

    def of(self, origins: Array, slots: Array) -> Array:
        index = origins - self.first
        inside = (index >= 0) & (index < len(self.forecasts))
        return np.where(inside[..., None], self.forecasts[np.where(inside, index, 0), slots], np.nan)


class View:
    """Nothing here can return a value that was published at or after `origin`'s issue time.

    A view is for one block of the horizon, `lead` blocks ahead. With a `baseline`, the target is what that
    baseline got wrong.
    """

    def __init__(self, dataset: Dataset, origin: int, lead: int = 0, holdout: int = 0) -> None:
        """`holdout` origins before this one are kept back from fits, for validation."""
        self._dataset = dataset
        self._holdout = holdout
        self.origin = int(origin)
        self.lead = lead
        self.baseline: Baseline | None = None
        self.clock = dataset.clock
        self.kind = dataset.kind
        self.nodes = dataset.series.nodes
        self.coordinates = dataset.series.coordinates
        self.gap = dataset.gap + lead * self.clock.width
        """Unknown slots between the last known one and the block."""
        self.settled = dataset.settled(lead)
        """An origin's outcome is wholly known this many origins later."""

    def at(self, origin: int) -> View:
        """The view from an earlier origin, with nothing kept back."""
        self._refuse_later(np.array([origin]))
        return View(self._dataset, origin, self.lead).minus(self.baseline)

    def minus(self, baseline: Baseline | None) -> View:
        view = View(self._dataset, self.origin, self.lead, self._holdout)
        view.baseline = baseline
        return view

    @property
    def now(self) -> Array:
        return np.array([self.origin])

    @property
    def finished(self) -> Array:
        """Earlier origins whose outcome is in, oldest first. On thousands of nodes, only the last months'."""
        first = self.baseline.first if self.baseline else self._dataset.first_origin
        most = max(_MOST_CELLS // (self.clock.width * len(self.nodes)), _LEAST_ORIGINS)
        first = max(first, self.origin - self._holdout - most)
        return np.arange(first, self.origin - self.settled + 1)

    @property
    def training(self) -> Array:
        return self.finished[self.finished < self.origin - self._holdout]

    @property
    def validation(self) -> Array:
        """The last finished origins, kept back from fits. Empty unless the study asks for them."""
        return self.finished[len(self.training) :]

    def cuts(self, origins: Array) -> Cuts:
        self._refuse_later(origins)
        return Cuts(self._dataset, origins, self.lead)

    def history(self, slots: int, origins: Array | None = None) -> Array:
        """[origin, slot, node]: the last `slots` that each origin knew, oldest first. By default, this one."""
        cuts = self.cuts(self.now if origins is None else origins)
        offsets = np.arange(-slots, 0) - self.gap
        values = cuts.past(offsets)
        if self.baseline:
            made_at, slot = np.divmod(self.clock.slots(cuts.origins, offsets), self.clock.stride)
            values -= self.baseline.of(made_at, slot)
        return values

    def outcomes(self, origins: Array) -> Array:
        """[origin, slot, node] labels as now known: NaN where missing, faulty or excluded, never filled in."""
        cuts = self.cuts(origins)
        values = self._dataset.read(cuts.slots(cuts.block), self._known.repeat(len(origins)))
        for excluded in self.cuts(self.now).events(self._offsets_from_now(origins), "exclude").values():
            values[excluded.reshape(values.shape)] = np.nan
        return values - self.baseline.of(origins[:, None], cuts.block) if self.baseline else values

    def derive[Derived: ByOrigin](
        self, recipe: Callable[[Cuts], Derived], origins: Array
    ) -> Iterator[Derived]:
        """`recipe` for these ascending origins, in batches of bounded size.

        Each origin in a batch is cut at its own moment, so batches are computed once and shared by all the
        models and origins of a process. Rows of later origins are never handed out.
        """
        self._refuse_later(origins)
        size = int(np.clip(_BATCH_CELLS // (self.clock.width * len(self.nodes)), 1, 128))
        batch, index = np.divmod(origins, size)
        for number in np.unique(batch).tolist():
            cuts = Cuts(self._dataset, np.arange(size) + number * size, self.lead)
            whole = self._dataset.remember((recipe, self.lead, number), lambda: recipe(cuts))  # noqa: B023
            yield whole.take(index[batch == number])

    @cached_property
    def _known(self) -> Array:
        return self._dataset.known_rows(self.now)

    def _offsets_from_now(self, origins: Array) -> Array:
        return self.clock.slots(origins - self.origin, np.arange(self.clock.width)).ravel()

    def _refuse_later(self, origins: Array) -> None:
        if len(origins) and origins.max() > self.origin:
            raise LookupError(f"origin {origins.max()} is in the future of this view, cut at {self.origin}")
