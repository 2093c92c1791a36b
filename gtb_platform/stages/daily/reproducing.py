"""Computes an issued forecast again, from the data, settings and model lineage recorded with it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.errors import ModelError
from gtb_platform.panel import Array
from gtb_platform.stages.daily import issues, snapshots, timing
from gtb_platform.stages.daily.composing import Composer
from gtb_platform.stages.daily.conditions import Condition
from gtb_platform.stages.daily.issues import Issue
from gtb_platform.stages.daily.ledger import Ledger, Step, served
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.daily.moves import remake
from gtb_platform.stages.export import QUANTILES
from gtb_platform.stages.plan import Fit
from gtb_platform.stages.workers import run_all

TOLERANCE = 1e-5
"""Of each series' largest value."""


@dataclass(frozen=True)
class Reproduction:
    rows: pl.DataFrame
    difference: float
    """The largest, relative to its series. Infinite where a row is on one side only."""

    @property
    def matches(self) -> bool:
        return self.difference <= TOLERANCE


def provenance(line: Line, issue: Issue) -> dict[str, Any]:
    """The `settings` of the run, and the summary of each part of its data: files, version and checks."""
    with snapshots.restored(line, issue.record["snapshot"]) as known:
        parts = {"series": known.ingested("series").summary, "weather": known.ingested("weather").summary}
        return {"settings": snapshots.settings_of(known.study), "data": parts}


def reproduce(line: Line, issue: Issue) -> Reproduction:
    """Every model forecasts the day again. Where its state was pruned, it is fitted and walked there first."""
    record = issue.record
    with snapshots.restored(line, record["snapshot"]) as known:
        origin = timing.origin_of(known.data.clock, issue.day)
        composer, troubles = Composer(known, origin), [Condition(**found) for found in record["troubles"]]
        if issue.version == issues.FALLBACK:
            rows = composer.fallback(troubles).rows
        else:
            items = served(line, known, record)
            ledgers = {fit.key: Ledger.of(line, known, fit, record["round"]) for fit in known.fits}
            # Another release may name a ledger otherwise, so the record's word comes first.
            ledgers |= {fit.key: Ledger(step.folder.parent, record["round"]) for fit, step in items}
            today = _forecast_again(line, items, origin)
            rows = composer.compose(ledgers, troubles, record["since"], today).rows
    return Reproduction(rows, _difference(issue.rows, rows))


def _forecast_again(line: Line, items: list[tuple[Fit, Step]], origin: int) -> dict[str, Array]:
    with TemporaryDirectory() as name:
        work = partial(_remake_into, line, Path(name))
        for (fit, _), error in run_all(work, items, lambda item: item[0].recipe.spec.runtime):
            if error:
                raise ModelError(f"{fit.key} cannot be computed again: {error}")
        return {fit.key: np.load(_file(Path(name), step))[origin - step.first] for fit, step in items}


def _remake_into(line: Line, folder: Path, item: tuple[Fit, Step]) -> None:
    np.save(_file(folder, item[1]), remake(line, item[1])[1])


def _file(folder: Path, step: Step) -> Path:
    return folder / f"{step.folder.parent.name}.npy"


def _difference(issued: pl.DataFrame, again: pl.DataFrame) -> float:
    series, values = ["model", "target", "node"], ["forecast", *QUANTILES]
    both = issued.join(again, on=[*series, "time"], suffix="_again")
    if not len(both) == len(issued) == len(again):
        return np.inf
    gap = pl.max_horizontal((pl.col(name) - pl.col(f"{name}_again")).abs() for name in values)
    scale = pl.col("forecast").abs().max().over(series).clip(1e-12)
    return both.select((gap / scale).max()).item()
