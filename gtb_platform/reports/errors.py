"""The forecast against the outcome, and when and where it goes wrong."""

import calendar
from collections.abc import Callable

import numpy as np
import polars as pl

from gtb_platform.panel import TOTAL, Array
from gtb_platform.reports import charts
from gtb_platform.reports.page import Block, Chart, Choice, Table, Text
from gtb_platform.reports.results import FINAL, Results

MOST_STEPS = 60_000
"""Of one series that is drawn: the last ones."""
_MOST_ROWS = 50
_MOST_EXPERTS = 8
_MOST_ORIGINS = 800
_ERROR = pl.col("forecast") - pl.col("actual")
_SCORES = {"rmse": _ERROR.pow(2).mean().sqrt(), "mae": _ERROR.abs().mean(), "bias": _ERROR.mean()}
_INSIDE = 100 * pl.col("actual").is_between("low", "high").mean()
_PERIODS: dict[str, tuple[pl.Expr, Callable[[int], str]]] = {
    "hour": (pl.col("time").dt.hour(), "{:02}h".format),
    "weekday": (pl.col("time").dt.weekday(), lambda day: calendar.day_abbr[day - 1]),
    "month": (pl.col("time").dt.month(), lambda month: calendar.month_abbr[month]),
}


def forecasts(results: Results, room: int) -> list[Block]:
    """A chart for each series, until they fill `room` bytes."""
    options: dict[str, list[Block]] = {}
    last = slice(-MOST_STEPS, None)
    for name, series in results.series.items():
        chart = charts.banded(
            f"final and actual, {name}",
            results.times[last],
            {FINAL: series.forecast[last], "actual": series.actual[last]},
            {"90% band": (series.low[last], series.high[last])},
            results.unit,
        )
        room -= len(chart.packed)
        if room < 0 and options:
            break
        options[name] = [chart]
    note = "Drag across the chart to zoom, and double-click to see it all. Times are local."
    if (drawn := len(options.keys() & results.nodes)) < len(results.nodes):
        note += f" {drawn} of the {len(results.nodes):,} nodes are drawn, those with the largest errors."
    if len(results.times) > MOST_STEPS:
        note += f" Only the last {MOST_STEPS:,} steps are drawn."
    return [Choice("Node", options), Text(note), *_overlap(results, "The charts show")]


def breakdown(results: Results) -> list[Block]:
    total, unit = _total(results), results.unit
    if total.is_empty():
        return []
    blocks: list[Block] = [
        charts.columns(
            f"Error of the total by {period}",
            labels,
            {"RMSE": rows["rmse"].to_numpy(), "bias (forecast - actual)": rows["bias"].to_numpy()},
            unit,
        )
        for period, labels, rows in _by_period(total)
    ]
    days = total.group_by(day=pl.col("time").dt.date()).agg(**_SCORES, level=pl.mean("actual"))
    worst = (
        days.sort("rmse", "day", descending=True).head(10).with_columns(pl.col("day").dt.strftime("%a %F"))
    )
    nodes = node_scores(results).sort("rmse", descending=True, nulls_last=True)
    title = "By node" if len(nodes) <= _MOST_ROWS else f"The {_MOST_ROWS} worst of {len(nodes):,} nodes"
    scores = {"rmse": "RMSE", "mae": "MAE", "bias": "Bias"}
    by_node = {"node": "Node", **scores, "nmae": "NMAE %", "coverage_90": "In the 90% band %"}
    return [
        *_overlap(results, "The charts and the worst days are for"),
        *blocks,
        Choice(
            "",
            {
                "": [
                    Table(nodes.head(_MOST_ROWS), by_node, title, wide=False),
                    Table(
                        worst,
                        {"day": "Day", **scores, "level": "Mean actual"},
                        "The total's worst days",
                        wide=False,
                    ),
                ]
            },
        ),
    ]


def node_scores(results: Results) -> pl.DataFrame:
    """`final` at each node, in the nodes' order."""
    scores = results.tables["scores"].filter(pl.col("model") == FINAL)
    nodes = pl.DataFrame({"node": results.nodes}).join(scores, on="node", how="left", maintain_order="left")
    return nodes.join(results.tables["intervals"], on="node", how="left", maintain_order="left")


def peak_errors(times: Array, forecast: Array, actual: Array) -> pl.DataFrame:
    """`day, size, minutes`: the forecast peak less the real one, on days with every step known."""
    frame = pl.DataFrame({"time": times.astype("datetime64[ms]"), "forecast": forecast, "actual": actual})
    when = {name: pl.col("time").get(pl.col(name).arg_max()) for name in ("forecast", "actual")}
    days = frame.filter(_ERROR.is_finite().all().over(pl.col("time").dt.date()))
    return days.group_by(day=pl.col("time").dt.date(), maintain_order=True).agg(
        size=pl.max("forecast") - pl.max("actual"),
        minutes=(when["forecast"] - when["actual"]).dt.total_minutes(),
    )


def peaks(results: Results) -> list[Block]:
    if not results.within_day:
        return []
    actual = results.series[TOTAL].actual
    found = {name: peak_errors(results.times, values, actual) for name, values in results.totals.items()}
    if found[FINAL].is_empty():
        return []
    rows = pl.concat(
        days.select(
            model=pl.lit(name),
            mae=pl.col("size").abs().mean(),
            bias=pl.mean("size"),
            minutes=pl.col("minutes").abs().mean(),
            on_time=100 * (pl.col("minutes").abs() <= 30).mean(),
            days=pl.len(),
        )
        for name, days in found.items()
        if len(days)
    )
    headings = {
        "model": "Model",
        "mae": "MAE of its size",
        "bias": "Bias of its size",
        "minutes": "Minutes off, mean",
        "on_time": "Days within 30 minutes %",
        "days": "Days",
    }
    size, minutes = (found[FINAL][name].to_numpy() for name in ("size", "minutes"))
    counts = np.bincount(np.clip(np.trunc(minutes / 30), -4, 4).astype(int) + 4, minlength=9)
    labels = ["≤ -2", "-1.5", "-1", "-0.5", "0", "+0.5", "+1", "+1.5", "≥ +2"]
    return [
        *_overlap(results, "These figures are for"),
        charts.histogram("Size of the total's daily peak: final less actual", size, results.unit, "days"),
        charts.columns("Time of the peak: hours that final is late", labels, {"days": counts}, "days"),
        Table(rows.sort("mae", "model"), headings, marked=FINAL),
    ]


def coverage(results: Results) -> list[Block]:
    total = _total(results).drop_nulls()
    if total.is_empty():
        return [Text("There are too few past errors to make bands from.")]
    blocks: list[Block] = []
    for period, labels, rows in _by_period(total):
        trace = {"x": labels, "y": rows["inside"].to_numpy(), "mode": "markers", "marker": {"size": 8}}
        aim = {
            "type": "line",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": 90,
            "y1": 90,
            "line": {"dash": "dot", "width": 1},
        }
        span = [min(70, 0.95 * rows["inside"].to_numpy().min()), 102]
        layout = {
            "xaxis": {"type": "category", "nticks": 13},
            "yaxis": charts.axis("%") | {"range": span},
            "shapes": [aim],
        }
        blocks.append(Chart(f"The total inside its 90% band, by {period}", [trace], layout, 220))
    bands = results.tables["intervals"].select("node", "coverage_90", "coverage_80", "pinball")
    nodes = bands.filter(pl.col("node").is_in(results.nodes)).select(pl.exclude("node").mean())
    both = pl.concat(
        [
            bands.filter(pl.col("node") == TOTAL),
            nodes.select(pl.lit("mean of the nodes").alias("node"), pl.all()),
        ]
    )
    headings = {
        "node": "final",
        "coverage_90": "In the 90% band %",
        "coverage_80": "In the 80% band %",
        "pinball": "Pinball loss",
    }
    return [*_overlap(results, "The charts are for"), *blocks, Table(both, headings)]


def weights(results: Results) -> list[Block]:
    if len(results.weights) < 2:
        return []
    every = slice(None, None, -(-len(results.issued) // _MOST_ORIGINS))
    shares = {name: 100 * np.nan_to_num(values[every]) for name, values in results.weights.items()}
    order = sorted(shares, key=lambda name: -shares[name].mean())
    drawn = {name: shares[name] for name in order[:_MOST_EXPERTS]}
    if rest := order[_MOST_EXPERTS:]:
        drawn[f"{len(rest)} more"] = np.sum([shares[name] for name in rest], axis=0)
    traces = [
        {
            "x": results.issued[every],
            "y": y.round(1),
            "name": charts.plain(name),
            "stackgroup": "all",
            "line": {"width": 0.5},
        }
        for name, y in drawn.items()
    ]
    start = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dot", "width": 1}}
    start |= {"x0": str(results.times[0]), "x1": str(results.times[0])}
    layout = {
        "yaxis": charts.axis("%") | {"range": [0, 100]},
        "shapes": [start],
        "hovermode": "x unified",
        "legend": {"traceorder": "normal"},
    }
    return [
        Chart("Each model's weight in the total", traces, layout, 300, wide=True),
        Text("Weights rest only on errors known at each origin. The test period starts at the dotted line."),
    ]


def _overlap(results: Results, subject: str) -> list[Block]:
    """Errors of the first steps are smaller than the leaderboard's, and must not pass for them."""
    text = f"{subject} the first {results.block} of each forecast. Other scores are over its whole horizon."
    return [Text(text)] if results.block else []


def _total(results: Results) -> pl.DataFrame:
    columns = {"time": results.times.astype("datetime64[ms]"), **vars(results.series[TOTAL])}
    return pl.DataFrame(columns).fill_nan(None).drop_nulls(["forecast", "actual"])


def _by_period(total: pl.DataFrame) -> list[tuple[str, list[str], pl.DataFrame]]:
    """Scores by each period of the calendar that takes more than one value."""
    found = []
    for period, (key, label) in _PERIODS.items():
        rows = total.group_by(key=key).agg(**_SCORES, inside=_INSIDE).sort("key")
        if len(rows) > 1:
            found.append((period, [label(value) for value in rows["key"]], rows))
    return found
