"""The data set audit, and a benchmark's scores as its literature gives them."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gtb_platform.audit.figures import figures
from gtb_platform.reports.page import Block, Chart, Choice, Table, Text
from gtb_platform.reports.results import FINAL

_BENCHMARK = {
    "model": "Model",
    "mse": "MSE",
    "mse_deviation": "± over seeds",
    "mae": "MAE",
    "rmse": "RMSE",
    "mape": "MAPE %",
    "points": "Points",
}


def diagnosis(found: Mapping[str, Any]) -> list[Block]:
    return [
        *(Text(paragraph, "plain") for paragraph in found["verdict"]),
        *(Chart(title, *figure, 320) for title, figure in figures(found).items()),
    ]


def benchmark(scores: pl.DataFrame) -> list[Block]:
    """The mean over the horizon first, where there is one."""
    if scores.is_empty():
        return []
    ordered = scores.sort(pl.col("horizon").str.starts_with("mean"), descending=True, maintain_order=True)
    options = {
        f"{units}; horizon {horizon}": [
            Table(
                rows.sort("mse", nulls_last=True), _BENCHMARK, f"Units: {units}. Horizon: {horizon}.", FINAL
            )
        ]
        for (units, horizon), rows in ordered.partition_by("units", "horizon", as_dict=True).items()
    }
    return [
        Text(
            "Pooled over the nodes, with missing values masked, as papers on this benchmark give them. "
            "The sections below score the total."
        ),
        Choice("Scores", options),
    ]
