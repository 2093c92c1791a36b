"""The page of the newest forecast, with what drives it and the last days' outcomes and scores."""

import pickle
from functools import partial
from pathlib import Path

import polars as pl

from gtb_platform.panel import TOTAL
from gtb_platform.stages.daily import issues, monitoring, snapshots
from gtb_platform.stages.daily.issues import Issue
from gtb_platform.stages.daily.ledger import Step, served
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.explanation import drivers
from gtb_platform.stages.export import write_frames
from gtb_platform.stages.plan import Fit
from gtb_platform.stages.report import daily_page
from gtb_platform.stages.workers import run_all
from gtb_platform.store import replacing

_DAYS_SHOWN = 7
_EXPLAINING_SECONDS = 120


def write_page(line: Line, experiment: Experiment) -> Path:
    """`experiment` holds the outcomes."""
    *earlier, issue = (issues.find(line, day) for day in issues.days(line)[-_DAYS_SHOWN - 1 :])
    history = None
    if earlier:
        history = (
            pl.concat(monitoring.with_actuals(past, past.forecast, experiment) for past in earlier)
            .filter(pl.col("node") == TOTAL)
            .unique(["target", "time"], keep="last", maintain_order=True)
            .select("target", "node", "time", "actual", "forecast")
        )
    title, *notes = (text.strip() for text in issue.describe())
    study, scores = experiment.study, monitoring.scores(line)
    explained = _drivers(line, issue) if study.report.explain else None
    with replacing(path := line.published / "index.html") as draft:
        text = daily_page(study, title, issue.forecast, history, scores, explained, notes)
        draft.write_text(text, encoding="utf-8")
    return path


def _drivers(line: Line, issue: Issue) -> pl.DataFrame | None:
    """Of each target's model with the most weight. One that cannot be explained is passed over."""
    weights = {target: found["weights"] for target, found in issue.record["combination"].items()}
    leaders = {(target, max(own, key=own.__getitem__)) for target, own in weights.items()}
    with snapshots.restored(line, issue.record["snapshot"]) as known:
        items = [
            (fit, step)
            for fit, step in served(line, known, issue.record)
            if (fit.target, fit.name) in leaders and fit.recipe.spec.family != "naive"
        ]
        todo = [item for item in items if not _file(item[1]).exists()]
        list(
            run_all(
                partial(_explain, known), todo, lambda item: item[0].recipe.spec.runtime, _EXPLAINING_SECONDS
            )
        )
    found = [pl.read_parquet(_file(step)) for _, step in items if _file(step).exists()]
    return pl.concat(found) if found else None


def _explain(known: Experiment, item: tuple[Fit, Step]) -> None:
    fit, step = item
    models = pickle.loads(step.state(known, fit).read_bytes())
    write_frames([drivers(known, fit, models, step.last)], _file(step))


def _file(step: Step) -> Path:
    return step.folder / "drivers.parquet"
