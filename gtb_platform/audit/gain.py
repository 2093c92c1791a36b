"""How much other nodes improve a linear forecast of each node, on data that it was not fitted on.

A partial correlation holds one own lag fixed, so it credits neighbours with all that the other lags and a
shared season would tell. Here the node has its whole window and the seasons first.
"""

from collections.abc import Sequence

import numpy as np

from gtb_platform.panel import Array

_MOST_ROWS = 6_000
_MOST_NODES = 300
_RECENT = 8
_HARMONICS = 3
_LEAST_ROWS = 60
_PENALTY = 1e-3
"""Per row, on inputs of unit variance."""


def gains(
    values: Array, deviations: Array, around: Array, window: int, lead: int, periods: Sequence[float]
) -> tuple[Array, Array]:
    """For up to 300 nodes: the share of squared error `lead` steps ahead that is saved by the neighbours' past,
    and by the past of the mean of all other nodes, which needs no graph. The last quarter is held out.

    Both are empty where the series is too short to tell.
    """
    seasonal = [round(p) * -(-lead // round(p)) for p in periods if round(p) < lead + window]
    lags = np.unique([*range(lead, lead + min(window, _RECENT)), *seasonal]).astype(int)
    rows = np.arange(lags[-1], len(values))
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    angles = [2 * np.pi * k * rows / period for period in periods for k in range(1, _HARMONICS + 1)]
    shared = np.column_stack([np.ones(len(rows)), *np.sin(angles), *np.cos(angles)])
    spreads = deviations.std(axis=0)
    scales = 1 / np.where(spreads > 0, spreads, np.inf)
    everyone = deviations @ scales
    linked = np.flatnonzero(around.any(axis=0) & (spreads > 0))
    found = []
    for node in linked[:: max(-(-len(linked) // _MOST_NODES), 1)]:
        kept = np.isfinite(values[rows, node])
        if kept.sum() < _LEAST_ROWS:
            continue
        own, past = deviations[:, node] * scales[node], rows[kept, None] - lags
        inputs, labels = np.hstack([shared[kept], own[past]]), own[rows[kept]]
        alone = _held_out_error(inputs, labels)
        others = (signal / (signal.std() or 1) for signal in (around[:, node], everyone - own))
        if alone > 0:
            found.append([1 - _held_out_error(np.hstack([inputs, o[past]]), labels) / alone for o in others])
    by_neighbours, by_mean = np.reshape(found, (-1, 2)).T
    return by_neighbours, by_mean


def _held_out_error(inputs: Array, labels: Array) -> float:
    cut = 3 * len(labels) // 4
    gram = inputs[:cut].T @ inputs[:cut] + _PENALTY * cut * np.eye(inputs.shape[1])
    coefficients = np.linalg.solve(gram, inputs[:cut].T @ labels[:cut])
    return float(np.mean((inputs[cut:] @ coefficients - labels[cut:]) ** 2))
