"""The page of the newest forecast, with what drives it and the last days' outcomes and scores."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import worded
from gtb_platform.explain.drivers import drivers
from gtb_platform.models.protocol import Model
from gtb_platform.panel import TOTAL, utc_series
from gtb_platform.reports import daily
from gtb_platform.reports.page import Page, Section, Text, weather_fact
from gtb_platform.stages import report_inputs
from gtb_platform.stages.daily import issues, monitoring, snapshots, states
from gtb_platform.stages.daily.issues import Issue
from gtb_platform.stages.daily.ledger import Step, served
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.export import write_frames
from gtb_platform.stages.plan import Fit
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
            .select("target", "node", "time", "actual")
        )
    title, *notes = (text.strip() for text in issue.describe())
    explained, failures = _drivers(line, issue) if experiment.study.report.explain else (None, [])
    notes += failures
    with replacing(path := line.published / "index.html") as draft:
        text = daily_page(
            experiment, title, issue.forecast, history, monitoring.scores(line), explained, notes
        )
        draft.write_text(text, encoding="utf-8")
    return path


def daily_page(
    experiment: Experiment,
    title: str,
    forecast: pl.DataFrame,
    history: pl.DataFrame | None = None,
    scores: pl.DataFrame | None = None,
    changes: pl.DataFrame | None = None,
    notes: Sequence[str] = (),
) -> str:
    """One issued forecast as HTML. Every frame has a `target` column, and times are in UTC.

    `forecast` has `node, origin, time, forecast, q05, q10, q90, q95, weather_mode`. `history` has `node, time,
    actual`. `scores` has `day, model, mae, rmse, mape, bias, coverage_90`, and `changes` is as `driver_frame`
    gives it. `notes` are warnings, shown first.
    """
    # Steps of a day or more are dates, which the study's zone would move to the evening before.
    study, zone = experiment.study, experiment.data.clock.timezone
    unit = report_inputs.unit(study)

    def local(frame: pl.DataFrame, target: str) -> pl.DataFrame:
        own = frame.filter(pl.col("target") == target).sort("time", maintain_order=True).fill_nan(None)
        return own.with_columns(pl.col("time").dt.convert_time_zone(zone).dt.replace_time_zone(None))

    if history is None or history.is_empty():
        history = forecast.select("target", "node", "time", actual="forecast").clear()
    sections = [Section("Notes", [Text(note, "warning") for note in notes])]
    for target in forecast["target"].unique(maintain_order=True):
        parts = {"Forecast": daily.outlook(local(forecast, target), local(history, target), unit)}
        if changes is not None and len(changes):
            parts["What drives the change"] = daily.drivers(local(changes, target), unit)
        parts["Recent accuracy"] = daily.accuracy(scores, target, unit)
        sections += [Section(name, blocks, target) for name, blocks in parts.items()]
    facts = [
        ("Times", zone),
        ("Origin", f"{forecast['origin'].dt.convert_time_zone(zone)[0]:%Y-%m-%d %H:%M}"),
        weather_fact(forecast["weather_mode"].unique().sort()),
    ]
    return Page(title, study.description, facts, sections, study.synthetic).html()


def driver_frame(experiment: Experiment, fit: Fit, models: list[Model], origin: int) -> pl.DataFrame:
    """`target, model, driver, time, change` for the total's first block at `origin`. The models are unchanged."""
    clock = experiment.data.clock
    found = drivers(models[0], experiment.data.dataset(fit.target, fit.level), origin)
    _, slots, times = clock.steps(np.array([origin]), experiment.data.series.start)
    first = slots < clock.width
    return pl.concat(
        pl.DataFrame(
            {"target": fit.target, "model": fit.name, "driver": name}
            | {"time": utc_series(times[first]), "change": change[slots[first]]}
        )
        for name, change in found.items()
    )


def _drivers(line: Line, issue: Issue) -> tuple[pl.DataFrame | None, list[str]]:
    """Of each target's model with the most weight. And a note on each that cannot be explained."""
    weights = {target: found["weights"] for target, found in issue.record["combination"].items()}
    leaders = {(target, max(own, key=own.__getitem__)) for target, own in weights.items()}
    with snapshots.restored(line, issue.record["snapshot"]) as known:
        items = [
            (fit, step)
            for fit, step in served(line, known, issue.record)
            if (fit.target, fit.name) in leaders and fit.recipe.spec.family != "naive"
        ]
        todo = [item for item in items if not _file(item[1]).exists()]
        work = partial(_explain, line, known)
        ended = run_all(work, todo, lambda item: item[0].recipe.spec.runtime, _EXPLAINING_SECONDS)
        failures = [
            f"{fit.key}'s change is not explained. {worded(error)}" for (fit, _), error in ended if error
        ]
    found = [pl.read_parquet(_file(step)) for _, step in items if _file(step).exists()]
    return pl.concat(found) if found else None, failures


def _explain(line: Line, known: Experiment, item: tuple[Fit, Step]) -> None:
    fit, step = item
    models = states.load(line, step.state(known, fit))
    write_frames([driver_frame(known, fit, models, step.last)], _file(step))


def _file(step: Step) -> Path:
    return step.folder / "drivers.parquet"
