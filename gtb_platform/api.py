"""Backtests and forecasts from Python: a frame in, frames out, on the command's stages and without Dagster."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import polars as pl

from gtb_platform.errors import StudyError
from gtb_platform.panel import utc_series
from gtb_platform.sources.tables.frames import as_polars, named_zone
from gtb_platform.stages import scoring
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.export import forecast_frames
from gtb_platform.stages.final import FINAL
from gtb_platform.stages.ingest import Part
from gtb_platform.stages.outlook import outlook
from gtb_platform.stages.starter import usual_test
from gtb_platform.stages.sweep import all_tasks, sweep
from gtb_platform.store import Store, file_digest
from gtb_platform.study.loading import changed, load_study, validated
from gtb_platform.study.study import Study

if TYPE_CHECKING:
    import pandas as pd

StudyLike = Mapping[str, Any] | str | Path | None


@dataclass(frozen=True)
class Backtest[Frame: (pl.DataFrame, pd.DataFrame)]:
    """Frames of the library that the data came in."""

    leaderboard: Frame
    """A row per target and model, for the total, best first."""
    scores: Frame = field(repr=False)
    """A row per target, model and node."""
    intervals: Frame = field(repr=False)
    """Coverage and pinball loss of `final`, by target and node."""
    forecasts: Frame = field(repr=False)
    """The rows of `gtb run --out`."""
    notes: tuple[str, ...]
    """What the reader decided, and what was left out, masked or stale."""


def backtest[Frame: (pl.DataFrame, pd.DataFrame)](
    frame: Frame, study: StudyLike = None, *, weather: Frame | None = None, home: str | Path | None = None
) -> Backtest[Frame]:
    """Forecast each day of `test` from what came before it; by default, the last part of the data.

    `study` holds the keys of a study file, or is its path; `frame` stands for `data.path` and `weather` for
    `data.weather.path`. With a `home`, fits are kept there for later calls. Without one, nothing is kept.
    """
    with _store(home) as store:
        given = _given(study, store, frame, weather)
        if "test" not in given:
            data = _experiment(given, store).data
            given["test"] = usual_test(data.series, data.study.data.timezone)
        board = _run(_experiment(given, store))
        leaders, scores, intervals = (
            _like(frame, scoring.table(board, name)) for name in ("leaderboard", "scores", "intervals")
        )
        forecasts = _like(frame, pl.concat(forecast_frames(board)))
        return Backtest(leaders, scores, intervals, forecasts, _notes(board))


def forecast[Frame: (pl.DataFrame, pd.DataFrame)](
    frame: Frame, study: StudyLike = None, *, weather: Frame | None = None, home: str | Path | None = None
) -> Frame:
    """`final` and its quantiles for the day, or the steps, after the last value. Arguments as for `backtest`.

    Rows with weather and no target give the weather ahead. Without them, `weather_mode` is `none`.
    """
    with _store(home) as store:
        given = _given(study, store, frame, weather)
        origin, settings = outlook(_experiment(given, store).data)
        board = _run(_experiment(given | settings, store))
        issued = utc_series(board.experiment.data.clock.issued(np.array([origin])))[0]
        rows = pl.concat(part.filter(model=FINAL, origin=issued) for part in forecast_frames(board))
        return _like(frame, rows.drop("model", "actual", "synthetic"))


@contextmanager
def _store(home: str | Path | None) -> Iterator[Store]:
    with nullcontext(home) if home else tempfile.TemporaryDirectory(prefix="gtb-") as folder:
        yield Store.open(Path(folder).expanduser())


def _given[Frame: (pl.DataFrame, pd.DataFrame)](
    study: StudyLike, store: Store, frame: Frame, weather: Frame | None
) -> dict[str, Any]:
    if isinstance(study, str | Path):
        study = load_study(study).model_dump(mode="json", exclude_unset=True)
    given = {"name": "python", "data": {}, **(study or {})}
    data = given["data"]
    if not isinstance(data, Mapping) or data.get("source", "table") != "table":
        raise StudyError("data should hold the settings of a table, such as {'node': 'zone'}.")
    table = as_polars(frame)
    data = {"timezone": named_zone(table) or "UTC", **data, "path": _saved(table, "frame", store)}
    if weather is not None:
        data["weather"] = {
            **(data.get("weather") or {}),
            "path": _saved(as_polars(weather), "weather", store),
        }
    return given | {"data": data}


def _saved(frame: pl.DataFrame, name: str, store: Store) -> Path:
    """As a file named by its content, so that it is read, checked and cached as any other table."""
    with tempfile.TemporaryDirectory(dir=store.home) as folder:
        draft = Path(folder) / f"{name}.parquet"
        frame.write_parquet(draft)

        def keep(entry: Path) -> None:
            draft.rename(entry / draft.name)

        return store.once("frames", f"{name}-{file_digest(draft)}", keep) / draft.name


def _experiment(given: Mapping[str, Any], store: Store) -> Experiment:
    """Reading the data does not depend on `test`, so any date serves until the data has settled it."""
    study = validated(Study, {"test": date.today(), **given}, "The study")
    return Experiment(changed(study, ()), store, fits_follow=True)


def _run(experiment: Experiment) -> Board:
    for fit in experiment.fits:
        if any(recipe.model.startswith("__main__:") for recipe in fit.recipe.chain):
            raise StudyError(
                f"Workers cannot import {fit.name} from a script or notebook. Move it to a module."
            )
    failed = [outcome for outcome in sweep(experiment, all_tasks(experiment)) if outcome.error]
    board = Board(experiment)
    if board.fits and failed:
        warnings.warn("\n".join(f"Left out {out.task}: {out.error}" for out in failed[:10]), stacklevel=3)
    return board


def _notes(board: Board) -> tuple[str, ...]:
    read = [note for part in get_args(Part) for note in board.experiment.ingested(part).summary["notes"]]
    return tuple(dict.fromkeys([*read, *scoring.notes(board)]))


def _like[Frame: (pl.DataFrame, pd.DataFrame)](frame: Frame, result: pl.DataFrame) -> Frame:
    return result if isinstance(frame, pl.DataFrame) else result.to_pandas()
