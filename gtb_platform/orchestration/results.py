"""Aggregation, reconciliation and scores: assets that work on stored forecasts, without retraining."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import dagster as dg
import numpy as np
import polars as pl

from gtb_platform.orchestration.metadata import as_table, plain_failures
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages import aggregation, explanation, final, report, scoring
from gtb_platform.stages.audit import benchmark_scores
from gtb_platform.stages.board import Board
from gtb_platform.store import read_json

Describe = Callable[[Board], dict[str, Any]]


def _aggregation(board: Board) -> dict[str, Any]:
    aggregation.aggregation(board)
    weights = [
        pl.DataFrame(
            {
                "target": target,
                "model": aggregation.experts(board, target),
                "weight": np.nan_to_num(aggregation.weights(board, target)[0, -1, -1]),
            }
        )
        for target in board.targets
        if board.fits_of(target)
    ]
    return {
        "last weights on the total": as_table(pl.concat(weights).sort("weight", descending=True)),
        "left out": dg.MetadataValue.json(board.left_out),
    }


def _reconciliation(board: Board) -> dict[str, Any]:
    return {
        "origins by method": dg.MetadataValue.json(read_json(final.reconciliation(board) / "methods.json"))
    }


def _scores(board: Board) -> dict[str, Any]:
    leaders = scoring.table(board, "leaderboard")
    metadata: dict[str, Any] = {"notes": " ".join(scoring.notes(board))}
    if len(leaders):
        for row in leaders.filter(pl.col("model") == final.FINAL).drop_nulls("rmse").iter_rows(named=True):
            metadata[f"final RMSE of {row['target']}"] = row["rmse"]
        metadata["leaderboard"] = as_table(
            leaders.select("target", "model", "rmse", "mape", "points", "weather_mode")
        )
    if len(pooled := benchmark_scores(board)):
        metadata["benchmark scores"] = as_table(pooled)
    if len(ablation := scoring.table(board, "ablation")):
        metadata["graph ablation"] = as_table(ablation)
    return metadata | {"tables": dg.MetadataValue.path(scoring.scoring(board))}


def _explanations(board: Board) -> dict[str, Any]:
    explained, found = explanation.explain(board), defaultdict(list)
    for target in board.targets:
        for model, frames in explained.frames(target).items():
            for title, name in {"importance by group": "groups", "stability of edges": "stability"}.items():
                if name in frames:
                    found[title].append(
                        frames[name]
                        .select(target=pl.lit(target), model=pl.lit(model))
                        .join(frames[name], how="cross")
                    )
    tables = {title: as_table(pl.concat(parts, how="vertical_relaxed")) for title, parts in found.items()}
    return tables | {"notes": " ".join(explained.notes)}


def _report(board: Board) -> dict[str, Any]:
    report.report(board)
    path = report.kept_report(board)
    return {
        "report": dg.MetadataValue.url(path.as_uri()),
        "path": dg.MetadataValue.path(path),
        "megabytes": round(path.stat().st_size / 1e6, 2),
    }


RESULTS: dict[str, tuple[str, str, Describe]] = {
    "aggregation": (
        "forecasts",
        "The models weighted by their past errors, at each node and sum.",
        _aggregation,
    ),
    "reconciliation": (
        "aggregation",
        "`final`: coherent across nodes and targets, with quantiles.",
        _reconciliation,
    ),
    "scores": (
        "reconciliation",
        "Errors by node and in total, significance, and the graph ablation.",
        _scores,
    ),
    "explanations": (
        "scores",
        "Local effects of the best models' inputs, and a graph network's edges.",
        _explanations,
    ),
    "report": ("explanations", "One HTML file with the scores, charts, maps and explanations.", _report),
}
"""Each asset's upstream, description, and the stage that makes it and returns its metadata."""


def results(scope: Scope) -> list[dg.AssetsDefinition]:
    return [_asset(scope, name) for name in RESULTS]


def _asset(scope: Scope, name: str) -> dg.AssetsDefinition:
    upstream, description, describe = RESULTS[name]

    @dg.multi_asset(name=f"{scope.name}__{name}", specs=[scope.spec(name, description, (upstream,))])
    def result() -> dg.MaterializeResult:
        with plain_failures():
            board = Board(scope.open())
            return dg.MaterializeResult(metadata=describe(board), data_version=dg.DataVersion(board.key))

    return result
