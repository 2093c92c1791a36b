"""A diagnosis as plotly.js figures: medians over the nodes, in their 5-95% bands."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_CURVES = {
    "temporal": ("temporal", "0,114,178"),
    "spatial": ("spatial", "213,94,0"),
    "partial": ("partial spatial", "0,158,115"),
}
_GUIDE = {"type": "line", "line": {"color": "grey", "dash": "dot", "width": 1}}


class Figure(NamedTuple):
    """As plain JSON: Plotly's Python objects take longer to build than the audit takes to compute."""

    traces: list[dict[str, Any]]
    layout: dict[str, Any]


def figures(found: Mapping[str, Any]) -> dict[str, Figure]:
    """By title."""
    curves = [
        trace
        for name, look in _CURVES.items()
        for trace in _band(found["lags"], found["curves"][name], *look)
    ]
    guides = [
        _GUIDE | {"xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
        for level in (-found["noise"], found["noise"])
    ]
    if (window := found["window"]) <= found["lags"][-1]:
        label = {
            "text": "input window",
            "textposition": "end",
            "textangle": 0,
            "xanchor": "left",
            "yanchor": "top",
        }
        guides.append(
            _GUIDE | {"yref": "paper", "y0": 0, "y1": 1, "x0": window, "x1": window, "label": label}
        )
    return {
        "Correlation by lag": Figure(
            curves, _axes("lag (steps)", "correlation", "linear") | {"shapes": guides}
        ),
        "Spectrum": Figure(
            _band(found["spectrum"]["period"], found["spectrum"], "spectrum", _CURVES["temporal"][1]),
            _axes("period (steps)", "density (white noise is 1)", "log") | {"showlegend": False},
        ),
    }


def _axes(x: str, y: str, scale: str) -> dict[str, Any]:
    return {axis: {"title": {"text": text}, "type": scale} for axis, text in (("xaxis", x), ("yaxis", y))}


def _band(x: Sequence[float], band: Mapping[str, Any], name: str, colour: str) -> list[dict[str, Any]]:
    line: dict[str, Any] = {"x": x, "mode": "lines", "legendgroup": name}
    edge = line | {"line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
    return [
        edge | {"y": band["low"]},
        edge | {"y": band["high"], "fill": "tonexty", "fillcolor": f"rgba({colour},0.15)"},
        line | {"y": band["median"], "name": name, "line": {"color": f"rgb({colour})"}},
    ]
