"""What a worker does for one model in a daily run: load it or fit it, walk on, test it, and store the step."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from gtb_platform.models.protocol import Model
from gtb_platform.panel import Array
from gtb_platform.stages.daily import serving, snapshots, states
from gtb_platform.stages.daily.ledger import Ledger, Step
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import Task, fit_models, model_key, trained, walk_models
from gtb_platform.stages.plan import Fit
from gtb_platform.store import write_json
from gtb_platform.view import View
from gtb_platform.windows import Window

Action = Literal["refit", "update", "hold", "pinned"]


@dataclass(frozen=True)
class Move:
    fit: Fit
    ledger: Ledger
    action: Action
    window: Window
    """Whose full fit the model descends from."""
    parent: Step | None
    first: int
    last: int
    trouble: str | None = None
    """Why the move that was meant to be made was not."""

    @property
    def adapt(self) -> bool:
        return self.fit.adapt and self.action in ("refit", "update")


@dataclass(frozen=True)
class Round:
    """What all the moves of one run share."""

    line: Line
    known: Experiment
    snapshot: str
    number: int
    origin: int
    early: bool

    def ledger(self, fit: Fit) -> Ledger:
        return Ledger.of(self.line, self.known, fit, self.number)


def is_supplied(fit: Fit) -> bool:
    """Such a model holds the forecasts that it was given, so it must read them again every day."""
    return fit.recipe.chain[-1].spec.family == "supplied"


def marker(move: Move) -> Path:
    """Exists once a worker has taken the move up, which tells a hung one from those queued behind it."""
    return move.ledger.folder / f".started-{move.ledger.round}-{move.last}-{move.action}"


def make(run: Round, move: Move) -> None:
    move.ledger.folder.mkdir(parents=True, exist_ok=True)
    marker(move).touch()
    known, fit, started = run.known, move.fit, time.process_time()
    models, forecasts = _walk(run.line, known, move)
    # Taken before the test, which must leave no trace in tomorrow's model.
    state = None if is_supplied(fit) else states.State.of(run.line, models)
    today = move.last == run.origin
    facts = {
        "fit": fit.key,
        "action": move.action,
        "window": move.window.key,
        "parent": move.parent and move.parent.folder.name,
        "trouble": move.trouble,
        "snapshot": run.snapshot,
        "test": _examine(known, move, models[0], forecasts) if today else {},
        "seconds": time.process_time() - started,
    }
    name = f"{run.number:06d}_{move.first}_{move.last}_{int(run.early and today)}"

    def fill(folder: Path) -> None:
        np.save(folder / "forecasts.npy", forecasts)
        write_json(folder / "facts.json", facts)
        if state:
            state.save(folder / Step.at(folder.with_name(name)).state(known, fit).name)

    run.line.store.once(f"{run.line.kind}/steps/{move.ledger.folder.name}", name, fill)


def remake(line: Line, step: Step, models: list[Model] | None = None) -> tuple[list[Model], Array]:
    """A past step again, on the data that it had, from `models` or else from its parent's state."""
    with snapshots.restored(line, step.facts["snapshot"]) as known:
        fit = next(fit for fit in known.fits if fit.key == step.facts["fit"])
        ledger = Ledger(step.folder.parent, step.round)
        move = Move(fit, ledger, step.facts["action"], window_of(step), step.parent, step.first, step.last)
        return _walk(line, known, move, models)


def window_of(step: Step) -> Window:
    """Only its start matters to a fit; a year holds an origin whatever the step."""
    first = np.datetime64(step.facts["window"])
    return Window(first.item(), (first + np.timedelta64(366, "D")).item())


def _walk(
    line: Line, known: Experiment, move: Move, models: list[Model] | None = None
) -> tuple[list[Model], Array]:
    fit, start = move.fit, int(known.origins(move.window)[0])
    if models is None and move.parent:
        models = _state_after(line, known, fit, move.parent, move.action == "pinned")
    elif models is None and is_supplied(fit):
        models = fit_models(known, fit, start)
    elif models is None:
        task = Task(move.window, fit)
        if not known.store.has("models", key := model_key(known, task)):
            # Tells pruning that the entry is this line's.
            (move.ledger.folder / f"fitted-{move.window.key}-{key}").touch()
        models = trained(known, task)
    origins = np.arange(move.first, move.last + 1)
    spans = ((origins[origins < start], False), (origins[origins >= start], move.adapt))
    parts = [walk_models(known, fit, models, span, adapt) for span, adapt in spans if len(span)]
    return models, np.concatenate(parts)


def _state_after(line: Line, known: Experiment, fit: Fit, step: Step, keep: bool) -> list[Model]:
    """A state that is pruned or damaged is computed again, from the nearest one before it or a full fit."""
    lost: list[Step] = []
    ancestor: Step | None = step
    models = None
    while ancestor and models is None:
        # A damaged pickle can raise nearly anything.
        with suppress(Exception):
            models = states.load(line, ancestor.state(known, fit))
        if models is None:
            lost.append(ancestor)
            ancestor = ancestor.parent
    for again in reversed(lost):
        models = remake(line, again, models)[0]
    assert models is not None
    if lost and keep:
        states.State.of(line, models).save(step.state(known, fit))
    return models


def _examine(known: Experiment, move: Move, model: Model, forecasts: Array) -> dict[str, float]:
    fit = move.fit
    if fit.recipe.spec.family in ("naive", "supplied"):
        return {}
    view = View(known.data.dataset(fit.target, fit.level), move.last)
    cells = ..., slice(view.clock.width), slice(-1, None) if fit.level == "total" else slice(-1)
    before = None
    if move.action == "refit" or move.adapt:
        earlier = Ledger(move.ledger.folder, move.ledger.round - 1)
        before = earlier.forecasts(view.finished[-serving.RECENT :], forecasts.shape[1:])[cells]
    return serving.examine(model, view, forecasts[-1][cells], before, known.study.daily.tolerance)
