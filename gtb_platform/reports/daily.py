"""The morning's page: the forecast just issued, why it differs from the last day, and how recent ones did."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.panel import TOTAL
from gtb_platform.reports import charts
from gtb_platform.reports.page import Block, Cards, Chart, Choice, Table, Text, number
from gtb_platform.reports.results import FINAL

_MOST_NODES = 60
_SCORED_DAYS = 28
_PAST_BLOCKS = 2
"""How many times the forecast's own length of history is drawn before it."""
_BANDS = {"90% band": ("q05", "q95"), "80% band": ("q10", "q90")}


def outlook(forecast: pl.DataFrame, history: pl.DataFrame, unit: str) -> list[Block]:
    """`forecast` has `node, time, forecast` and the quantiles, `history` has `node, time, actual`; local, in order."""
    total = forecast.filter(pl.col("node") == TOTAL).drop_nulls("forecast")
    blocks: list[Block] = []
    if len(total) == 1:
        blocks.append(Cards([_extreme("Total", total.row(0, named=True), unit)]))
    elif len(total):
        cards = [
            _extreme(label, total.row(index or 0, named=True), unit)
            for label, index in (
                ("Peak", total["forecast"].arg_max()),
                ("Trough", total["forecast"].arg_min()),
            )
        ]
        blocks.append(
            Cards(
                [*cards, ("Mean", f"{number(total['forecast'].mean())} {unit}", f"over {len(total):,} steps")]
            )
        )
    sizes = forecast.group_by("node").agg(size=pl.col("forecast").abs().mean())
    order = sizes.sort(pl.col("node") == TOTAL, "size", "node", descending=True, nulls_last=True)["node"]
    options = {}
    for node in order[:_MOST_NODES]:
        ahead = forecast.filter(pl.col("node") == node)
        past = history.filter(pl.col("node") == node).select("time", "actual")
        before = past.filter(pl.col("time") < ahead["time"].min()).tail(_PAST_BLOCKS * len(ahead))
        rows = pl.concat([before, ahead.drop("actual", strict=False)], how="diagonal_relaxed")
        lines = {"forecast": rows["forecast"].to_numpy()} | (
            {"actual": rows["actual"].to_numpy()} if len(before) else {}
        )
        bands = {name: (rows[low].to_numpy(), rows[high].to_numpy()) for name, (low, high) in _BANDS.items()}
        options[node] = [charts.banded(f"Forecast, {node}", rows["time"].to_numpy(), lines, bands, unit)]
    blocks.append(Choice("Node", options))
    if len(order) > _MOST_NODES:
        blocks.append(Text(f"The {_MOST_NODES} largest of {len(order):,} series are drawn."))
    return blocks


def drivers(changes: pl.DataFrame, unit: str) -> list[Block]:
    """`model, driver, time, change`"""
    options: dict[str, Sequence[Block]] = {}
    for (model,), rows in changes.partition_by("model", as_dict=True).items():
        means = rows.group_by("driver", maintain_order=True).agg(pl.mean("change"))
        whole = float(np.sum(means["change"].to_numpy()))
        traces = [
            {"type": "bar", "x": part["time"].to_numpy(), "y": part["change"].to_numpy(), "name": driver}
            for (driver,), part in rows.partition_by("driver", as_dict=True).items()
        ]
        layout = {"barmode": "relative", "yaxis": charts.axis(unit), "hovermode": "x unified"}
        options[str(model)] = [
            Text(
                f"{model} puts the total {number(abs(whole))} {unit} {'above' if whole >= 0 else 'below'} the last "
                "known values at the same times, on average.",
                "verdict",
            ),
            charts.bars("Mean change by driver", means["driver"].to_list(), means["change"].to_numpy(), unit),
            Chart("Step by step", traces, layout),
            Text(
                "Weather is set against a repeat of the last known day or step, and the calendar against the mean of "
                "the last seven. Recent history is the rest, and holds part of the weekly pattern. The drivers add up "
                "to this model's change; final blends several models."
            ),
        ]
    return [Choice("Model", options)] if options else []


def accuracy(scores: pl.DataFrame | None, target: str, unit: str) -> list[Block]:
    """`day, target, model, mae, rmse, mape, bias, coverage_90`"""
    if scores is not None and len(scores):
        scores = (
            scores.filter(pl.col("target") == target).fill_nan(None).drop_nulls("mae").sort("day", "model")
        )
    if scores is None or scores.is_empty():
        return [Text("No earlier forecast has been scored yet.")]
    scores = scores.filter(pl.col("day").rank("dense", descending=True) <= _SCORED_DAYS)
    traces = [
        {
            "x": rows["day"].cast(pl.String).to_list(),
            "y": rows["mae"].to_numpy(),
            "name": charts.plain(model),
            "mode": "lines+markers",
        }
        for (model,), rows in scores.partition_by("model", as_dict=True).items()
    ]
    means = scores.group_by("model").agg(
        pl.col("mae", "mape", "bias", "coverage_90").mean(),
        rmse=pl.col("rmse").pow(2).mean().sqrt(),
        days=pl.len(),
    )
    headings = {
        "model": "Model",
        "days": "Days",
        "mae": "MAE",
        "rmse": "RMSE",
        "mape": "MAPE %",
        "bias": "Bias",
        "coverage_90": "In the 90% band %",
    }
    layout = {
        "xaxis": {"type": "category", "categoryorder": "category ascending", "nticks": 5},
        "yaxis": charts.axis(unit) | {"rangemode": "tozero"},
        "showlegend": True,
    }
    return [
        Chart("MAE of the total by day", traces, layout),
        Table(means.sort("mae"), headings, "Over those days", FINAL, wide=False),
    ]


def _extreme(label: str, row: dict[str, Any], unit: str) -> tuple[str, str, str]:
    band = "" if row["q05"] is None else f", 90% band {number(row['q05'])} to {number(row['q95'])}"
    return label, f"{number(row['forecast'])} {unit}", f"{row['time']:%a %d %b, %H:%M}{band}"
