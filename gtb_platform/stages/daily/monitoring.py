"""Issued forecasts against the outcomes as now known: daily scores, their rolling means, and drift."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from gtb_platform.errors import GtbError
from gtb_platform.evaluation import metrics
from gtb_platform.panel import utc_series
from gtb_platform.stages.daily import issues, pruning, timing
from gtb_platform.stages.daily.boards import DayBoard
from gtb_platform.stages.daily.issues import Issue
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.daily.polling import current
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.export import write_frames
from gtb_platform.stages.final import FINAL
from gtb_platform.stages.steps import Steps
from gtb_platform.study.study import Study

ROLLING = 28
"""Scored days behind the rolling figures."""
RECENT, USUAL, LEAST_USUAL = 7, 56, 14
"""Scored days that the drift check compares: the last ones, and at most and at least so many before."""
_DRIFT, _SHIFT = 2.0, 1.5
_LEAST_COVERAGE = 70
_LONG_STOP = 60
_KEYS = ["target", "node", "origin", "time"]

SCHEMA = pl.Schema(
    {"day": pl.Date(), "version": pl.Int32()}
    | dict.fromkeys(("timing", "weather_mode", "target", "model"), pl.String())
    | {"points": pl.UInt32()}
    | dict.fromkeys(("mae", "rmse", "mape", "bias", "coverage_90"), pl.Float64())
    | {"data_version": pl.String()}
)
"""Of the total, over each issue's horizon. `model` is `final`, `persistence` or `published`."""


def scores(line: Line) -> pl.DataFrame:
    path = line.published / "scores.parquet"
    return pl.read_parquet(path) if path.exists() else pl.DataFrame(schema=SCHEMA)


def rescore(line: Line, experiment: Experiment) -> pl.DataFrame:
    """Scores the last `daily.memory` days again, so that a revision shows. No issue is touched."""
    with line.lock():
        days = issues.days(line)[-experiment.study.daily.memory :]
        if days:
            latest = current(line, experiment)
            pruning.note_use(line, latest)
            found = _score(line, latest, days)
            older = scores(line).filter(~pl.col("day").is_in(found["day"].implode()))
            write_frames(
                [pl.concat([older, found]).sort("day", "target", "model")], line.published / "scores.parquet"
            )
    return scores(line)


def summary(scored: pl.DataFrame, first: date | None = None, last: date | None = None) -> pl.DataFrame:
    """By target and model, over these days; without `first`, over the last `ROLLING` that were scored."""
    scored = scored.filter(pl.col("day").is_between(first or date.min, last or date.max))
    if first is None:
        scored = _unbroken(scored).filter(pl.col("day").rank("dense", descending=True) <= ROLLING)

    def mean(values: pl.Expr) -> pl.Expr:
        return pl.when(values.null_count() == 0).then((values * pl.col("points")).sum() / pl.sum("points"))

    means = [mean(pl.col(name)).alias(name) for name in ("mae", "mape", "bias", "coverage_90")]
    return (
        scored.group_by("target", "model")
        .agg(
            pl.len().alias("days"),
            *means,
            rmse=mean(pl.col("rmse") ** 2).sqrt(),
            weather_mode=pl.col("weather_mode").unique().sort().str.join("+"),
        )
        .sort("target", "model")
    )


def findings(scored: pl.DataFrame, last: date | None = None) -> dict[str, list[str]]:
    """What each check of the track record holds against it, up to a day. With too few days, nothing."""
    found: dict[str, list[str]] = {"drift": [], "skill": [], "coverage": []}
    rolling = summary(scored, None, last).filter(pl.col("days") >= LEAST_USUAL)
    final = _unbroken(scored.filter(pl.col("model") == FINAL, pl.col("day") <= (last or date.max)))
    for (target,), own in final.partition_by("target", as_dict=True).items():
        recent, usual = own.tail(RECENT), own.head(-RECENT).tail(USUAL)
        if len(usual) >= LEAST_USUAL:
            now, bias, before = (np.mean(c.to_numpy()) for c in (recent["mae"], recent["bias"], usual["mae"]))
            if now > _DRIFT * before or abs(bias) > _SHIFT * before:
                found["drift"].append(
                    f"{target} drifts: over the last {RECENT} days its mean error is {now:.4g} and its bias "
                    f"{bias:+.4g}, against a mean error of {before:.4g} before."
                )
        rows = {row["model"]: row for row in rolling.filter(pl.col("target") == target).iter_rows(named=True)}
        if {FINAL, "persistence"} <= set(rows) and rows[FINAL]["mae"] > 1.001 * rows["persistence"]["mae"]:
            found["skill"].append(f"{target} has been forecast worse than by persistence.")
        if FINAL in rows and (covered := rows[FINAL]["coverage_90"]) < _LEAST_COVERAGE:
            found["coverage"].append(f"The 90% band of {target} has held only {covered:.0f}% of outcomes.")
    return found


def outcomes(experiment: Experiment, days: Sequence[date], only_total: bool = False) -> pl.DataFrame:
    """`target, node, origin, time, actual` over the horizons of these days, as a backtest scores them."""
    clock = experiment.data.clock
    origins = np.unique([timing.origin_of(clock, day) for day in days])
    board, parts = DayBoard(experiment, origins, [], shown=0), []
    names = board.hierarchy.names[-only_total:]
    for target in experiment.study.targets:
        steps = Steps(board, target)
        actual = steps.actual[..., -len(names) :]
        origin, step, series = cells = np.nonzero(np.isfinite(actual))
        columns = {
            "node": pl.Series(names)[series],
            "origin": utc_series(clock.issued(origins))[origin],
            "time": utc_series(steps.times[origin, step]),
            "actual": actual[cells],
        }
        parts.append(pl.DataFrame(columns).with_columns(target=pl.lit(target)))
    return pl.concat(parts)


def with_actuals(issue: Issue, rows: pl.DataFrame, experiment: Experiment) -> pl.DataFrame:
    """Rows of an issue in the layout of a backtest's. Data that cannot be read leaves `actual` empty."""
    try:
        actual = outcomes(experiment, [issue.day])
        joined = rows.join(actual, on=_KEYS, how="left", maintain_order="left")
    except GtbError:
        joined = rows.with_columns(actual=pl.lit(None, pl.Float32))
    return joined.select(*rows.columns[:6], "actual", *rows.columns[6:])


def _unbroken(scored: pl.DataFrame) -> pl.DataFrame:
    """In order, from the last long stop on: a replay of an old year says nothing of this month."""
    stops = (pl.col("day").diff().dt.total_days().fill_null(0) > _LONG_STOP).cum_sum()
    return scored.sort("day").filter(stops == stops.max())


def _judged(line: Line, study: Study, day: date) -> Issue:
    """The last version out before the day began, or else the first: hindsight must not flatter a score."""
    versions = issues.versions(line, day)
    full = [issue for issue in versions if issue.version != issues.FALLBACK] or versions
    end = max(timing.start(study, day), timing.due(study, day) + study.daily.deadline)
    return ([issue for issue in full if issue.issued_at <= end] or full[:1])[-1]


def _score(line: Line, experiment: Experiment, days: list[date]) -> pl.DataFrame:
    parts = []
    for day in days:
        issue = _judged(line, experiment.study, day)
        labels = {"day": day, "version": issue.version, "timing": issue.record["timing"]}
        parts.append(issue.totals.with_columns(**{name: pl.lit(value) for name, value in labels.items()}))
    rows, series = (
        pl.concat(parts).join(outcomes(experiment, days, True), on=_KEYS),
        experiment.ingested("series"),
    )
    if series.published:
        theirs = series.published.to_frame().filter(pl.col("variable").str.ends_with("_forecast"))
        theirs = theirs.select(
            "time", target=pl.col("variable").str.strip_suffix("_forecast"), forecast="value"
        )
        ours = rows.filter(pl.col("model") == FINAL).drop("forecast", "q05", "q95")
        theirs = ours.join(theirs, on=["target", "time"]).with_columns(
            model=pl.lit("published"), weather_mode=pl.lit("forecast")
        )
        rows = pl.concat([rows, theirs], how="diagonal")
    found = []
    for key, own in rows.partition_by(list(SCHEMA)[:6], as_dict=True).items():
        forecast, actual, low, high = own.select("forecast", "actual", "q05", "q95").to_numpy().T
        measured = metrics.scores(forecast, actual) | {
            "coverage_90": 100 * metrics.coverage(low, high, actual)
        }
        numbers = [measured[name].item() for name in list(SCHEMA)[6:-1]]
        found.append((*key, *numbers, series.summary["version"]["label"]))
    return pl.DataFrame(found, SCHEMA, orient="row").fill_nan(None)
