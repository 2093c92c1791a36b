"""Stored forecasts laid side by side with the outcomes: what aggregation, scores and exports start from."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gtb_platform.combination.hierarchy import Hierarchy
from gtb_platform.errors import ModelError
from gtb_platform.panel import Array
from gtb_platform.sources.tables.groups import read_groups
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import Task, forecast_key
from gtb_platform.stages.plan import Fit
from gtb_platform.store import code_version, digest, read_json

Rows = dict[str, Array]
"""Forecasts by name, each [origin, slot of the horizon, series], the series in the hierarchy's order."""

_MOST_STOOD_IN = 0.1


@dataclass(eq=False)
class Board:
    """Reads the store and never fits: a model whose forecasts are not there is named and left out."""

    experiment: Experiment

    @cached_property
    def origins(self) -> Array:
        """Those of the warm-up, then those of the test period."""
        return np.concatenate([self.experiment.walked(window) for window in self.experiment.windows])

    @cached_property
    def tested(self) -> slice:
        first = self.experiment.data.clock.origins(*self.experiment.study.test)[0]
        return slice(int(np.searchsorted(self.origins, first)), None)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        groups, nodes = self.experiment.study.groups, self.experiment.data.series.nodes
        members = read_groups(groups, nodes) if isinstance(groups, Path) else groups
        return Hierarchy(nodes, members)

    @cached_property
    def key(self) -> str:
        """Of everything that the results depend on."""
        study, data = self.experiment.study, self.experiment.data
        return digest(
            [
                (fit.key, fit.expert, fit.note, [self._stored(*pair) for pair in self._tasks(fit)])
                for fit in self.fits
            ],
            self.left_out,
            [data.series.values, data.series.flags, study.derived, study.test, study.combination],
            [self.targets, self.hierarchy.names, self.hierarchy.sums.indices, self.hierarchy.sums.indptr],
            code_version("combination", "evaluation", "stages"),
        )

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        """Those with forecasts in the test period."""
        first = self.experiment.study.test[0]
        fits = tuple(
            fit
            for fit in self.experiment.fits
            if any(self._stored(task, key) and task.window.last >= first for task, key in self._tasks(fit))
        )
        if not fits:
            reasons = "\n  ".join(dict.fromkeys(self.left_out.values()))
            raise ModelError(f"No model has forecasts for the test period:\n  {reasons}")
        return fits

    @cached_property
    def left_out(self) -> dict[str, str]:
        """Why each absent model and window is so."""
        store = self.experiment.store
        return {
            str(task): (store.recall("failures", key) or {"reason": "It has not been run."})["reason"]
            for fit in self.experiment.fits
            for task, key in self._tasks(fit)
            if not self._stored(task, key)
        }

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """Those with forecasts. A derived one needs its own, or all of its components'."""
        study, fitted = self.experiment.study, {fit.target for fit in self.fits}
        composed = {name for name, derived in study.derived.items() if set(derived.terms) <= fitted}
        return tuple(name for name in study.targets if name in fitted | composed)

    def fits_of(self, target: str) -> list[Fit]:
        return [fit for fit in self.fits if fit.target == target]

    def facts(self, fit: Fit) -> dict[str, Any]:
        """Parameters of the last window's model, and CPU seconds over all windows."""
        folders = [
            self.experiment.store.path("forecasts", key)
            for t, key in self._tasks(fit)
            if self._stored(t, key)
        ]
        facts = [read_json(folder / "facts.json") for folder in folders]
        times = {name: sum(fact[name] for fact in facts) for name in ("fit_seconds", "walk_seconds")}
        return {"parameters": facts[-1]["parameters"], **times}

    def models(self, target: str, only: str | None = None) -> Rows:
        """Each fit's forecasts, and the mean of the seeds of a model that has several. `only` names one model."""
        rows, seeds = {}, defaultdict(list)
        for fit in self.fits_of(target):
            if only in (None, fit.parent):
                rows[fit.name] = self._load(fit)
                if fit.one_of_seeds:
                    seeds[fit.parent].append(rows[fit.name])
        return rows | {name: np.mean(runs, axis=0) for name, runs in seeds.items()}

    @cached_property
    def components(self) -> dict[str, Rows]:
        """For `final.all_rows` to keep the rows of the targets that derived ones are made of."""
        return {}

    def blocks(self, target: str) -> list[tuple[slice, Array, Array]]:
        """For each day of the horizon: its slots, its outcomes, and how many of them each origin knows.

        Outcomes are as they stood when first complete. A fault found later must not change a past weight.
        """
        dataset = self.experiment.data.dataset(target)
        clock, blocks = dataset.clock, []
        for lead in range(clock.leads):
            offsets, late = np.arange(clock.width) + lead * clock.width, dataset.settled(lead)
            values = dataset.read(clock.slots(self.origins, offsets), dataset.known_rows(self.origins + late))
            known = np.searchsorted(self.origins, self.origins - late, side="right")
            blocks.append((slice(offsets[0], offsets[-1] + 1), self._lessons(target, values), known))
        return blocks

    def with_sums(self, target: str, leaves: Array, origins: slice = slice(None)) -> Array:
        """Adds groups and total to [origin, step, node]. Meters that are not in service count for nothing."""
        idle = self.idle(target)[origins, None]
        return self.hierarchy.expand(np.where(idle & np.isnan(leaves), 0, leaves) if idle.any() else leaves)

    def _lessons(self, target: str, values: Array) -> Array:
        """`with_sums` for weights and intervals. Among many meters some are always missing, so their earlier
        mean stands in for them in a sum, while they make up little of it."""
        outcomes, seen = self.with_sums(target, values), np.isfinite(values)
        sums, uppers = outcomes[..., values.shape[2] :], self.hierarchy.uppers
        if self.metered(target) and np.isnan(sums).any():
            usual = np.nancumsum(values, axis=0) / np.maximum(seen.cumsum(axis=0, dtype=np.float32), 1)
            filled = np.where(seen, values, usual * ~self.idle(target)[:, None])
            close = uppers(np.abs(filled) * ~seen) < _MOST_STOOD_IN * uppers(np.abs(filled))
            np.copyto(sums, uppers(filled), where=np.isnan(sums) & close)
        return outcomes

    def metered(self, target: str) -> bool:
        study = self.experiment.study
        names = study.derived[target].terms if target in study.derived else [target]
        return all(study.kind(name) in ("meter", "net") for name in names)

    def idle(self, target: str) -> Array:
        """[origin, node]: meters with no value in the two long seasons before.

        A silent region is a fault, and so is the silence of every meter at once.
        """
        silent = self.silence(target) >= 2 * self.experiment.data.clock.seasons[1]
        return self.metered(target) & silent & ~silent.all(axis=1, keepdims=True)

    def silence(self, target: str) -> Array:
        """[origin, node]: how many of the last slots that each origin should know are missing, up to a bound."""
        if target not in self._silences:
            dataset = self.experiment.data.dataset(target)
            offsets = -1 - dataset.gap - np.arange(2 * dataset.clock.seasons[1])
            known, slots = dataset.known_rows(self.origins), dataset.clock.slots(self.origins, offsets)
            silence = np.zeros((len(slots), len(dataset.series.nodes)), int)
            for index in np.flatnonzero(np.isnan(dataset.read(slots[:, :1], known)).any(axis=(1, 2))):
                seen = np.isfinite(dataset.read(slots[index, None], known[index, None])[0])
                silence[index] = np.where(seen.any(axis=0), seen.argmax(axis=0), len(offsets))
            self._silences[target] = silence
        return self._silences[target]

    @cached_property
    def _silences(self) -> dict[str, Array]:
        return {}

    @cached_property
    def _keys(self) -> dict[str, list[tuple[Task, str]]]:
        experiment = self.experiment
        tasks = {fit.key: [Task(window, fit) for window in experiment.windows] for fit in experiment.fits}
        return {name: [(task, forecast_key(experiment, task)) for task in own] for name, own in tasks.items()}

    @cached_property
    def _present(self) -> set[str]:
        """Taken once, so that a run beside this one cannot change the results under their key."""
        keys = (key for tasks in self._keys.values() for _, key in tasks)
        return {key for key in keys if self.experiment.store.has("forecasts", key)}

    def _tasks(self, fit: Fit) -> list[tuple[Task, str]]:
        return self._keys[fit.key]

    def _stored(self, task: Task, key: str) -> str | None:
        return key if key in self._present else None

    def stored(self, fit: Fit) -> Array:
        """[origin, slot, node + 1] as the fit's walks gave them; NaN in a window that is absent."""
        clock, nodes = self.experiment.data.clock, len(self.hierarchy.leaves)
        stored = np.full((len(self.origins), clock.leads * clock.width, nodes + 1), np.nan, np.float32)
        for task, key in self._tasks(fit):
            if self._stored(task, key):
                rows = np.searchsorted(self.origins, self.experiment.walked(task.window))
                stored[rows] = np.load(self.experiment.store.path("forecasts", key) / "forecasts.npy")
        return stored

    def _load(self, fit: Fit) -> Array:
        stored = self.stored(fit)
        forecasts = self.with_sums(fit.target, stored[..., :-1])
        np.copyto(forecasts[..., -1], stored[..., -1], where=np.isfinite(stored[..., -1]))
        return forecasts
