"""A benchmark's scores as its literature gives them: pooled over the nodes, and in its own units."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.evaluation import metrics
from gtb_platform.panel import Array
from gtb_platform.sources.benchmarks.catalogue import LOADER_UNITS, Benchmark, benchmark
from gtb_platform.stages.board import Board
from gtb_platform.stages.final import all_rows
from gtb_platform.stages.steps import Steps
from gtb_platform.store import code_version, digest


def benchmark_scores(board: Board) -> pl.DataFrame:
    """`model, units, horizon, mse, mae, rmse, mape, points, seeds, mse_deviation`; empty for other studies.

    `horizon` is a step, or such as `mean of 1-12` for all steps pooled. Missing outcomes are not scored. A
    model of several seeds has the mean of their scores, which is worse than the score of their mean forecast.
    """
    data = board.experiment.study.data
    if data.source != "benchmark":
        return pl.DataFrame()

    def build(folder: Path) -> None:
        runs = pl.DataFrame(list(_runs(board, benchmark(data))), infer_schema_length=None).fill_nan(None)
        runs.group_by("model", "units", "horizon", maintain_order=True).agg(
            pl.col("mse", "mae", "rmse", "mape").cast(pl.Float64).mean(),
            pl.min("points"),
            seeds=pl.len(),
            mse_deviation=pl.std("mse"),
        ).write_parquet(folder / "scores.parquet")

    key = digest(board.key, data.benchmark, code_version("sources/benchmarks"))
    return pl.read_parquet(board.experiment.store.once("benchmark_scores", key, build) / "scores.parquet")


def _runs(board: Board, source: Benchmark) -> Iterator[dict[str, object]]:
    target, panel = board.targets[0], board.experiment.data.read
    steps, nodes = Steps(board, target), len(panel.nodes)
    actual = steps.actual[..., :nodes].astype(float)
    width = actual.shape[1]
    horizons = {str(step + 1): slice(step, step + 1) for step in range(width)}
    horizons |= {f"mean of 1-{width}": slice(None)} if width > 1 else {}
    seeded = {f.name: f.parent for f in board.fits_of(target) if f.one_of_seeds}
    rows = np.clip((steps.times[:, 0] - panel.start) // panel.step, 1, len(panel) - 1)
    for name, forecasts in all_rows(board, target).items():
        if name in seeded.values():
            continue
        pairs = {source.units: (steps.lay(forecasts)[..., :nodes].astype(float), actual)}
        if source.to_loader:
            counts = panel.values[target].astype(float)
            made, real = (source.to_loader(counts, rows, part[:, 0])[:, None] for part in pairs[source.units])
            pairs[LOADER_UNITS] = made, real
        for units, (made, real) in pairs.items():
            for horizon, part in horizons.items() if made.shape[1] == width else [("1", slice(1))]:
                labels = {"model": seeded.get(name, name), "units": units, "horizon": horizon}
                yield {**labels, **_pooled(made[:, part], real[:, part], units != LOADER_UNITS)}


def _pooled(forecast: Array, actual: Array, has_zero_point: bool) -> dict[str, float | None]:
    found = {
        name: float(metrics.METRICS[name](forecast, actual, (0, 1, 2))) for name in ("mae", "rmse", "mape")
    }
    defined = has_zero_point and not (actual == 0).any()
    return {
        **found,
        "mse": found["rmse"] ** 2,
        "mape": found["mape"] if defined else None,
        "points": int(np.isfinite(forecast - actual).sum()),
    }
