"""`gtb daily`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gtb_platform.cli.arguments import Changes, Inputs, Out, StudyName, open_experiment
from gtb_platform.errors import GtbError

if TYPE_CHECKING:
    import polars as pl

    from gtb_platform.stages.daily.issues import Issue
    from gtb_platform.stages.daily.line import Line
    from gtb_platform.stages.experiment import Experiment

MAX_DAYS = 1000
_SCORES = {
    "target": "total",
    "model": "model",
    "days": "days",
    "rmse": "RMSE",
    "mae": "MAE",
    "mape": "MAPE %",
    "bias": "bias",
    "coverage_90": "in q05-q95 %",
    "weather_mode": "weather",
}


def daily(
    study: StudyName,
    day: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM-DD", help="The day forecast, or FROM..TO. By default today's run's."),
    ] = None,
    inputs: Inputs = None,
    reissue: Annotated[
        str | None, typer.Option(metavar="REASON", help="Issue a new version of a day that is out.")
    ] = None,
    changes: Changes = None,
    out: Out = None,
) -> None:
    """Run the daily job once, as the schedule does: fetch, retrain, forecast and publish."""
    from gtb_platform.cli.display import say
    from gtb_platform.orchestration.daily import run_daily
    from gtb_platform.orchestration.scope import Scope
    from gtb_platform.stages.daily import monitoring, timing
    from gtb_platform.stages.daily.polling import current
    from gtb_platform.stages.export import check_destination, write_frames

    if out:
        check_destination(out)
    if reissue is not None and not reissue.strip():
        raise GtbError("--reissue needs the reason for the new version.")
    ends = [timing.read_day(text) for text in day.split("..", 1)] if day is not None else []
    if ends and not 0 <= (ends[-1] - ends[0]).days < MAX_DAYS:
        raise GtbError(f"--day {day} should run forwards, over at most {MAX_DAYS:,} days.")
    experiment, line, variant = open_line(study, inputs, changes)
    ends = ends or [timing.upcoming(experiment.study, timing.now())]
    first, last = ends[0], ends[-1]
    asked: dict[Path, Issue] = {}

    def watch(issue: Issue) -> None:
        if issue.folder not in asked:
            say("\n".join(issue.describe()))
        if issue.record["next_day"] > str(first):
            asked[issue.folder] = issue

    scope = Scope(experiment.study, experiment.fits, lambda: experiment, variant)
    run_daily(scope, (first, last), reissue or "", bool(inputs), watch)
    since = min(issue.day for issue in asked.values())
    show_scores(monitoring.summary(monitoring.scores(line), since, last), "Against the outcomes in the data")
    say(f"Published: {next(iter(asked)) if len(asked) == 1 else line.published}")
    if out:
        latest = current(line, experiment)
        write_frames((monitoring.with_actuals(issue, issue.rows, latest) for issue in asked.values()), out)
        say(f"Forecasts: {out}")


def open_line(
    study: str, inputs: Sequence[Path] | None, changes: Sequence[str] | None
) -> tuple[Experiment, Line, str]:
    """The experiment, its line, and the variant: set when `changes` would change a forecast."""
    from gtb_platform.stages.daily.line import Line, settings_key

    experiment = open_experiment(study, inputs, changes)
    key = settings_key(experiment.study)
    variant = key[:6] if changes and key != settings_key(open_experiment(study, None, None).study) else ""
    return experiment, Line.of(experiment, variant), variant


def show_scores(summary: pl.DataFrame, title: str) -> None:
    from gtb_platform.cli.display import show

    if len(summary):
        show(summary, _SCORES, f"\n{title}:")
