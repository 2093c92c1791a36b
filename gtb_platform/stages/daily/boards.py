"""Boards over a line's ledger, so that a day goes through the very combination that a backtest does."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from gtb_platform.models.options import PersistenceOptions
from gtb_platform.models.protocol import Context
from gtb_platform.panel import Array
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import walk_models
from gtb_platform.stages.plan import Fit, Recipe
from gtb_platform.store import Store

FALLBACK = "fallback"
_FALLBACK_HISTORY = 42
"""Origins that the fallback's own intervals are learnt from."""


@dataclass(eq=False)
class DayBoard(Board):
    """Forecasts [origin, slot, node + 1] handed in by fit. `tested` starts at `shown`: by default, the last."""

    span: Array
    members: list[tuple[Fit, Array]]
    shown: int = -1
    left_out: dict[str, str] = field(default_factory=dict)

    @cached_property
    def origins(self) -> Array:
        return self.span

    @cached_property
    def tested(self) -> slice:
        return slice(self.shown % len(self.span), None)

    @cached_property
    def key(self) -> str:
        """Each board has a scratch store to itself."""
        return "day"

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        return tuple(fit for fit, _ in self.members)

    def stored(self, fit: Fit) -> Array:
        return next(forecasts for other, forecasts in self.members if other is fit)


def in_scratch(known: Experiment, folder: Path) -> Experiment:
    """The same data with a throwaway store: a day's working arrays are of no use the day after."""
    scratch = copy.copy(known)
    scratch.store = Store(folder)
    vars(scratch).update(data=known.data, fits=known.fits)
    return scratch


def fallback_members(known: Experiment, origin: int) -> tuple[Array, list[tuple[Fit, Array]]]:
    """Persistence of each target, up to this origin. It has nothing to fit, so it cannot hang or diverge."""
    origins, recipe = (
        np.arange(origin - _FALLBACK_HISTORY, origin + 1),
        Recipe("persistence", PersistenceOptions(), 0),
    )
    members = []
    for target in dict.fromkeys(fit.target for fit in known.fits):
        fit = Fit(target, FALLBACK, recipe, "nodes", adapt=False, expert=True, key=f"{target}:{FALLBACK}")
        models = [recipe.spec.load()(recipe.options, Context(recipe.model))] * known.data.clock.leads
        members.append((fit, walk_models(known, fit, models, origins, adapt=False)))
    return origins, members
