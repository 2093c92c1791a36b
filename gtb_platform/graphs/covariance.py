"""Graphs from how the series vary together. A negative relation counts as much as a positive one."""

import numpy as np

from gtb_platform.graphs.evidence import Evidence, sampled_rows, standardised
from gtb_platform.graphs.links import Links, from_similarity, joined
from gtb_platform.panel import Array

BLOCK = 256
FEWEST_SHARED_STEPS = 8


def correlation(evidence: Evidence, neighbours: int | None) -> Links:
    """Size of Pearson's correlation over the steps that both nodes have, a block of nodes at a time."""
    series = standardised(sampled_rows(evidence.series)).astype(np.float32)
    known = np.isfinite(series).astype(np.float32)
    series = np.nan_to_num(series)
    blocks = []
    for first in range(0, series.shape[1], BLOCK):
        rows = _correlations(series, known, slice(first, first + BLOCK))
        blocks.append(from_similarity(np.abs(rows), neighbours, first))
    return joined(blocks)


def _correlations(series: Array, known: Array, block: slice) -> Array:
    own, own_known = series[:, block].T, known[:, block].T
    products = own @ series
    if known.all():
        return products / len(series) * (len(series) >= FEWEST_SHARED_STEPS)
    shared = own_known @ known
    count = np.maximum(shared, 1)
    own_sum, other_sum = own @ known, own_known @ series
    own_spread = own**2 @ known - own_sum**2 / count
    other_spread = own_known @ series**2 - other_sum**2 / count
    defined = (shared >= FEWEST_SHARED_STEPS) & (np.minimum(own_spread, other_spread) > 1e-4 * count)
    scale = np.sqrt(np.where(defined, own_spread * other_spread, np.inf))
    return (products - own_sum * other_sum / count) / scale


def precision(evidence: Evidence, neighbours: int | None) -> Links:
    """Size of the partial correlation: what two nodes share once all the others are accounted for.

    Ledoit and Wolf's shrinkage keeps the covariance invertible when there are more nodes than steps.
    """
    from sklearn.covariance import ledoit_wolf

    covariance, _ = ledoit_wolf(gapless(evidence.series), assume_centered=True)
    inverse = np.linalg.inv(covariance + 1e-6 * np.eye(len(covariance)))
    scale = np.sqrt(np.diag(inverse))
    return from_similarity(np.abs(inverse) / np.outer(scale, scale), neighbours)


def gapless(series: Array) -> Array:
    """Standardised rows without gaps: the complete ones if they are most, else all, with the mean in gaps."""
    series = sampled_rows(series)
    complete = np.isfinite(series).all(1)
    return np.nan_to_num(standardised(series[complete] if complete.mean() > 0.5 else series))
