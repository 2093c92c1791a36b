"""Many fits at once: what is stored is skipped, the rest goes to the workers, slowest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gtb_platform.errors import StoreError
from gtb_platform.evaluation.metrics import METRICS
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import Task, forecast, forecast_key
from gtb_platform.stages.workers import run_all
from gtb_platform.store import read_json

_OTHER_KEY = (
    "The worker stored this fit under another key: its code, libraries or files differ from this process's, "
    "or changed during the run. Run again."
)


@dataclass(frozen=True)
class Outcome:
    task: Task
    facts: dict[str, Any] = field(default_factory=dict)
    """Parameters, times and errors; empty for a warm-up window that had nothing to forecast."""
    reused: bool = False
    error: str | None = None


def all_tasks(experiment: Experiment) -> list[Task]:
    return [Task(window, fit) for fit in experiment.fits for window in experiment.study.schedule]


def sweep(experiment: Experiment, tasks: Sequence[Task]) -> Iterator[Outcome]:
    """Yields as each task ends. Why one failed is noted in the store, for the results to name it."""
    store, pending = experiment.store, []
    keys: dict[str, str] = {}

    def done(task: Task, reused: bool) -> Outcome:
        folder = store.path("forecasts", keys[str(task)])
        return Outcome(task, read_json(folder / "facts.json") | _errors(experiment, task, folder), reused)

    for task in tasks:
        if task.window not in experiment.windows:
            yield Outcome(task)
            continue
        keys[str(task)] = forecast_key(experiment, task)
        if store.has("forecasts", keys[str(task)]):
            yield done(task, reused=True)
        else:
            pending.append(task)
    # A worker keeps one target's features in memory, so targets go one after the other.
    targets = experiment.study.targets
    pending.sort(key=lambda t: (targets.index(t.fit.target), -_cost(t)))
    work = partial(forecast, experiment)
    for task, error in run_all(
        work, pending, lambda t: t.fit.recipe.spec.runtime, store=store, instant=lambda t: not _cost(t)
    ):
        if error is None and not store.has("forecasts", keys[str(task)]):
            error = StoreError(_OTHER_KEY)
        if error is None:
            yield done(task, reused=False)
        else:
            yield Outcome(task, error=store.note_failure(keys[str(task)], error))


def _cost(task: Task) -> float:
    return sum(recipe.spec.cost for recipe in task.fit.recipe.chain)


def _errors(experiment: Experiment, task: Task, folder: Path) -> dict[str, float]:
    """A first look at the total's error over the window's first day of horizon, to plot across partitions."""
    dataset, origins = experiment.data.dataset(task.fit.target, "total"), experiment.origins(task.window)
    width = dataset.clock.width
    forecasts = np.load(folder / "forecasts.npy", mmap_mode="r")[-len(origins) :, :width]
    total = np.where(np.isnan(forecasts[..., -1]), forecasts[..., :-1].sum(axis=-1), forecasts[..., -1])
    known = np.full(len(origins), len(dataset.series))
    actual = dataset.read(dataset.clock.slots(origins, np.arange(width)), known)[..., 0]
    errors = {name: float(METRICS[name](total, actual, (0, 1))) for name in ("rmse", "mae")}
    return {name: value for name, value in errors.items() if np.isfinite(value)}
