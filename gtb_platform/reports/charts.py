"""The few kinds of chart that the pages use, as plotly.js figures."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gtb_platform.panel import Array
from gtb_platform.reports.page import Chart

BLUE, ORANGE, GREY, INK = "#1f66b3", "#e07b00", "#9aa5b1", "#1c2733"
_LONGEST_NAME = 44
_FIRST_STEPS = 700
"""About how many steps a long series opens on: two weeks of half-hours."""


def plain(name: object) -> str:
    """plotly.js reads tags in any label, and a user's name must stay text."""
    text = str(name)
    half = _LONGEST_NAME // 2
    return html.escape(
        text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}", quote=False
    )


def axis(title: str) -> dict[str, Any]:
    return {"title": {"text": plain(title)}}


def compact(values: Array) -> dict[str, Any]:
    """Whole-number differences, good to a thousandth of the range: they compress to about a byte a value."""
    if values.dtype.kind == "M":
        return {"deltas": np.diff(values.astype("datetime64[s]").astype(np.int64), prepend=0), "stamps": True}
    known = np.isfinite(values)
    span = (np.ptp(values[known]) or abs(values[known][0])) if known.any() else 0
    exponent = int(np.floor(np.log10(span))) - 3 if span else 0
    deltas = np.full(len(values), None)
    deltas[known] = np.diff(np.rint(values[known] / 10.0**exponent).astype(np.int64), prepend=0)
    return {"deltas": deltas, "exponent": exponent}


def banded(
    title: str, times: Array, lines: Mapping[str, Array], bands: Mapping[str, tuple[Array, Array]], unit: str
) -> Chart:
    """The first line is the forecast and the second what it is set against. A long one opens on its end."""
    x = compact(times)
    traces: list[dict[str, Any]] = []
    for name, (low, high) in bands.items():
        # A fill runs across gaps, so both edges skip the same steps.
        known = np.isfinite(low + high)
        if not known.any():
            continue
        edge = {"x": compact(times[known]), "mode": "lines", "line": {"width": 0}, "legendgroup": name}
        fill = {"fill": "tonexty", "fillcolor": "rgba(31,102,179,0.17)"}
        hover = {"hovertemplate": "%{y:,}"}
        traces.append(edge | hover | {"y": compact(low[known]), "name": f"{name}, low", "showlegend": False})
        traces.append(edge | hover | fill | {"y": compact(high[known]), "name": name})
    for (name, values), colour in zip(lines.items(), (BLUE, INK, GREY), strict=False):
        line = {"color": colour, "width": 1.4}
        trace = {"x": x, "y": compact(values), "name": plain(name), "line": line, "hovertemplate": "%{y:,}"}
        traces.append(trace | {"mode": "lines" if len(times) > 3 else "markers"})
    across: dict[str, Any] = {"type": "date"}
    if len(times) > _FIRST_STEPS // 3:
        across |= {"rangeslider": {"thickness": 0.1, "yaxis": {"rangemode": "auto"}}}
        across |= {"range": times[[-min(_FIRST_STEPS, len(times)), -1]]}
    layout = {
        "xaxis": across,
        "yaxis": axis(unit),
        "hovermode": "x unified",
        "legend": {"traceorder": "reversed"},
    }
    return Chart(title, traces, layout, height=380, wide=True)


def columns(title: str, labels: Iterable[object], values: Mapping[str, Array], unit: str) -> Chart:
    x = [plain(label) for label in labels]
    traces = [{"type": "bar", "x": x, "y": y, "name": plain(name)} for name, y in values.items()]
    layout = {
        "xaxis": {"type": "category", "nticks": 13 if len(x) < 14 else 8},
        "yaxis": axis(unit),
        "showlegend": len(values) > 1,
    }
    return Chart(title, traces, layout, height=240)


def bars(title: str, labels: Sequence[object], values: Array, unit: str) -> Chart:
    """Horizontal, in the order given; negative ones in another colour."""
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": np.arange(len(labels)),
        "marker": {"color": np.where(values < 0, ORANGE, BLUE)},
        "hovertemplate": "%{x:,.4~r}<extra></extra>",
    }
    return Chart(title, [trace], {"xaxis": axis(unit), "yaxis": listing(labels)}, 70 + 22 * len(labels))


def listing(labels: Sequence[object]) -> dict[str, Any]:
    """An axis with a row for each label, from the top. Rows go by number, as shortened names may be alike."""
    ticks = {"tickvals": np.arange(len(labels)), "ticktext": [plain(label) + " " for label in labels]}
    return ticks | {"range": [len(labels) - 0.5, -0.5], "zeroline": False, "fixedrange": True}


def histogram(title: str, values: Array, across: str, counted: str) -> Chart:
    counts, edges = np.histogram(values[np.isfinite(values)], bins=int(np.clip(len(values) // 4, 5, 25)))
    trace = {"type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "y": counts}
    return Chart(title, [trace], {"xaxis": axis(across), "yaxis": axis(counted), "bargap": 0.05}, 240)


def lines(title: str, x: Array, values: Mapping[str, Array], across: str, unit: str) -> Chart:
    mode = "lines" if len(x) > 24 else "lines+markers"
    traces = [{"x": x, "y": y, "name": plain(name), "mode": mode} for name, y in values.items()]
    return Chart(
        title, traces, {"xaxis": axis(across), "yaxis": axis(unit), "showlegend": len(values) > 1}, 240
    )
