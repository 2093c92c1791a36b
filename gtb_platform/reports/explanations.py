"""What the explained models lean on: features, groups of features, and edges."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gtb_platform.reports import charts
from gtb_platform.reports.maps import Atlas
from gtb_platform.reports.page import Block, Chart, Choice, Table, Text

Frames = Mapping[str, pl.DataFrame]

_MOST_CURVES = 9
_MOST_BARS = 12
_MOST_EDGES = 150
_METHODS = {
    "attention": ("Attention", "times uniform attention"),
    "occlusion": ("Occlusion", "change without it, % of the node's level"),
}
_STABILITY = {
    "method": "Method",
    "periods": "Periods",
    "overlap": "Leading edges shared %",
    "adjacent_overlap": "By adjacent periods %",
    "chance": "By chance %",
    "correlation": "Correlation of periods",
    "halves_correlation": "Of the two halves",
    "from_uniform": "From uniform attention %",
    "measured": "Edges measured",
    "edges": "Of",
}


def effects(models: Mapping[str, Frames], unit: str) -> list[Block]:
    options = {name: _effects(name, frames, unit) for name, frames in models.items() if "curves" in frames}
    return [Choice("Model", options)] if options else []


def edges(models: Mapping[str, Frames], atlas: Atlas) -> list[Block]:
    options = {name: _edges(name, frames, atlas) for name, frames in models.items() if "edges" in frames}
    return [Choice("Model", options)] if options else []


def _effects(model: str, frames: Frames, unit: str) -> list[Block]:
    features, explained = frames["features"], frames["fidelity"].item()
    ranked = features.filter(pl.col("importance") > 0).sort("importance", descending=True)
    text = (
        f"Accumulated local effects on the total that {model} forecasts, as it was first fitted. Each curve shows how "
        "the forecast moves with one input, the others staying as they were. They describe the model, not causes. "
        f"Slopes are measured at up to {features['origins'].max()!s} origins of the test period."
    )
    if explained is not None:
        text += f" Added up, the curves give {100 * max(explained, 0):.0f}% of the forecast's variance."
    blocks: list[Block] = [Text(text)]
    if explained is not None and explained < 0.5:
        blocks.append(
            Text("The curves miss most of what this model does, so take the shares as rough.", "warning")
        )
    if skipped := features["importance"].null_count():
        groups = ", ".join(
            features.filter(pl.col("importance").is_null())["group"].unique(maintain_order=True)
        )
        advice = "Raise report.explain_seconds to have them."
        blocks.append(
            Text(f"{skipped} features ({groups}) were not measured in the time allowed. {advice}", "warning")
        )
    leading = ranked.head(_MOST_BARS)
    spread = f"root mean square effect, {unit}".removesuffix(", ")
    blocks += [
        _shares("By group, where features may cancel", frames["groups"], spread),
        charts.bars(
            "By feature, the largest", leading["feature"].to_list(), leading["importance"].to_numpy(), spread
        ),
        _courses("Each group's effect through the period", frames["group_effects"], unit),
    ]
    # Flags have only two points, which the bars say as well.
    curves = frames["curves"].filter(pl.len().over("feature") > 2).partition_by("feature", as_dict=True)
    felt = ranked.filter(pl.col("importance") >= 0.02 * pl.max("importance"))["feature"]
    for name in [name for name in felt if (name,) in curves][:_MOST_CURVES]:
        value, effect = curves[name,].select("value", "effect").to_numpy().T
        blocks.append(charts.lines(name, value, {"effect": effect}, "", f"effect, {unit}".removesuffix(", ")))
    if "terms" in frames:
        blocks += [
            Text(f"{model} is a sum of one subnetwork for each group, so these terms are exact."),
            _shares("Its own terms", frames["terms"], spread),
            _courses("Its own terms through the period", frames["term_effects"], unit),
        ]
    return blocks


def _shares(title: str, groups: pl.DataFrame, unit: str) -> Chart:
    labels = [f"{group} ({share:.0f}%)" for group, share in groups.select("group", "share").rows()]
    return charts.bars(title, labels, groups["importance"].to_numpy(), unit)


def _courses(title: str, effects: pl.DataFrame, unit: str) -> Chart:
    groups = effects.partition_by("group", as_dict=True)
    traces = [
        {"x": rows["time"].to_numpy(), "y": rows["effect"].to_numpy(), "name": group, "line": {"width": 1.3}}
        for (group,), rows in groups.items()
    ]
    return Chart(
        title, traces, {"yaxis": charts.axis(unit), "hovermode": "x unified", "showlegend": True}, wide=True
    )


def _edges(model: str, frames: Frames, atlas: Atlas) -> list[Block]:
    verdicts = frames["stability"]
    percent = pl.col("overlap", "adjacent_overlap", "chance", "from_uniform") * 100
    blocks: list[Block] = [_verdict(model, row) for row in verdicts.iter_rows(named=True)]
    blocks.append(Table(verdicts.with_columns(percent), _STABILITY))
    for method, doubts in verdicts.select("method", "doubts").rows():
        what, unit = _METHODS[method]
        title = f"{what}: the leading edges{' (not to be read)' * bool(doubts)}"
        drawn = frames["edges"].filter(
            pl.col("method") == method,
            pl.col("weight").rank("ordinal", descending=True).over("method", "period") <= _MOST_EDGES,
        )
        maps = {
            str(period): [atlas.linked(rows).edges(title, rows, unit, directed=True)]
            for (period,), rows in drawn.partition_by("period", as_dict=True).items()
        }
        blocks.append(Choice("Period", maps, wide=False))
    return blocks


def _verdict(model: str, row: Mapping[str, Any]) -> Text:
    if row["doubts"]:
        return Text(
            f"Do not read the ranking of {model}'s edges by {row['method']}: {row['doubts']}.", "warning"
        )
    return Text(
        f"The ranking of {model}'s edges by {row['method']} holds from period to period. It describes one training "
        "run, and no physical link.",
        "verdict",
    )
