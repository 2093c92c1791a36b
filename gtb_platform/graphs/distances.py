"""Graphs from a distance between nodes, through a Gaussian kernel: on the map, in time, in behaviour."""

import numpy as np

from gtb_platform.errors import ModelError
from gtb_platform.graphs.evidence import Evidence, block_means, standardised, varies
from gtb_platform.graphs.links import Links, from_similarity, gaussian
from gtb_platform.panel import EARTH_RADIUS_KM, Array, distances_km

SPLINE_PIECES = 6
FEWEST_DAYS = 14


def spatial(evidence: Evidence, neighbours: int | None) -> Links:
    """Great-circle distance. A tree finds the nearest nodes, so no full matrix is formed for them."""
    from scipy.spatial import KDTree

    places = evidence.coordinates
    if places is None:
        raise ModelError("A spatial graph needs the nodes' coordinates. Give them, or use 'correlation'.")
    lost = [name for name, place in zip(evidence.names, places, strict=True) if not np.isfinite(place).all()]
    if lost:
        raise ModelError(
            f"A spatial graph needs coordinates for every node: {', '.join(lost[:10])} lack them."
        )
    places = places.astype(np.float64)
    if not np.ptp(places, axis=0).any():
        raise ModelError("A spatial graph needs distinct places, but all nodes have the same coordinates.")
    latitude, longitude = np.radians(places).T
    points = np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
    count = min((neighbours or len(points)) + 1, len(points))
    chords, nearest = KDTree(points).query(points, count)
    km = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1))
    some = places[:: len(places) // 256 + 1]
    weights = gaussian(km, distances_km(some, some))
    return Links(nearest.ravel(), np.arange(len(points)).repeat(count), weights.ravel())


def dtw(evidence: Evidence, neighbours: int | None) -> Links:
    """Dynamic time warping between standardised series, which may slide by a day or three points.

    The series are averaged down to between 256 and 8,192 points: the more pairs, the fewer.
    """
    from dtaidistance.dtw import distance_matrix_fast

    steps, nodes = evidence.series.shape
    block = -(-steps // int(np.clip(40_000_000 // nodes**2, 256, 8192)))
    series = standardised(block_means(evidence.series, block))
    live = np.flatnonzero(varies(series))
    distances = np.full((nodes, nodes), np.nan)
    if len(live) > 1:
        curves = np.stack([_interpolated(series[:, node]) for node in live])
        reach = max(evidence.period // block, 3)
        distances[np.ix_(live, live)] = distance_matrix_fast(
            curves, window=reach + 1, use_pruning=False, parallel=False
        )
    return from_similarity(gaussian(distances, distances), neighbours)


def _interpolated(values: Array) -> Array:
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known])


def splines(evidence: Evidence, neighbours: int | None) -> Links:
    """Distance between the nodes' responses to temperature, over the temperatures that are common.

    A response is a penalised cubic spline of the standardised daily mean on the day's mean temperature.
    """
    from scipy.interpolate import BSpline
    from scipy.spatial.distance import cdist

    if evidence.temperature is None:
        raise ModelError("A splines graph needs a 'temperature' variable. Add one, or use 'correlation'.")
    load = standardised(block_means(evidence.series, evidence.period))
    temperature = block_means(evidence.temperature, evidence.period)
    temperature[np.isnan(load)] = np.nan
    live = np.flatnonzero(varies(temperature) & (np.isfinite(temperature).sum(0) >= FEWEST_DAYS))
    if len(live) < 2:
        raise ModelError(f"A splines graph needs two nodes with {FEWEST_DAYS} days of varying temperature.")
    low, high = np.nanmin(temperature), np.nanmax(temperature)
    knots = low + (high - low) / SPLINE_PIECES * np.arange(-3, SPLINE_PIECES + 4)
    basis = BSpline(knots, np.eye(SPLINE_PIECES + 3), 3)
    roughness = np.diff(np.eye(SPLINE_PIECES + 3), 2, axis=0)
    common = basis(np.nanquantile(temperature, np.linspace(0.05, 0.95, 32)))
    curves = np.full((len(evidence.names), len(common)), np.nan)
    for node in live:
        known = np.isfinite(temperature[:, node])
        design = basis(temperature[known, node])
        normal = design.T @ design + roughness.T @ roughness
        curve = common @ np.linalg.solve(normal, design.T @ load[known, node])
        curves[node] = curve - curve.mean()
    distances = cdist(curves, curves)
    return from_similarity(gaussian(distances, distances), neighbours)
