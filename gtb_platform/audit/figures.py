"""A diagnosis as Plotly figures: medians over the nodes, in their 5-95% bands."""

from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

_CURVES = {
    "temporal": ("temporal", "0,114,178"),
    "spatial": ("spatial", "213,94,0"),
    "partial": ("partial spatial", "0,158,115"),
}
_GUIDE = {"color": "grey", "dash": "dot", "width": 1}


def figures(found: Mapping[str, Any]) -> dict[str, go.Figure]:
    """By title."""
    lagged = _figure("lag (steps)", "correlation")
    for name, (label, colour) in _CURVES.items():
        _add_band(lagged, found["lags"], found["curves"][name], label, colour)
    for level in (-found["noise"], found["noise"]):
        lagged.add_hline(level, line=_GUIDE)
    if found["window"] <= found["lags"][-1]:
        lagged.add_vline(found["window"], line=_GUIDE, annotation_text="input window")
    spectrum = _figure("period (steps)", "density (white noise is 1)")
    _add_band(spectrum, found["spectrum"]["period"], found["spectrum"], "spectrum", _CURVES["temporal"][1])
    spectrum.update_xaxes(type="log").update_yaxes(type="log").update_layout(showlegend=False)
    return {"Correlation by lag": lagged, "Spectrum": spectrum}


def _figure(x: str, y: str) -> go.Figure:
    margin, legend = {"l": 60, "r": 10, "t": 30, "b": 50}, {"orientation": "h", "y": 1.12}
    return go.Figure().update_layout(
        template="simple_white", height=380, margin=margin, legend=legend, xaxis_title=x, yaxis_title=y
    )


def _add_band(figure: go.Figure, x: Sequence[float], band: Mapping[str, Any], name: str, colour: str) -> None:
    edge = {"x": x, "mode": "lines", "line_width": 0, "showlegend": False, "hoverinfo": "skip"}
    figure.add_scatter(y=band["low"], legendgroup=name, **edge)
    figure.add_scatter(
        y=band["high"], legendgroup=name, fill="tonexty", fillcolor=f"rgba({colour},0.15)", **edge
    )
    figure.add_scatter(
        x=x, y=band["median"], legendgroup=name, name=name, mode="lines", line_color=f"rgb({colour})"
    )
