"""Make forecasts add up: bottom-up, OLS, WLS and MinT (Wickramasuriya, Athanasopoulos and Hyndman, 2019).

Only leaves are moved; the upper series are then their sums, so the result is coherent whatever the data.
"""

import numpy as np

from gtb_platform.combination.covariance import Covariance
from gtb_platform.combination.feedback import arrivals, divide
from gtb_platform.combination.hierarchy import Hierarchy
from gtb_platform.panel import Array
from gtb_platform.study.combination import Reconciliation

ESTIMATORS = {
    "ols": Covariance.identity,
    "wls": Covariance.variances,
    "mint_sample": Covariance.sample,
    "mint_shrink": Covariance.shrunk,
}
CANDIDATES = ("bottom_up", "mint_shrink", "mint_sample", "wls", "ols")
"""What `auto` chooses from. The first wins a tie."""
MIN_ORIGINS = 14
"""Past origins needed to trust an upper series' covariance, and as many again for `auto` to judge by."""
ROUNDING = 2e-6
"""A gap under this share of the forecast is float32 rounding, from which nothing must be learnt."""


def reconcile(
    base: Array,
    actual: Array,
    known: Array,
    hierarchy: Hierarchy,
    method: Reconciliation = "auto",
    nonnegative: bool = False,
) -> tuple[Array, list[str]]:
    """Coherent forecasts from `base` [origin, step, series], and the method used at each origin.

    Covariances come from the errors of `base` at the origins already known. An upper series that is absent,
    or has too short a history, is the sum of its leaves. Sums over an absent leaf are absent.
    """
    names = CANDIDATES if method == "auto" else (method,)
    leaves, covariance = len(hierarchy.leaves), Covariance(hierarchy)
    result = np.empty(base.shape, np.result_type(base, np.float32))
    record, judged = np.zeros((len(names), 2)), 0
    waiting: dict[int, tuple[Array, Array, Array]] = {}
    used = []
    for origin, arrived in enumerate(arrivals(known, len(base))):
        for past in arrived:
            errors, gaps, losses = waiting.pop(past)
            covariance.add(errors, gaps)
            record += losses
            judged += bool(losses.any())
        today = base[origin].astype(np.float64)
        gaps = _gaps(today, hierarchy)
        gaps[np.abs(gaps) < ROUNDING * hierarchy.uppers(np.abs(today[:, :leaves]))] = 0
        trusted = gaps if method == "ols" else np.where(covariance.history >= MIN_ORIGINS, gaps, np.nan)
        moved = np.stack([_move(today[:, :leaves], trusted, covariance, name) for name in names])
        options = hierarchy.expand(np.maximum(moved, 0) if nonnegative else moved)
        # The leaves and the upper series have an equal say, each relative to bottom-up.
        best = int(divide(record, record[0]).sum(axis=1).argmin()) if judged >= MIN_ORIGINS else 0
        result[origin] = options[best]
        active = bool(np.isfinite(trusted).any())
        used.append(names[best] if active else "bottom_up")
        squares = (options - actual[origin]) ** 2 * active
        losses = np.stack([np.nansum(part, axis=(1, 2)) for part in np.split(squares, [leaves], axis=2)], 1)
        waiting[origin] = today - actual[origin], gaps, losses
    return result, used


def _gaps(values: Array, hierarchy: Hierarchy) -> Array:
    leaves, uppers = np.split(values, [len(hierarchy.leaves)], axis=-1)
    return uppers - hierarchy.uppers(leaves)


def _move(leaves: Array, gaps: Array, covariance: Covariance, method: str) -> Array:
    """`leaves` [step, leaf] after they take their part of the `gaps` [step, upper] that are present."""
    present = np.isfinite(gaps)
    if method == "bottom_up" or not present.any():
        return leaves
    cross, gram = ESTIMATORS[method](covariance)
    # On a unit diagonal, the cut-off for a singular covariance does not depend on the sizes of the series.
    scale = divide(np.ones(1), np.sqrt(gram.diagonal()))
    gram = gram * np.outer(scale, scale)
    pull = np.zeros(gaps.shape)
    left = present.any(axis=1)
    while left.any():
        uppers = present[left.argmax()]
        steps = (present == uppers).all(axis=1)
        cells = np.ix_(steps, uppers)
        pull[cells] = np.linalg.lstsq(gram[uppers][:, uppers], (gaps * scale)[cells].T, rcond=1e-8)[0].T
        left &= ~steps
    return leaves - (pull * scale) @ cross.T
