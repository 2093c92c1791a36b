"""Our figures beside those of a publication."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import polars as pl

from gtb_platform.study.report import ReportSettings

COLUMNS = {
    "model": "Model",
    "name": "Published as",
    "rmse": "RMSE",
    "spread": "+-",
    "published_rmse": "Published RMSE",
    "published_spread": "+-",
    "change": "Ours against it %",
    "mape": "MAPE %",
    "published_mape": "Published MAPE %",
    "smape": "sMAPE %",
    "published_smape": "Published sMAPE %",
}
_FIGURES = ("rmse", "spread", "mape", "smape")


def comparison(settings: ReportSettings, target: str, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """A row of `COLUMNS` for each published figure of this target that the run has too.

    Besides the leaderboard's rows, `NAME@seeds` is a model's mean and deviation over its seeds, and
    `ablation@graph` and `ablation@identity` are the mean RMSEs of the networks that were ablated.
    """
    ours: dict[str, dict[str, Any]] = {}
    wanted = settings.published.get(target, {})
    for row in tables["leaderboard"].iter_rows(named=True):
        # A model that was fitted on a derived target alone has no suffix to tell it from a sum of components.
        direct = f"{row['model']}@direct"
        ours[direct if row.get("family") and direct in wanted else row["model"]] = row | {
            "spread": row.get("rmse_error")
        }
    for row in tables["seeds"].iter_rows(named=True):
        ours[f"{row['model']}@seeds"] = {"rmse": row["rmse"], "spread": row["seed_deviation"]}
    for row in tables["ablation"].iter_rows(named=True):
        if (row["model"], row["control"]) == ("all", "identity"):
            ours |= {
                "ablation@graph": {"rmse": row["rmse"]},
                "ablation@identity": {"rmse": row["control_rmse"]},
            }
    rows = [
        {"model": model, "name": theirs.name}
        | {name: ours[model].get(name) for name in _FIGURES if getattr(theirs, name) is not None}
        | {f"published_{name}": getattr(theirs, name) for name in _FIGURES}
        for model, theirs in wanted.items()
        if model in ours
    ]
    schema = {name: pl.String if name in ("model", "name") else pl.Float64 for name in COLUMNS}
    return pl.DataFrame(rows, schema).with_columns(
        change=(100 * (pl.col("rmse") / pl.col("published_rmse") - 1)).round(1)
    )


def caption(settings: ReportSettings, test: tuple[date, date]) -> str:
    text, period = f"Published figures are from {settings.published_in}.", settings.published_for
    if period and tuple(period) != tuple(test):
        text += f" They are NOT comparable with this run: they are for {period[0]}..{period[1]}."
    return text
