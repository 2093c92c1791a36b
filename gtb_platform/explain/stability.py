"""Whether a ranking of edges holds from one period to the next (Campagne et al., GraphToolbox, section V.C)."""

from dataclasses import dataclass

import numpy as np

from gtb_platform.panel import Array

TOP_SHARE = 0.1
_LEAST_OVERLAP = 0.5
"""Of the way from chance to full agreement."""
_LEAST_CORRELATION = 0.7
_LEAST_DEPARTURE = 0.05
_LEAST_ORIGINS = 7
_MOST_PERIODS = 12


@dataclass(frozen=True)
class Stability:
    """Shares are from 0 to 1. NaN is a figure that cannot be had."""

    periods: int
    top: int
    """How many edges lead a period: a tenth."""
    overlap: float
    """Mean share of their leading edges that two periods have in common."""
    chance: float
    adjacent_overlap: float
    correlation: float
    """Mean over pairs of periods, across edges."""
    halves_correlation: float
    from_uniform: float
    """Attention only: the median relative distance of an edge from uniform attention."""
    doubts: str
    """Why the ranking should not be read; empty if it may be."""


def periods(days: Array) -> dict[str, Array]:
    """The rows of each month that has a week of origins. Under 2 or over 12 of those, of equal stretches."""
    months, counts = np.unique(days.astype("datetime64[M]"), return_counts=True)
    full = months[counts >= _LEAST_ORIGINS]
    if 2 <= len(full) <= _MOST_PERIODS:
        return {str(month): np.flatnonzero(days.astype("datetime64[M]") == month) for month in full}
    parts = np.array_split(np.arange(len(days)), np.clip(len(days) // 28, 2, _MOST_PERIODS))
    return {f"{days[rows[0]]} to {days[rows[-1]]}": rows for rows in parts if len(rows)}


def stability(scores: Array, attention: bool) -> Stability:
    """`scores` is [period, edge]; for attention, as multiples of uniform attention."""
    count, edges = scores.shape
    top = max(round(TOP_SHARE * edges), 1)
    leading = np.zeros(scores.shape)
    np.put_along_axis(leading, np.argsort(-scores, axis=1)[:, :top], 1, axis=1)
    shared, chance = leading @ leading.T / top, top / edges
    departure = float(np.median(np.abs(scores.mean(axis=0) - 1))) if attention else np.nan
    if count < 2 or edges < 3:
        reason = "there are too few periods or edges to compare"
        return Stability(count, top, np.nan, chance, np.nan, np.nan, np.nan, departure, reason)
    pairs = np.triu_indices(count, 1)
    overlap, correlation = float(shared[pairs].mean()), float(_correlations(scores)[pairs].mean())
    halves = np.stack([half.mean(axis=0) for half in np.array_split(scores, 2)])
    doubts = {
        "the leading edges change from one period to another": overlap
        < chance + _LEAST_OVERLAP * (1 - chance),
        "the periods' scores agree too little": correlation < _LEAST_CORRELATION,
        "attention is nearly uniform": departure < _LEAST_DEPARTURE,
    }
    return Stability(
        count,
        top,
        overlap,
        chance,
        float(shared.diagonal(1).mean()),
        correlation,
        float(_correlations(halves)[0, 1]),
        departure,
        "; ".join(doubt for doubt, holds in doubts.items() if holds),
    )


def _correlations(rows: Array) -> Array:
    """Pearson's, and zero for a row that is the same everywhere."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return unit @ unit.T
