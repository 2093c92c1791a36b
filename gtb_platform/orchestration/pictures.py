"""Small pictures for asset metadata. They hold numbers only, so no user's text becomes markup."""

from base64 import b64encode

import dagster as dg
import numpy as np

from gtb_platform.graphs import Graph
from gtb_platform.panel import Array

MOST_EDGES = 400
_INK = "#4F43DD"


def line(values: Array, width: int = 480, height: int = 80) -> dg.MarkdownMetadataValue:
    """A series [time] as the mean of each pixel's values, broken where it has none."""
    known = np.flatnonzero(np.isfinite(values))
    bins = min(width, len(values))
    at = known * bins // len(values)
    counts = np.bincount(at, minlength=bins)
    filled = np.flatnonzero(counts)
    means = np.bincount(at, values[known], bins)[filled] / counts[filled]
    points = zip(np.diff(filled, prepend=-2) > 1, filled * width / bins, _fitted(-means, height), strict=True)
    path = "".join(f"{'LM'[int(jump)]}{x:.0f} {y:.0f}" for jump, x, y in points)
    return _image(f'<path d="{path}"/>', width, height)


def network(graph: Graph, coordinates: Array | None, size: int = 200) -> dg.MarkdownMetadataValue:
    """Nodes where they lie, north up, or else on a circle. Stronger edges are darker."""
    if coordinates is None or not np.isfinite(coordinates).all():
        angles = 2 * np.pi * np.arange(graph.nodes) / graph.nodes
        coordinates = np.column_stack([np.cos(angles), np.sin(angles)])
    x, y = _fitted(coordinates[:, 1], size), _fitted(-coordinates[:, 0], size)
    shapes = [
        f'<path d="M{x[a]:.0f} {y[a]:.0f}L{x[b]:.0f} {y[b]:.0f}" opacity="{0.1 + 0.7 * weight:.2f}"/>'
        for (a, b), weight in zip(graph.edges.T, graph.weights, strict=True)
    ]
    shapes += [
        f'<circle cx="{x[n]:.0f}" cy="{y[n]:.0f}" r="3" fill="{_INK}"/>' for n in np.unique(graph.edges)
    ]
    return _image("".join(shapes), size, size)


def _fitted(values: Array, pixels: int, margin: int = 5) -> Array:
    if not len(values):
        return values
    return margin + (values - values.min()) / (np.ptp(values) or 1) * (pixels - 2 * margin)


def _image(shapes: str, width: int, height: int) -> dg.MarkdownMetadataValue:
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    picture = b64encode(f'<svg {frame} fill="none" stroke="{_INK}">{shapes}</svg>'.encode()).decode()
    return dg.MetadataValue.md(f"![picture](data:image/svg+xml;base64,{picture})")
