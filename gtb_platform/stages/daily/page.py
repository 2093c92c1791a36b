"""The page of the newest forecast, with the last days' outcomes and scores."""

from pathlib import Path

import polars as pl

from gtb_platform.panel import TOTAL
from gtb_platform.stages.daily import issues, monitoring
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.experiment import Experiment
from gtb_platform.store import replacing

_DAYS_SHOWN = 7


def write_page(line: Line, experiment: Experiment) -> Path:
    """`experiment` holds the outcomes."""
    from gtb_platform.stages.report import daily_page

    *earlier, issue = (issues.find(line, day) for day in issues.days(line)[-_DAYS_SHOWN - 1 :])
    history = None
    if earlier:
        history = pl.concat(monitoring.with_actuals(past, past.forecast, experiment) for past in earlier)
        history = history.filter(pl.col("node") == TOTAL).unique(
            ["target", "time"], keep="last", maintain_order=True
        )
        history = history.select("target", "node", "time", "actual", "forecast")
    title, *notes = (text.strip() for text in issue.describe())
    steps = (
        line.folder / "steps" / model["ledger"] / model["step"] for model in issue.record["models"].values()
    )
    explained = [pl.read_parquet(path) for step in steps if (path := step / "drivers.parquet").exists()]
    drivers = pl.concat(explained) if explained else None
    text = daily_page(
        experiment.study, title, issue.forecast, history, monitoring.scores(line), drivers, notes
    )
    with replacing(path := line.published / "index.html") as draft:
        draft.write_text(text, encoding="utf-8")
    return path
