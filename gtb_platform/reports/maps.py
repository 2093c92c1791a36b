"""Nodes and edges on a map, or on a layout made from the graph when the nodes have no coordinates."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.reports.charts import GREY, plain
from gtb_platform.reports.page import Chart

MOST_EDGES = 1_500
"""Drawn on one map: the strongest."""
MAX_OUTLINE_BYTES = 20 << 20
_MOST_POINTS = 20_000
_MOST_LABELS = 24
_MOST_UNLINKED = 600
_SHADES = ("#94bce4", "#6aa1d6", "#4384c5", "#1f66b3", "#0b3a70")
_WARM = [[0, "#fde8b8"], [0.5, "#ee8a2b"], [1, "#8f1d14"]]


def read_outline(path: Path) -> Array:
    """[point, 2] longitude and latitude of every line and ring in a GeoJSON file, with NaN between them."""
    try:
        if path.stat().st_size > MAX_OUTLINE_BYTES:
            raise ValueError(f"it is over {MAX_OUTLINE_BYTES >> 20} MB; simplify it")
        lines = [np.array(line, float)[:, :2] for line in _lines(json.loads(path.read_bytes()))]
        if not lines:
            raise ValueError("it has no polygon or line")
        if max(np.abs(line).max() for line in lines) > 360:
            raise ValueError("it is not in degrees; export it in WGS 84")
    except (OSError, ValueError, TypeError, IndexError, RecursionError) as error:
        raise DataError(f"{path.name} cannot be drawn as an outline: {error}.") from None
    lines = sorted(lines, key=len, reverse=True)[: _MOST_POINTS // 10]
    every = -(-sum(map(len, lines)) // _MOST_POINTS)
    return np.concatenate([part for line in lines for part in (line[::every], line[-1:], [[np.nan, np.nan]])])


def _lines(item: Any) -> Iterator[list[Any]]:
    if isinstance(item, dict):
        for key in ("features", "geometries", "geometry", "coordinates"):
            yield from _lines(item.get(key))
    elif isinstance(item, list) and item:
        if isinstance(item[0], list) and item[0] and isinstance(item[0][0], int | float):
            yield item
        else:
            for part in item:
                yield from _lines(part)


def encloses(outline: Array, coordinates: Array) -> bool:
    """Whether most nodes lie within the outline's bounds, and so whether it is a map of them at all."""
    points = coordinates[:, ::-1]
    inside = (points >= np.nanmin(outline, axis=0)) & (points <= np.nanmax(outline, axis=0))
    return bool(inside.all(axis=1).mean() >= 0.5)


@dataclass(frozen=True)
class Atlas:
    names: tuple[str, ...]
    points: Array
    """[node, 2]: across and up."""
    geographic: bool

    @classmethod
    def of(cls, names: Sequence[str], coordinates: Array | None, edges: pl.DataFrame | None) -> Self:
        """`coordinates` are latitude and longitude. Without them, nodes that `edges` link lie close."""
        if coordinates is not None and np.isfinite(coordinates).all():
            return cls(tuple(names), coordinates[:, ::-1], True)
        ends = np.empty((2, 0), int) if edges is None else _ends(names, edges)
        return cls(tuple(names), _layout(len(names), ends), False)

    def linked(self, edges: pl.DataFrame) -> Self:
        """Of many nodes, only those that these edges join, so that a map for each month stays small."""
        if len(self.names) <= _MOST_UNLINKED:
            return self
        kept = np.unique(_ends(self.names, edges))
        return replace(self, names=tuple(self.names[node] for node in kept), points=self.points[kept])

    def nodes(self, title: str, values: Array, unit: str) -> Chart:
        known = values[np.isfinite(values)]
        low, high = np.percentile(known, [0, 100 if len(known) < 50 else 95]) if len(known) else (0, 1)
        scale = {
            "color": values,
            "colorscale": _WARM,
            "cmin": low,
            "cmax": high,
            "colorbar": _colour_bar(unit),
        }
        trace = self._markers(1.0, scale) | {"hovertemplate": "%{text}: %{marker.color:.3~r}<extra></extra>"}
        return self._chart(title, [trace])

    def edges(self, title: str, edges: pl.DataFrame, unit: str, directed: bool = False) -> Chart:
        """`edges` has `source, target, weight`. A directed one ends in an arrow at its target."""
        if len(edges) > MOST_EDGES:
            title += f", the strongest {MOST_EDGES:,} of {len(edges):,}"
        edges = edges.sort("weight", "source", "target", descending=True).head(MOST_EDGES)
        if edges.is_empty():
            return self._chart(title, [self._markers(0.5, {"color": GREY})])
        weights, (start, end) = edges["weight"].to_numpy(), self.points[_ends(self.names, edges)]
        shade = np.digitize(weights, np.linspace(weights.min(), weights.max(), len(_SHADES) + 1)[1:-1])
        tip = start + (0.88 if directed else 1) * (end - start)
        traces: list[dict[str, Any]] = []
        for level in np.unique(shade).tolist():
            path = np.stack([start, tip, start * np.nan], axis=1)[shade == level].reshape(-1, 2)
            line = {"color": _SHADES[level], "width": (1 + 0.5 * level) * (1 if len(edges) < 200 else 0.5)}
            trace = {"x": path[:, 0], "y": path[:, 1], "mode": "lines", "line": line, "hoverinfo": "skip"}
            if directed:
                sizes = np.tile([0, (11 + 2 * level) * (1 if len(edges) < 200 else 0.5), 0], len(path) // 3)
                arrow = {
                    "symbol": "arrow",
                    "angleref": "previous",
                    "size": sizes,
                    "color": _SHADES[level],
                    "opacity": 1,
                }
                trace |= {"mode": "lines+markers", "marker": arrow}
            traces.append(trace)
        link = " → " if directed else " - "
        scale = [[index / (len(_SHADES) - 1), colour] for index, colour in enumerate(_SHADES)]
        handles = {
            "x": (0.4 * start + 0.6 * end)[:, 0],
            "y": (0.4 * start + 0.6 * end)[:, 1],
            "mode": "markers",
            "text": [
                plain(source) + link + plain(target)
                for source, target in edges.select("source", "target").rows()
            ],
            "marker": {"color": weights, "colorscale": scale, "opacity": 0, "colorbar": _colour_bar(unit)},
            "hovertemplate": "%{text}: %{marker.color:.3~r}<extra></extra>",
        }
        return self._chart(title, [*traces, handles, self._markers(0.5, {"color": GREY})])

    def _markers(self, size: float, colours: dict[str, Any]) -> dict[str, Any]:
        few = len(self.names) <= _MOST_LABELS
        diameter = size * float(np.clip(260 / np.sqrt(len(self.names)), 4, 22))
        return {
            "x": self.points[:, 0],
            "y": self.points[:, 1],
            "text": [plain(name) for name in self.names],
            "mode": "markers+text" if few else "markers",
            "textposition": "top center",
            "textfont": {"size": 10, "shadow": "0 0 2px white, 0 0 2px white, 0 0 3px white"},
            "cliponaxis": False,
            "hoverinfo": "text",
            "marker": {"size": diameter, "line": {"width": 0.5 * few, "color": "#566372"}} | colours,
        }

    def _chart(self, title: str, traces: list[dict[str, Any]]) -> Chart:
        stretch = 1 / max(np.cos(np.radians(self.points[:, 1].mean())), 0.1) if self.geographic else 1
        layout = {
            "xaxis": {"visible": False},
            "yaxis": {"visible": False, "scaleanchor": "x", "scaleratio": stretch},
            "showlegend": False,
            "hovermode": "closest",
        }
        return Chart(title, traces, layout, 460, on_outline=self.geographic)


def _colour_bar(unit: str) -> dict[str, Any]:
    return {"title": {"text": plain(unit), "side": "right"}, "thickness": 10, "len": 0.6, "outlinewidth": 0}


def _ends(names: Sequence[str], edges: pl.DataFrame) -> Array:
    """int [2, edge]"""
    return (
        edges.select(pl.col("source", "target").cast(pl.Enum(names)).to_physical()).to_numpy().T.astype(int)
    )


def _layout(nodes: int, ends: Array) -> Array:
    """A few nodes go round a circle and many fill a square, evenly, in an order that keeps linked ones close.

    Repeated averaging over neighbours draws linked nodes together, at a cost linear in the edges.
    """
    side = int(np.ceil(np.sqrt(nodes)))
    place = cells = np.column_stack(np.divmod(np.arange(nodes), side)).astype(float)
    if ends.size:
        links = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (nodes, nodes))
        links = (links + links.T + sparse.eye_array(nodes)).tocsr()
        place = np.random.default_rng(0).normal(size=(nodes, 2))
        for _ in range(60):
            place = (place + links @ place / links.sum(axis=1)[:, None]) / 2
            place = np.linalg.qr(place - place.mean(axis=0))[0]
    if nodes <= _MOST_LABELS:
        turn = (
            np.arctan2(*(place - place.mean(axis=0)).T).argsort().argsort() if ends.size else np.arange(nodes)
        )
        return np.column_stack([np.sin(2 * np.pi * turn / nodes), np.cos(2 * np.pi * turn / nodes)])
    return (_spread(place, cells) if ends.size else cells)[:, ::-1] * [1, -1]


def _spread(points: Array, cells: Array) -> Array:
    """A cell for each point, by halving both sets again and again across the cells' longer side."""
    if len(points) == 1:
        return cells
    axis, taken = np.ptp(cells, axis=0).argmax(), np.empty_like(cells)
    halves = (np.array_split(np.lexsort((part[:, 1 - axis], part[:, axis])), 2) for part in (points, cells))
    for some, room in zip(*halves, strict=True):
        taken[some] = _spread(points[some], cells[room])
    return taken
