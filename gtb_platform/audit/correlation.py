"""Temporal, spatial and partial spatial correlation by lag (the paper's equations 1 to 4), and Ljung-Box tests.

Every sum over pairs of times is a cross-correlation, so Fourier transforms give all the lags at once, gaps
included, and the cost hardly depends on how many there are.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse, special

from gtb_platform.panel import Array

_CHUNK_CELLS = 500_000
_LEAST_PAIRS = 4
_ROUNDING = 1e-9
"""A variance under this share of the sum of squares is the transforms' rounding, not the data's."""


@dataclass(frozen=True)
class Correlations:
    """Curves are [lag from 0, node], and NaN where undefined: a constant series, or no neighbour."""

    temporal: Array
    spatial: Array
    partial: Array
    temporal_p: Array
    """[node]: Ljung-Box p-value of the hypothesis that the series is white noise."""
    spatial_p: Array
    """[node]: the same on the lagged spatial correlations. Exact only for a series that is white noise."""


def centred(values: Array) -> Array:
    """float64 deviations from each node's mean, and zero in gaps."""
    present = np.isfinite(values)
    deviations = np.where(present, values, 0).astype(float)
    deviations -= deviations.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    deviations *= present
    return deviations


def neighbourhood(deviations: Array, edges: Array, weights: Array) -> Array:
    """Equation 1: [time, node], the weighted sum of each node's sources. `edges` is [2, edge], without loops."""
    nodes = deviations.shape[1]
    return deviations @ sparse.csr_array((weights.astype(float), tuple(edges)), shape=(nodes, nodes))


def correlations(values: Array, around: Array, lags: int, tested: int) -> Correlations:
    """Pearson's, over the times at which the node has both values. Ljung-Box takes lags 1 to `tested`."""
    width = max(_CHUNK_CELLS // len(values), 1)
    chunks = [slice(first, first + width) for first in range(0, values.shape[1], width)]
    parts = [_chunk(values[:, nodes], around[:, nodes], lags, tested) for nodes in chunks]
    return Correlations(*(np.concatenate(part).T for part in zip(*parts, strict=True)))


def _chunk(values: Array, around: Array, lags: int, tested: int) -> tuple[Array, ...]:
    """Works on [node, time]. A name's letters are the factors summed: a now, b lagged, c the lagged neighbours."""
    present = np.ascontiguousarray(np.isfinite(values).T, float)
    own = np.ascontiguousarray(centred(values).T)
    near = np.ascontiguousarray(centred(np.where(np.isfinite(values), around, np.nan)).T)
    size = fft.next_fast_len(len(values) + lags, real=True)
    one, y, yy, z, zz, yz = (
        fft.rfft(factor, size) for factor in (present, own, own**2, near, near**2, own * near)
    )

    def summed(now: Array, lagged: Array) -> Array:
        return fft.irfft(now * lagged.conj(), size)[:, : lags + 1].copy()

    pairs = summed(one, one).round()
    pairs[pairs < _LEAST_PAIRS] = np.nan
    a, b, c, ab, ac = summed(y, one), summed(one, y), summed(one, z), summed(y, y), summed(y, z)
    own_power, near_power = ((series**2).sum(axis=1, keepdims=True) for series in (own, near))
    spread_a = _root(summed(yy, one) - a * a / pairs, own_power)
    spread_b = _root(summed(one, yy) - b * b / pairs, own_power)
    spread_c = _root(summed(one, zz) - c * c / pairs, near_power)
    temporal = (ab - a * b / pairs) / (spread_a * spread_b)
    spatial = (ac - a * c / pairs) / (spread_a * spread_c)
    between = (summed(one, yz) - b * c / pairs) / (spread_b * spread_c)
    partial = (spatial - temporal * between) / (_root(1 - temporal**2, 1) * _root(1 - between**2, 1))
    own_norm, near_norm = _root(own_power, 0), _root(near_power, 0)
    return (
        *(np.clip(curve, -1, 1) for curve in (temporal, spatial, partial)),
        _ljung_box(ab / own_norm**2, pairs, tested),
        _ljung_box(ac / (own_norm * near_norm), pairs, tested),
    )


def _root(variance: Array, power: Array | float) -> Array:
    return np.sqrt(np.where(variance > _ROUNDING * power, variance, np.nan))


def _ljung_box(sample: Array, pairs: Array, tested: int) -> Array:
    count, terms = pairs[:, 0], (sample**2 / pairs)[:, 1 : tested + 1]
    freedom = np.isfinite(terms).sum(axis=1)
    statistic = count * (count + 2) * np.nansum(terms, axis=1)
    return np.where(freedom > 0, special.chdtrc(np.maximum(freedom, 1), statistic), np.nan)
