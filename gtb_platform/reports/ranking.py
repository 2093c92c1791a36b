"""Who won, by how much, and whether the data can tell."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.evaluation.bootstrap import MIN_ORIGINS
from gtb_platform.panel import TOTAL
from gtb_platform.reports import charts
from gtb_platform.reports.page import Block, Cards, Chart, Table, Text, number
from gtb_platform.reports.results import FINAL, Results

_LEVEL = 0.05
_MOST_DRAWN = 20
_COLUMNS = {
    "model": "Model",
    "rmse": "RMSE",
    "rmse_error": "±\N{NO-BREAK SPACE}s.e.",
    "in_confidence_set": "Among the best",
    "p_against_final": "p against final",
    "mae": "MAE",
    "nmae": "NMAE %",
    "mape": "MAPE %",
    "smape": "sMAPE %",
    "bias": "Bias",
    "points": "Points",
    "inputs": "Inputs",
    "updates": "Updates",
    "parameters": "Parameters",
    "fit_seconds": "Fit, CPU\N{NO-BREAK SPACE}s",
}
ABLATION = {
    "model": "Model",
    "control": "Control",
    "rmse": "RMSE",
    "control_rmse": "RMSE on the control",
    "gain": "Gain",
    "median_gain": "Median gain",
    "wins": "Wins",
    "pairs": "Of",
    "p_value": "p",
}
SEEDS = {
    "model": "Model",
    "seeds": "Seeds",
    "rmse": "Mean RMSE",
    "seed_deviation": "Deviation over seeds",
    "sampling_error": "Sampling error",
    "low": "Interval from",
    "high": "to",
}
COMPONENTS = {"component": "Component", "rmse": "RMSE", "share": "Share of the squared error %"}


def best(leaders: pl.DataFrame, *roles: str) -> dict[str, Any] | None:
    """The leading row of these roles. A model has to be scored on nearly all the points."""
    rows = leaders.filter(pl.col("role").is_in(roles), ~pl.col("partial") | (pl.col("role") == FINAL))
    return next(rows.drop_nulls("rmse").iter_rows(named=True), None)


def verdict(leaders: pl.DataFrame, origins: int) -> str:
    """Whether `final` beats the best single model, and whether that model stands apart from the others."""
    final, rival = best(leaders, FINAL), best(leaders, "model", "naive")
    if final is None:
        return "No forecast of final has a known outcome, so it is not compared."
    if final["partial"]:
        return (
            f"final covers only {final['points']:,} of the {max(leaders['points']):,} points, so its score cannot "
            "be set against the others'. The notes say what is missing."
        )
    if rival is None:
        return "No single fitted or naive model covers the period, so final is not compared with one."
    if origins < MIN_ORIGINS:
        return f"No claim of significance: a test needs {MIN_ORIGINS} origins, and this period has {origins}."
    name, p, gain = (
        rival["model"],
        rival["p_against_final"],
        rival["rmse"] - rival["final_rmse_on_its_points"],
    )
    if abs(gain) <= 1e-5 * rival["rmse"]:
        first = f"final scores the same as the best single model, {name}."
    elif p is None:
        first = f"final cannot be tested against the best single model, {name}: too few origins are scored."
    else:
        how = (
            f"significantly {'better' if gain > 0 else 'worse'} than"
            if p < _LEVEL
            else "not significantly different from"
        )
        shown = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
        first = (
            f"final is {how} the best single model, {name} (Diebold-Mariano with Holm's correction, {shown})."
        )
    if "p_confidence_set" not in leaders.columns or leaders["p_confidence_set"].is_null().all():
        return first
    singles = leaders.filter(pl.col("role").is_in(["model", "naive"]), ~pl.col("partial"))
    kept = singles.filter("in_confidence_set")["model"]
    if len(singles) < 2:
        return first
    if kept.is_empty():
        return f"{first} None of the {len(singles)} single models is in the 90% confidence set."
    if len(kept) == 1:
        return f"{first} Of the {len(singles)} single models, only {kept[0]} is in the 90% confidence set."
    return f"{first} No single model wins: {len(kept)} of the {len(singles)} are in the 90% confidence set."


def headline(results: Results) -> list[Block]:
    leaders, unit = results.leaders, results.unit
    final = best(leaders, FINAL)
    if final is None:
        if leaders["rmse"].is_not_null().any():
            return [Text(f"final has no forecast of the total {results.target} to score.", "warning")]
        text = f"No forecast of the total {results.target} has a known outcome, so nothing is scored."
        return [Text(text, "warning")]
    error = final.get("rmse_error")
    relative = "mape" if final["mape"] is not None else "nmae"
    cards = [
        (
            f"RMSE of final, total {results.target}",
            f"{number(final['rmse'])} {unit}",
            "" if error is None else f"± {number(error)} standard error",
        ),
    ]
    if final[relative] is not None:
        cards.append((relative.upper(), f"{number(final[relative])}%", f"MAE {number(final['mae'])} {unit}"))
    for role, label in {"model": "Best fitted model", "naive": "Best naive forecast"}.items():
        if row := best(leaders, role):
            cards.append((f"{label}, RMSE", f"{number(row['rmse'])} {unit}", row["model"]))
    covered = results.tables["intervals"].filter(pl.col("node") == TOTAL)["coverage_90"][0]
    if covered is not None:
        cards.append(("Inside the 90% band", f"{covered:.1f}%", "of the total's outcomes"))
    meaning = "final is the study's own forecast: the blend of its models, made to add up."
    return [Cards(cards), Text(verdict(leaders, results.origins), "verdict"), Text(meaning)]


def overview(everything: Sequence[Results]) -> list[Block]:
    """`final` of each target, when there are several."""
    rows = [
        final
        | {"target": results.target, "best": (best(results.leaders, "model", "naive") or {}).get("model")}
        for results in everything
        if (final := best(results.leaders, FINAL))
    ]
    if len(rows) < 2:
        return []
    figures = {
        name: _COLUMNS[name] for name in ("rmse", "rmse_error", "mae", "nmae", "mape", "smape", "points")
    }
    return [Table(pl.DataFrame(rows), {"target": "final, by target", **figures, "best": "Best single model"})]


def leaderboard(results: Results) -> list[Block]:
    leaders = results.leaders
    # A score on a few easy days would be drawn as the best.
    whole = leaders.filter(~pl.col("partial")).drop_nulls("rmse")
    blocks: list[Block] = [_intervals(whole, results.unit)] if len(whole) else []
    blocks += [
        Table(_tidy(leaders), _COLUMNS, marked=FINAL),
        Text(
            "Errors of the total. Standard errors are from a block bootstrap over origins, for one training run. "
            "Among the best: in the 90% Model Confidence Set. Click a heading to sort."
        ),
    ]
    if "note" in leaders.columns:
        blocks += [
            Text(f"{model}: {note}") for model, note in leaders.select("model", "note").drop_nulls().rows()
        ]
    leads = results.tables["leads"].filter(pl.col("model") == FINAL).drop_nulls("rmse")
    if len(leads) > 1:
        rmse = {"RMSE": leads["rmse"].to_numpy()}
        blocks.append(
            charts.lines("RMSE of final by lead", leads["lead"].to_numpy(), rmse, "lead", results.unit)
        )
    return [
        *blocks,
        Table(results.tables["seeds"], SEEDS, "One training run against another"),
        Table(results.tables["components"], COMPONENTS, "Where the error comes from", wide=False),
    ]


def ablation(results: Results) -> list[Block]:
    if results.tables["ablation"].is_empty():
        return []
    return [
        Text(
            "The same networks, trained again with no edges (identity) and with the edges moved to other nodes "
            "(shuffled). A positive gain favours the graph; with p over 0.05 it may be chance."
        ),
        Table(without_repeats(results.tables["ablation"]), ABLATION, marked="all"),
    ]


def without_repeats(ablations: pl.DataFrame) -> pl.DataFrame:
    """The row over all networks says nothing new when there is one."""
    return ablations.filter((pl.col("model") != "all") | (pl.col("pairs") > 1))


def _tidy(leaders: pl.DataFrame) -> pl.DataFrame:
    """One percentage error is enough beside the NMAE: the symmetric one where MAPE is not defined."""
    leaders = leaders.drop("smape") if leaders["mape"].is_not_null().all() else leaders
    return leaders.with_columns(pl.col("^fit_seconds$").round(1))


def _intervals(leaders: pl.DataFrame, unit: str) -> Chart:
    # A far worse row would squeeze the intervals of all the others into a point.
    near = (pl.int_range(pl.len()) < _MOST_DRAWN) & (pl.col("rmse") <= 3 * pl.median("rmse"))
    shown = leaders.filter(near | (pl.col("model") == FINAL))
    rmse = shown["rmse"].to_numpy()
    tested = "rmse_low" in shown.columns and shown["rmse_low"].is_not_null().any()
    inside = shown["in_confidence_set"].fill_null(False).to_numpy() if tested else np.zeros(len(shown), bool)
    traces = []
    for name, colour, rows in (("among the best", charts.BLUE, inside), ("others", charts.GREY, ~inside)):
        trace = {"x": rmse[rows], "y": np.flatnonzero(rows), "mode": "markers", "name": name}
        trace |= {"marker": {"color": colour, "size": 8}, "hovertemplate": "%{x:,.4~r}<extra></extra>"}
        if tested:
            above, below = shown["rmse_high"].to_numpy() - rmse, rmse - shown["rmse_low"].to_numpy()
            trace["error_x"] = {"array": above[rows], "arrayminus": below[rows], "color": colour, "width": 0}
        traces.append(trace)
    title = "RMSE of the total" + ", with 95% intervals" * bool(tested)
    title += f": the first {len(shown)} of {len(leaders)} rows" * (len(leaders) > len(shown))
    layout = {
        "xaxis": charts.axis(unit),
        "yaxis": charts.listing(shown["model"].to_list()),
        "showlegend": bool(tested),
    }
    return Chart(title, traces, layout, 90 + 20 * len(shown), wide=True)
