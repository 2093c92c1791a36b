"""Explanations of stored models, made in the workers at a bounded cost. One that fails costs nothing else.

A model is explained as it was first fitted, before the test period, on that period's origins. So one set of
weights and one graph are seen through the seasons, always out of sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from gtb_platform.clock import to_local
from gtb_platform.errors import GtbError, suggest
from gtb_platform.explain.effects import local_effects, own_terms
from gtb_platform.explain.rankings import ATTENTIVE, edge_rankings
from gtb_platform.panel import Array
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import Task, model_key, trained
from gtb_platform.stages.plan import CONTROLS, Fit
from gtb_platform.stages.scoring import table
from gtb_platform.stages.workers import run_all
from gtb_platform.store import code_version, digest

_ADDITIVE = "additive_graph"
_KIND = "explanations"
_FEWEST_ORIGINS = 5
_MOST_ORIGINS = 400
_MOST_CELLS = 400_000
"""Origins x slots x nodes that are looked at, though never fewer origins than a week has."""
_SLOWEST = 50
"""The cost of a model past which it is explained only if the study names it."""

Frames = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Job:
    task: Task
    part: Literal["effects", "edges"]
    seconds: float = 0


@dataclass(frozen=True)
class Explanations:
    folders: dict[str, dict[str, list[Path]]]
    """By target, then by model."""
    notes: list[str]
    """What was not explained, and why."""

    def frames(self, target: str) -> dict[str, Frames]:
        """By model."""
        return {
            model: {
                path.stem: pl.read_parquet(path) for folder in folders for path in folder.glob("*.parquet")
            }
            for model, folders in self.folders.get(target, {}).items()
        }


def explain(board: Board) -> Explanations:
    """Make the explanations that the store lacks."""
    experiment, store, wanted = board.experiment, board.experiment.store, _jobs(board)
    pending = [
        job
        for job in wanted
        if not store.has(_KIND, _key(experiment, job))
        and store.has("models", model_key(experiment, job.task))
    ]
    if not pending:
        return _stored(board, wanted)
    limit = 120 + 10 * experiment.study.report.explain_seconds
    # A model's jobs go to one worker, which then imports its library and computes its features once.
    bundles = [tuple(jobs) for _, jobs in groupby(sorted(pending, key=_model), _model)]
    work = partial(_explain_all, experiment)
    try:
        ended = list(run_all(work, bundles, lambda jobs: jobs[0].task.fit.recipe.spec.runtime, limit, store))
    except GtbError as error:
        ended = [(jobs, error) for jobs in bundles]
    for jobs, failure in ended:
        if failure:
            for job in jobs:
                store.note_failure(_key(experiment, job), failure)
    return _stored(board, wanted)


def explanations(board: Board) -> Explanations:
    """Those that are stored."""
    return _stored(board, _jobs(board))


def _stored(board: Board, jobs: list[Job]) -> Explanations:
    experiment, found = board.experiment, Explanations({}, [])
    for job in jobs:
        key, fit = _key(experiment, job), job.task.fit
        if experiment.store.has(_KIND, key):
            found.folders.setdefault(fit.target, {}).setdefault(fit.name, []).append(
                experiment.store.path(_KIND, key)
            )
        else:
            failure = experiment.store.recall("failures", key) or {
                "reason": "Not run, or the model is not stored."
            }
            found.notes.append(f"The {job.part} of {fit.key} are not explained. {failure['reason']}")
    wanted, names = experiment.study.report.explain, [fit.parent for fit in board.fits]
    found.notes.extend(
        f"report.explain: this run has no model '{name}'. {suggest(name, names)}"
        for name in (wanted if isinstance(wanted, tuple) else ())
        if name not in names
    )
    return found


def _jobs(board: Board) -> list[Job]:
    experiment, settings = board.experiment, board.experiment.study.report
    if not settings.explain or len(board.origins[board.tested]) < _FEWEST_ORIGINS:
        return []
    window = next(window for window in experiment.windows if window.last >= experiment.study.test[0])
    ranked = [fit for fit in _ranked(board) if str(Task(window, fit)) not in board.left_out]
    if isinstance(settings.explain, tuple):
        effects = _firsts(
            [fit for fit in ranked if fit.parent in settings.explain], lambda f: (f.target, f.parent)
        )
        edges = [fit for fit in effects if _has_edges(fit)]
    else:
        learners = [
            fit for fit in ranked if fit.recipe.spec.family != "naive" and fit.recipe.spec.cost <= _SLOWEST
        ]
        additive = [fit for fit in learners if fit.recipe.model == _ADDITIVE]
        effects = _firsts([*_firsts(learners, lambda fit: fit.target), *additive[:1]], lambda fit: fit.key)
        edges = sorted(filter(_has_edges, learners), key=lambda fit: fit.recipe.model not in ATTENTIVE)[:1]
    seconds = settings.explain_seconds / max(len(effects) + len(edges), 3)
    jobs = [Job(Task(window, fit), "effects", seconds) for fit in effects]
    return jobs + [Job(Task(window, fit), "edges", seconds) for fit in edges]


def _ranked(board: Board) -> list[Fit]:
    """By target, in the leaderboard's order: one that forecast only some easy days is not the best."""
    rows = table(board, "leaderboard").select("target", "model").rows()
    places = {row: place for place, row in enumerate(rows)}
    fits = [fit for fit in board.fits if fit.variant not in CONTROLS and fit.recipe.spec.family != "supplied"]

    def rank(fit: Fit) -> tuple[int, int]:
        plain = places[fit.target, fit.name]
        return board.targets.index(fit.target), places.get((fit.target, f"{fit.name}@direct"), plain)

    return sorted(fits, key=rank)


def _firsts(fits: list[Fit], key: Callable[[Fit], object]) -> list[Fit]:
    found: dict[object, Fit] = {}
    for fit in fits:
        found.setdefault(key(fit), fit)
    return list(found.values())


def _has_edges(fit: Fit) -> bool:
    recipe = fit.recipe
    plain = recipe.base is None and fit.level == "nodes" and recipe.spec.runtime == "torch"
    return (
        plain
        and recipe.spec.family != "window"
        and recipe.graph is not None
        and recipe.graph.method != "identity"
    )


def _origins(experiment: Experiment, fit: Fit) -> Array:
    """Of the test period. The first is left out, as a model is readied on the origin before each one."""
    data = experiment.data
    origins = data.clock.origins(*experiment.study.test)[1:]
    cells = data.clock.width * (len(data.series.nodes) if fit.level == "nodes" else 1)
    count = int(np.clip(_MOST_CELLS // cells, 7, _MOST_ORIGINS))
    # A hybrid has to walk through every origin up to the last, so a large study takes the first ones.
    if count < 28 or count >= len(origins):
        return origins[:count]
    return np.sort(np.random.default_rng(0).choice(origins, count, replace=False))


def _key(experiment: Experiment, job: Job) -> str:
    origins = _origins(experiment, job.task.fit)
    known = experiment.data.digest(job.task.fit.target, int(origins[-1]), int(origins[-1]))
    code = code_version("explain", "stages/explanation")
    return digest(model_key(experiment, job.task), job.part, job.seconds, origins, known, code)


def _model(job: Job) -> str:
    return str(job.task)


def _explain_all(experiment: Experiment, jobs: tuple[Job, ...]) -> None:
    for job in jobs:
        try:
            experiment.store.once(_KIND, _key(experiment, job), partial(_write, experiment, job))
        except Exception as error:
            experiment.store.note_failure(_key(experiment, job), error)


def _write(experiment: Experiment, job: Job, folder: Path) -> None:
    fit, clock = job.task.fit, experiment.data.clock
    model, origins = trained(experiment, job.task)[0], _origins(experiment, fit)
    dataset = experiment.data.dataset(fit.target, fit.level)
    starts = to_local(clock.edge(origins * clock.stride), clock.timezone).astype("datetime64[ms]")
    if job.part == "effects":
        made = own_terms(model, dataset, origins) | local_effects(model, dataset, origins, job.seconds)
    else:
        made = edge_rankings(model, dataset, origins, starts.astype("datetime64[D]"), job.seconds)
    dates = pl.DataFrame({"origin": origins, "time": starts})
    for name, frame in made.items():
        dated = frame.join(dates, on="origin", maintain_order="left") if "origin" in frame.columns else frame
        dated.write_parquet(folder / f"{name}.parquet")
