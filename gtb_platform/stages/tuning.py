"""A search for a network's settings, by its error on the last stretch of data before the test period.

Optuna's state is never stored. Its sampler is seeded and each trial's error is in the store, so running a
search again replays it up to where it stopped, and asking for more trials extends it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import yaml

from gtb_platform.errors import ModelError, StudyError, suggest
from gtb_platform.graphs import Graph
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.registry import GROUPS, OWN_OPERATOR
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import Task, model_key
from gtb_platform.stages.graphs import graph, validation_start
from gtb_platform.stages.plan import Fit, entries, plan
from gtb_platform.stages.recipes import validation_error
from gtb_platform.stages.workers import run_all
from gtb_platform.store import code_version, digest, read_json, replacing, write_json
from gtb_platform.study.graph import GraphSettings
from gtb_platform.study.loading import validated
from gtb_platform.study.models import ModelSettings
from gtb_platform.study.study import Study
from gtb_platform.windows import Window

if TYPE_CHECKING:
    import optuna

TUNED = "tuned"
"""The name of the entry that a search adds to the study."""
_FACTOR = 4

Choice = dict[str, Any]
"""A value for each searched setting."""


@dataclass(frozen=True)
class Trial:
    number: int
    """0 is the study's own settings."""
    choice: Choice
    state: str
    """`complete`, `pruned` or `failed`."""
    epochs: int
    error: float | None = None
    """`recipes.joint_rmse` on the validation span, in the target's unit."""
    reason: str | None = None


@dataclass(frozen=True)
class Tuned:
    trials: tuple[Trial, ...]
    best: Trial
    entry: dict[str, Any]
    """For the study's `models`."""
    path: Path
    """The study with that entry."""
    span: tuple[str, str]
    """The first and last local dates validated on."""

    @property
    def table(self) -> pl.DataFrame:
        """Complete trials first, the best on top."""
        rows = [
            {"trial": t.number, "state": t.state, "epochs": t.epochs, "error": t.error, "reason": t.reason}
            | t.choice
            for t in self.trials
        ]
        frame = pl.DataFrame(rows, infer_schema_length=None)
        return frame.sort("epochs", "error", "trial", descending=[True, False, False], nulls_last=True)


def tune(experiment: Experiment, watch: Callable[[Trial], None] = lambda _: None) -> Tuned:
    """Runs the study's search, and writes `$GTB_HOME/tuned/<study>_tuned.yaml`."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    search, settings = _Search(experiment), experiment.study.tuning
    experiment.data.require_usable(search.start.target, search.origin)
    sampler = optuna.samplers.TPESampler(
        seed=experiment.study.seed, n_startup_trials=settings.parallel, constant_liar=True
    )
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=_FACTOR)
    history = optuna.create_study(sampler=sampler, pruner=pruner)
    trials = search.run({0: {}}, rung=settings.rungs - 1)
    watch(trials[0])
    for done in range(0, settings.trials, settings.parallel):
        asked = {done + k + 1: history.ask() for k in range(min(settings.parallel, settings.trials - done))}
        choices = {number: search.propose(trial) for number, trial in asked.items()}
        for rung in range(settings.rungs):
            for result in search.run(choices, rung):
                if ended := _tell(history, asked[result.number], result, rung, settings.rungs):
                    del choices[result.number]
                    trials.append(ended)
                    watch(ended)
    complete = [trial for trial in trials if trial.state == "complete"]
    if not any(trial.number for trial in complete):
        reasons = dict.fromkeys(trial.reason for trial in trials if trial.reason)
        raise ModelError("No trial could be completed:\n  " + "\n  ".join(map(str, reasons)))
    best = min(complete, key=lambda trial: (trial.error, trial.number))
    return Tuned(tuple(trials), best, search.entry(best.choice), search.write(best.choice), search.span)


def _tell(
    history: "optuna.Study", asked: "optuna.Trial", result: Trial, rung: int, rungs: int
) -> Trial | None:
    """The trial as it ended, or None when it goes on to the next rung."""
    from optuna.trial import TrialState

    if result.error is None:
        history.tell(asked, state=TrialState.FAIL)
        return result
    if rung == rungs - 1:
        history.tell(asked, result.error)
        return result
    asked.report(result.error, _FACTOR**rung)
    if not asked.should_prune():
        return None
    history.tell(asked, state=TrialState.PRUNED)
    return replace(result, state="pruned")


class _Search:
    """Turns choices into entries of the study, so that what is tried is exactly what is written."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.study = experiment, experiment.study
        self.start = _starting_fit(self.study)
        self.epochs = self.start.recipe.options.epochs  # type: ignore[attr-defined]
        self.window = Window(self.study.test[0], experiment.windows[-1].last)
        self.origin = int(experiment.origins(self.window)[0])
        for name in self._space.get("operator", ()):
            if not _is_operator(name):
                advice = suggest(name, GROUPS["operators"])
                raise StudyError(f"tuning.space.operator: '{name}' is not a convolution. {advice}")
        for name, values in self._space.items():
            for value in values:
                self._fit({name: value})

    @cached_property
    def _space(self) -> dict[str, Sequence[Any]]:
        recipe = self.start.recipe
        applies = {
            "operator": _is_operator(recipe.model),
            "graph": recipe.graph is not None and self.start.level == "nodes",
            "layers": recipe.model not in (*GROUPS["cells"], "lstm"),
        }
        return {
            name: values for name, values in self.study.tuning.space if values and applies.get(name, True)
        }

    @property
    def span(self) -> tuple[str, str]:
        clock, target = self.experiment.data.clock, self.start.target
        last = self.origin - self.experiment.data.dataset(target).settled(0)
        origins = np.array([validation_start(self.experiment, target, self.origin), last])
        first, end = np.datetime_as_string(clock.local(origins * clock.stride), "D").tolist()
        return first, end

    def propose(self, trial: "optuna.Trial") -> Choice:
        return {
            name: float(f"{trial.suggest_float(name, *values, log=True):.3g}")
            if name == "rate"
            else trial.suggest_categorical(name, values)
            for name, values in self._space.items()
        }

    def entry(self, choice: Choice) -> dict[str, Any]:
        start = self.start
        listed = (e for e in entries(self.study) if e.label == start.parent and _suits(self.study, e, start))
        entry = next(listed, ModelSettings(model=start.recipe.model)).model_dump(
            mode="json", exclude_unset=True
        )
        entry |= {"name": TUNED, "targets": [start.target]}
        options = entry.get("options", {}) | {
            k: v for k, v in choice.items() if k not in ("operator", "graph")
        }
        if choice.get("operator", entry["model"]) != entry["model"]:
            entry["model"] = choice["operator"]
            options.pop("arguments", None)
        if "graph" in choice and start.recipe.graph:
            unused = (
                None
                if choice["graph"] == "supplied" or not start.recipe.graph.path
                else {"path", "neighbours"}
            )
            kept = start.recipe.graph.model_dump(mode="json", exclude_unset=True, exclude=unused)
            entry["graph"] = kept | {"method": choice["graph"]}
        return entry | {"options": options}

    def write(self, choice: Choice) -> Path:
        given, store = self._given(choice), self.experiment.store
        given["name"] = f"{self.study.name.removesuffix('_' + TUNED)[:54]}_{TUNED}"
        if self.experiment.folders:
            store.note("inputs", given["name"], self.experiment.folders)
        path = store.home / TUNED / f"{given['name']}.yaml"
        with replacing(path) as draft:
            draft.write_text(yaml.safe_dump(given, sort_keys=False, allow_unicode=True), encoding="utf-8")
        return path

    def run(self, choices: dict[int, Choice], rung: int) -> list[Trial]:
        """In the order given, whichever worker ends first."""
        store = self.experiment.store
        epochs = max(self.epochs // _FACTOR ** (self.study.tuning.rungs - 1 - rung), 1)
        fits = {number: self._fit(choice | {"epochs": epochs}) for number, choice in choices.items()}
        code = code_version("stages/tuning")
        keys = {
            n: digest(model_key(self.experiment, Task(self.window, fit)), code) for n, fit in fits.items()
        }
        pending = {key: fits[number] for number, key in keys.items() if not store.has("trials", key)}
        work = partial(_evaluate, self.experiment, self.origin)
        ended = run_all(work, list(pending.items()), lambda _: "torch", store=store) if pending else ()
        crashes: dict[str, dict[str, Any]] = {
            key: {"reason": f"{type(error).__name__}: {error}"} for (key, _), error in ended if error
        }
        found = {
            n: crashes.get(key) or read_json(store.path("trials", key) / "trial.json")
            for n, key in keys.items()
        }
        return [
            Trial(
                n,
                choices[n],
                "complete" if "error" in f else "failed",
                epochs,
                f.get("error"),
                f.get("reason"),
            )
            for n, f in found.items()
        ]

    def _given(self, choice: Choice) -> dict[str, Any]:
        others = [
            e.model_dump(mode="json", exclude_unset=True) for e in self.study.models if e.label != TUNED
        ]
        return self.study.model_dump(mode="json", exclude_unset=True) | {
            "models": [*others, self.entry(choice)]
        }

    def _fit(self, choice: Choice) -> Fit:
        return plan(validated(Study, self._given(choice), "tuning.space"), [TUNED])[0]


def _is_operator(name: str) -> bool:
    return name in GROUPS["operators"] or name.startswith(OWN_OPERATOR)


def _suits(study: Study, entry: ModelSettings, fit: Fit) -> bool:
    """Entries may share a name when they are for other targets."""
    return fit.target in (entry.targets or study.targets) and (
        bool(entry.targets) or not entry.kinds or study.kind(fit.target) in entry.kinds
    )


def _starting_fit(study: Study) -> Fit:
    model, target = study.tuning.model, study.tuning.target
    if target and target not in study.targets:
        raise StudyError(f"tuning.target: there is no target '{target}'. {suggest(target, study.targets)}")
    if model:
        fits = [fit for fit in plan(study, [model]) if isinstance(fit.recipe.options, NetworkOptions)]
    else:
        fits = [fit for fit in (*plan(study), *plan(study, ["GraphConv"])) if fit.recipe.graph]
    for fit in fits:
        if fit.target == (target or fit.target):
            return fit
    raise StudyError(f"tuning.model: '{model or 'GraphConv'}' is not a network of {target or 'any target'}.")


def _evaluate(experiment: Experiment, origin: int, trial: tuple[str, Fit]) -> None:
    """A model that cannot be fitted is a result too, and is stored like one."""
    (key, fit), data = trial, experiment.data
    start = validation_start(experiment, fit.target, origin)

    def graph_of(settings: GraphSettings) -> Graph:
        # `graph` itself steps back by the holdout, so this one is built from what `start` knew.
        built_at = start + data.holdout
        return (
            Graph.identity(1) if fit.level == "total" else graph(experiment, settings, fit.target, built_at)
        )

    def evaluate(folder: Path) -> None:
        try:
            error = validation_error(fit.recipe, graph_of, data.view(fit.target, fit.level, origin), start)
            if not np.isfinite(error):
                raise ModelError("The validation span has no value to score a forecast on.")
            write_json(folder / "trial.json", {"error": error})
        except ModelError as failure:
            write_json(folder / "trial.json", {"reason": str(failure)})

    experiment.store.once("trials", key, evaluate)
