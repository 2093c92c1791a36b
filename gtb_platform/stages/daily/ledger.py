"""Each model's forecasts as they were made, day after day. A revision of the data never changes them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gtb_platform.panel import Array
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.plan import Fit
from gtb_platform.stages.recipes import own_source
from gtb_platform.store import code_version, digest, read_json

_PICKLED = ("clock", "panel", "view", "features", "graphs", "models")
_LIBRARIES = ("numpy", "torch", "torch-geometric", "lightgbm", "statsmodels", "statsforecast")


@dataclass(frozen=True)
class Step:
    """One model's walk over some origins: `forecasts.npy`, `facts.json` and, until pruned, its state."""

    folder: Path
    round: int
    first: int
    last: int
    early: bool
    """Made before its origin, so on incomplete data: no later run builds on it."""

    @classmethod
    def at(cls, folder: Path) -> Step:
        number, first, last, early = map(int, folder.name.split("_"))
        return cls(folder, number, first, last, bool(early))

    @cached_property
    def facts(self) -> dict[str, Any]:
        return read_json(self.folder / "facts.json")

    @property
    def forecasts(self) -> Array:
        """[origin, slot, node + 1]"""
        return np.load(self.folder / "forecasts.npy")

    @property
    def parent(self) -> Step | None:
        """The step whose state it started from. None after a full fit."""
        return Step.at(self.folder.with_name(self.facts["parent"])) if self.facts["parent"] else None

    def state(self, experiment: Experiment, fit: Fit) -> Path:
        """Named after the code and the kinds of input, so that a state made with others is never opened."""
        dataset = experiment.data.dataset(fit.target)
        weather = dataset.weather
        inputs = (
            weather and (weather.panel.nodes, weather.variables, weather.ahead),
            list(dict.fromkeys(event.name for event in dataset.events if event.use == "feature")),
            dataset.country,
            dataset.series.coordinates,
        )
        own = [own_source(recipe.model) for recipe in fit.recipe.chain]
        return self.folder / f"{digest(code_version(*_PICKLED, libraries=_LIBRARIES), own, inputs)}.pickle"


@dataclass(frozen=True)
class Ledger:
    """One model's steps, as a round sees them."""

    folder: Path
    round: int

    @classmethod
    def of(cls, line: Line, experiment: Experiment, fit: Fit, number: int) -> Ledger:
        """Other options, nodes or origins make another model. Another version of the code does not."""
        study, data = experiment.study, experiment.data
        recipes = [
            (r.model, r.seed, [s and s.model_dump(exclude_defaults=True) for s in (r.options, r.graph)])
            for r in fit.recipe.chain
        ]
        task = (fit.target, study.kind(fit.target), data.series.nodes, data.clock, study.weather_mode)
        key = digest(recipes, fit.level, fit.adapt, task, study.derived.get(fit.target), study.delays)
        return cls(line.folder / "steps" / digest(fit.key, key), number)

    @property
    def steps(self) -> list[Step]:
        """Oldest round first."""
        found = map(Step.at, sorted(self.folder.glob("[0-9]*")))
        return [s for s in found if s.round == self.round or (s.round < self.round and not s.early)]

    def by_origin(self) -> dict[int, Step]:
        """The newest step that was made for an origin, or else the first that passed through it."""
        steps = self.steps
        passing = {origin: step for step in reversed(steps) for origin in range(step.first, step.last + 1)}
        return passing | {step.last: step for step in steps}

    def forecasts(self, origins: Array, shape: tuple[int, ...]) -> Array:
        """[origin, *shape], NaN where the model has none."""
        result, steps = np.full((len(origins), *shape), np.nan, np.float32), self.by_origin()
        loaded: dict[Step, Array] = {}
        for index, origin in enumerate(origins.tolist()):
            if step := steps.get(origin):
                if step not in loaded:
                    loaded[step] = step.forecasts
                result[index] = loaded[step][origin - step.first]
        return result


def served(line: Line, known: Experiment, record: dict[str, Any]) -> list[tuple[Fit, Step]]:
    """The step of each model behind an issue."""
    models = [(fit, record["models"].get(fit.key)) for fit in known.fits]
    return [(fit, Step.at(line.folder / "steps" / own["ledger"] / own["step"])) for fit, own in models if own]
