"""Forecasts as a long table, and tables as files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from gtb_platform.combination.conformal import LEVELS
from gtb_platform.errors import GtbError
from gtb_platform.panel import utc_series
from gtb_platform.stages.board import Board
from gtb_platform.stages.final import FINAL, all_rows, final_quantiles
from gtb_platform.stages.scoring import stale_nodes
from gtb_platform.stages.steps import Steps
from gtb_platform.store import replacing

QUANTILES = tuple(f"q{100 * level:02.0f}" for level in LEVELS)


def forecast_frames(board: Board) -> Iterator[pl.DataFrame]:
    """One frame per target and model, with a row per node, origin and step that it forecast."""
    data = board.experiment.data
    for target in board.targets:
        steps = Steps(board, target)
        origin, step = np.nonzero(steps.slots >= 0)
        series = np.repeat(np.arange(len(board.hierarchy.names)), len(origin))
        cells = np.tile(origin, len(board.hierarchy.names)), np.tile(step, len(board.hierarchy.names)), series
        stale = board.hierarchy.expand(stale_nodes(board, target) & ~board.idle(target)[board.tested]) > 0
        common = pl.DataFrame(
            {
                "node": pl.Series(board.hierarchy.names)[series],
                "origin": utc_series(data.clock.issued(steps.origins))[cells[0]],
                "time": utc_series(steps.times[cells[:2]]),
                "actual": pl.Series(steps.actual[cells], nan_to_null=True),
                "weather_mode": pl.Series(data.weather_modes(steps.origins).tolist())[cells[0]],
                "stale": stale[cells[0], series],
            }
        )
        for name, forecasts in all_rows(board, target).items():
            bands = {label: pl.lit(None, pl.Float32) for label in QUANTILES}
            if name == FINAL:
                levels = zip(QUANTILES, final_quantiles(board, target), strict=True)
                bands = {
                    label: pl.lit(pl.Series(steps.lay(q)[cells], nan_to_null=True)) for label, q in levels
                }
            yield common.select(
                pl.lit(name).alias("model"),
                pl.lit(target).alias("target"),
                "node",
                "origin",
                "time",
                pl.Series("forecast", steps.lay(forecasts)[cells], pl.Float32),
                "actual",
                "weather_mode",
                *(band.cast(pl.Float32).alias(label) for label, band in bands.items()),
                "stale",
                synthetic=board.experiment.study.synthetic,
            ).filter(pl.col("forecast").is_finite())


def check_destination(path: Path) -> None:
    """Before the work, not after it."""
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise GtbError(f"{path} should end in .parquet or .csv.")
    if path.is_dir():
        raise GtbError(f"{path} is a folder. Name a file.")


def write_frames(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """Parquet or CSV by the extension, one frame in memory at a time. The file appears whole or not at all."""
    check_destination(path)
    with replacing(path) as draft, draft.open("wb") as file:
        writer = None
        for index, frame in enumerate(frames):
            if path.suffix.lower() == ".csv":
                # A spreadsheet would run a name that starts like a formula.
                text = pl.col(pl.String).str.replace(r"^([=@\t\r]|[+\-].*[^\d.].*)", "'$1")
                frame.with_columns(text).write_csv(file, include_header=not index, datetime_format="%FT%TZ")
            else:
                table = frame.to_arrow()
                writer = writer or pq.ParquetWriter(file, table.schema, compression="zstd")
                writer.write_table(table)
        if writer:
            writer.close()
