"""A search for a network's settings, by its error on the last stretch of data before the test period.

Optuna's state is never stored. Its sampler is seeded and each trial's error is in the store, so running a
search again replays it up to where it stopped, and asking for more trials extends it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import yaml

from gtb_platform.errors import ModelError, worded
from gtb_platform.graphs import Graph
from gtb_platform.models.options import NetworkOptions
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import Task, model_key
from gtb_platform.stages.graphs import graph, validation_start
from gtb_platform.stages.plan import Fit
from gtb_platform.stages.recipes import validation_error
from gtb_platform.stages.tuning_space import TUNED, Choice, Space
from gtb_platform.stages.workers import run_all
from gtb_platform.store import code_version, digest, read_json, replacing, write_json
from gtb_platform.study.graph import GraphSettings
from gtb_platform.windows import Window

if TYPE_CHECKING:
    import optuna

_FACTOR = 4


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
        return frame.sort(pl.col("state") != "complete", -pl.col("epochs"), "error", "trial", nulls_last=True)


def tune(experiment: Experiment, watch: Callable[[Trial], None] = lambda _: None) -> Tuned:
    """Runs the study's search, and writes `$GTB_HOME/tuned/<study>_tuned.yaml`."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, settings = Space(experiment.study), experiment.study.tuning
    window = Window(experiment.study.test[0], experiment.windows[-1].last)
    target, origin = space.start.target, int(experiment.origins(window)[0])
    experiment.data.require_usable(target, origin)
    run = partial(_run, experiment, space, window)
    sampler = optuna.samplers.TPESampler(
        seed=experiment.study.seed, n_startup_trials=settings.parallel, constant_liar=True
    )
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=_FACTOR)
    history = optuna.create_study(sampler=sampler, pruner=pruner)
    trials = run({0: {}}, settings.rungs - 1)
    watch(trials[0])
    for done in range(0, settings.trials, settings.parallel):
        asked = {done + k + 1: history.ask() for k in range(min(settings.parallel, settings.trials - done))}
        choices = {number: _propose(space, trial) for number, trial in asked.items()}
        for rung in range(settings.rungs):
            for result in run(choices, rung):
                if ended := _tell(history, asked[result.number], result, rung, settings.rungs):
                    del choices[result.number]
                    trials.append(ended)
                    watch(ended)
    complete = [trial for trial in trials if trial.state == "complete"]
    if not any(trial.number for trial in complete):
        reasons = dict.fromkeys(trial.reason for trial in trials if trial.reason)
        raise ModelError("No trial could be completed:\n  " + "\n  ".join(map(str, reasons)))
    best = min(complete, key=lambda trial: (trial.error, trial.number))
    span, entry = _span(experiment, target, origin), space.entry(best.choice)
    # The entry outlives this study's test period, and its scores on an earlier one would flatter it.
    entry["tuned_until"] = str(window.first - timedelta(days=1))
    entry["note"] = f"Tuned on data up to {entry['tuned_until']}: only later scores are out of sample."
    return Tuned(tuple(trials), best, entry, _write(experiment, space.study_with(entry)), span)


def _tell(history: optuna.Study, asked: optuna.Trial, result: Trial, rung: int, rungs: int) -> Trial | None:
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


def _propose(space: Space, trial: optuna.Trial) -> Choice:
    return {
        name: float(f"{trial.suggest_float(name, *values, log=True):.3g}")
        if name == "rate"
        else trial.suggest_categorical(name, values)
        for name, values in space.values.items()
    }


def _span(experiment: Experiment, target: str, origin: int) -> tuple[str, str]:
    clock, last = experiment.data.clock, origin - experiment.data.dataset(target).settled(0)
    origins = np.array([validation_start(experiment, target, origin), last])
    first, end = np.datetime_as_string(clock.local(origins * clock.stride), "D").tolist()
    return first, end


def _write(experiment: Experiment, study: dict[str, Any]) -> Path:
    name, store = f"{study['name'].removesuffix('_' + TUNED)[:54]}_{TUNED}", experiment.store
    if experiment.folders:
        store.note("inputs", name, experiment.folders)
    path = store.home / TUNED / f"{name}.yaml"
    with replacing(path) as draft:
        text = yaml.safe_dump(study | {"name": name}, sort_keys=False, allow_unicode=True)
        draft.write_text(text, encoding="utf-8")
    return path


def _run(
    experiment: Experiment, space: Space, window: Window, choices: dict[int, Choice], rung: int
) -> list[Trial]:
    """In the order given, whichever worker ends first."""
    store, options = experiment.store, space.start.recipe.options
    assert isinstance(options, NetworkOptions)
    epochs = max(options.epochs // _FACTOR ** (experiment.study.tuning.rungs - 1 - rung), 1)
    fits = {number: space.fit(choice | {"epochs": epochs}) for number, choice in choices.items()}
    code = code_version("stages/tuning", "stages/graphs")
    keys = {number: digest(model_key(experiment, Task(window, fit)), code) for number, fit in fits.items()}
    pending = {key: fits[number] for number, key in keys.items() if not store.has("trials", key)}
    work = partial(_evaluate, experiment, int(experiment.origins(window)[0]))
    ended = run_all(work, list(pending.items()), lambda _: "torch", store=store) if pending else ()
    crashes = {key: {"reason": worded(error)} for (key, _), error in ended if error}
    trials = []
    for number, key in keys.items():
        found: dict[str, Any] = crashes.get(key) or read_json(store.path("trials", key) / "trial.json")
        trials.append(
            Trial(number, choices[number], "complete" if "error" in found else "failed", epochs, **found)
        )
    return trials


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
