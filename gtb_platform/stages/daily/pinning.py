"""Holding the serving set, or rolling it back to that of an earlier day."""

from datetime import date
from functools import partial

import numpy as np

from gtb_platform.errors import ModelError, StoreError
from gtb_platform.stages.daily import issues, snapshots
from gtb_platform.stages.daily.ledger import Step, served
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.daily.moves import is_supplied, remake
from gtb_platform.stages.daily.reproducing import TOLERANCE
from gtb_platform.stages.daily.states import State
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.plan import Fit
from gtb_platform.stages.workers import run_all


def pin(line: Line, day: date) -> None:
    """From the next run on, the models of this day's forecast serve as they were, and learn nothing.

    States that were pruned are computed again now, so that no morning has to wait for them.
    """
    issue = issues.find(line, day)
    if not issue.record["models"]:
        raise StoreError(f"No model served on {issue.day}, only the fallback. Pin another day.")
    with line.lock(), snapshots.restored(line, issue.record["snapshot"]) as known:
        items = [(fit, step) for fit, step in served(line, known, issue.record) if not is_supplied(fit)]
        steps = {step.folder.parent.name: step.folder.name for _, step in items}
        lost = [(fit, step) for fit, step in items if not step.state(known, fit).exists()]
        restore = partial(_restore, line, known)
        for (fit, _), error in run_all(restore, lost, lambda item: item[0].recipe.spec.runtime):
            if error:
                raise ModelError(f"Nothing was pinned: {fit.key} of {issue.day} cannot be restored. {error}")
        line.note("pin", {"day": issue.day, "steps": steps})


def release(line: Line) -> None:
    """Retraining goes on from the pinned models."""
    line.note("pin", None)


def _restore(line: Line, known: Experiment, item: tuple[Fit, Step]) -> None:
    fit, step = item
    models, forecasts = remake(line, step)
    stored = step.forecasts
    if not np.allclose(forecasts, stored, 0, TOLERANCE * np.nanmax(np.abs(stored)), equal_nan=True):
        raise ModelError("It now forecasts otherwise: the code, or a file that it reads, has changed.")
    State.of(line, models).save(step.state(known, fit))
