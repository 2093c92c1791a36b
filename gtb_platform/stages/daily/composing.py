"""From the ledger to one day's rows: aggregation, reconciliation and quantiles, with the fallback in the holes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.stages.aggregation import experts, weights
from gtb_platform.stages.daily import conditions
from gtb_platform.stages.daily.boards import FALLBACK, DayBoard, fallback_members, in_scratch
from gtb_platform.stages.daily.conditions import Condition
from gtb_platform.stages.daily.ledger import Ledger
from gtb_platform.stages.daily.timing import day_of
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.export import forecast_frames
from gtb_platform.stages.final import FINAL, reconciliation
from gtb_platform.stages.plan import Fit
from gtb_platform.store import read_json


@dataclass(frozen=True)
class Composed:
    rows: pl.DataFrame
    naive: pl.DataFrame
    """The fallback's rows of `final`."""
    conditions: list[Condition]
    combination: dict[str, Any]
    """By target: each expert's weight on the total, and how the nodes were reconciled."""


@dataclass(eq=False)
class Composer:
    known: Experiment
    origin: int

    def fallback(self, troubles: Sequence[Condition]) -> Composed:
        rows, found = self._naive
        return self._finish(rows, [*troubles, *found], {})

    def compose(
        self,
        ledgers: Mapping[str, Ledger],
        troubles: Sequence[Condition],
        since: int,
        today: Mapping[str, Array] | None = None,
    ) -> Composed:
        """`since` is the line's first origin, where weights that are not online freeze.

        `today` holds forecasts to take for this origin in place of the ledgers'.
        """
        known, clock = self.known, self.known.data.clock
        made = [origin for ledger in ledgers.values() for origin in ledger.by_origin()]
        origins = _remembered(made, self.origin, known.study.daily.memory)
        if not known.study.combination.online:
            # Frozen weights rest on the days before `since`, however long ago those are.
            origins = np.union1d(
                origins, _remembered(made, min(since, self.origin), known.study.daily.memory)
            )
        shape = (clock.leads * clock.width, len(known.data.series.nodes) + 1)
        members = []
        for fit in known.fits:
            forecasts = ledgers[fit.key].forecasts(origins, shape)
            forecasts[-1] = (today or {}).get(fit.key, forecasts[-1])
            members += [(fit, forecasts)] * bool(np.isfinite(forecasts).any())
        found = [*troubles, *self._naive[1]]
        with TemporaryDirectory() as folder:
            board = DayBoard(in_scratch(known, Path(folder)), origins, members)
            fillers = self._fillers(board)
            found += [
                Condition(f"No model gave all of {fit.target}: persistence stands in.", 1.0, fit.target)
                for fit, _ in fillers
            ]
            board = replace(board, members=members + fillers)
            found += conditions.provisional(board)
            if not known.study.combination.online:
                reconciliation(replace(board, shown=int(np.searchsorted(origins[:-1], since))))
            rows, methods = _rows(board), read_json(reconciliation(board) / "methods.json")
            combination = {
                target: {"weights": _weights(board, target), "reconciliation": list(methods.get(target, ()))}
                for target in board.targets
                if board.fits_of(target)
            }
        return self._finish(rows, found, combination)

    @cached_property
    def _persistence(self) -> tuple[Array, list[tuple[Fit, Array]]]:
        return fallback_members(self.known, self.origin)

    @cached_property
    def _naive(self) -> tuple[pl.DataFrame, list[Condition]]:
        """The fallback's rows, and what is wrong with the data."""
        with TemporaryDirectory() as folder:
            board = DayBoard(in_scratch(self.known, Path(folder)), *self._persistence)
            rows = _rows(board).filter(pl.col("model").is_in([FALLBACK, FINAL]))
            found = [*conditions.late_series(board), *conditions.missing_weather(board)]
        absent = [target for target in board.targets if target not in rows["target"]]
        if len(absent) == len(board.targets):
            raise too_far(self.known, self.origin)
        return rows, found + [
            Condition(f"{name} has no recent value to forecast from.", 1.0, name) for name in absent
        ]

    def _fillers(self, board: DayBoard) -> list[tuple[Fit, Array]]:
        """The fallback as an expert of today's cells that no other expert has."""
        fillers = []
        for fit, naive in self._persistence[1]:
            names = experts(board, fit.target)
            own = [board.stored(other)[-1] for other in board.fits_of(fit.target) if other.name in names]
            holes = np.isfinite(naive[-1]) & ~np.isfinite([naive[-1] * np.nan, *own]).any(axis=0)
            holes[:, :-1] &= ~board.idle(fit.target)[-1]
            if holes.any():
                forecasts = np.full((len(board.origins), *holes.shape), np.nan, np.float32)
                forecasts[-1, holes] = naive[-1, holes]
                fillers.append((fit, forecasts))
        return fillers

    def _finish(self, rows: pl.DataFrame, found: list[Condition], combination: dict[str, Any]) -> Composed:
        is_final = pl.col("model") == FINAL
        naive = self._naive[0].filter(is_final)
        final = conditions.widen(self.known.study, rows.filter(is_final), naive, found)
        return Composed(pl.concat([rows.filter(~is_final), final], how="diagonal"), naive, found, combination)


def too_far(experiment: Experiment, origin: int) -> DataError:
    first, last = np.datetime_as_string(experiment.data.series.times[[0, -1]], "D")
    return DataError(
        f"{day_of(experiment.data.clock, origin)} cannot be forecast: no value is known shortly before it. "
        f"The data runs from {first} to {last} (UTC). Choose another --day, or bring the data up to date."
    )


def _remembered(made: Sequence[int], last: int, memory: int) -> Array:
    """The origins up to `last`, from the first within `memory` of it that has a forecast."""
    return np.arange(min([last, *(origin for origin in made if origin >= last - memory)]), last + 1)


def _rows(board: DayBoard) -> pl.DataFrame:
    return pl.concat(forecast_frames(board)).drop("actual")


def _weights(board: DayBoard, target: str) -> dict[str, float]:
    shares = np.nan_to_num(weights(board, target)[0, -1, -1]).tolist()
    return dict(zip(experts(board, target), shares, strict=True))
