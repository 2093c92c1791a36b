"""Online aggregation of experts, every series with its own weights.

An origin is one round: its steps share their weights, and their regrets are summed before they are squared.
The errors of one day move together, so counting them as independent rounds would overstate the evidence.
"""

from collections.abc import Callable

import numpy as np

from gtb_platform.combination.feedback import arrivals, divide, retention
from gtb_platform.combination.rules import RULES
from gtb_platform.panel import Array
from gtb_platform.study.combination import Loss, Rule

SLOPES: dict[str, Callable[[Array, Array], Array]] = {
    "square": lambda error, _: 2 * error,
    "absolute": lambda error, _: np.sign(error),
    "percentage": lambda error, actual: divide(np.sign(error), np.abs(actual)),
}
"""Each loss's derivative. Regrets on it compete with the best blend, not merely the best expert."""


def aggregate(
    experts: Array,
    actual: Array,
    known: Array,
    rule: Rule = "mlpol",
    loss: Loss = "square",
    half_life: float | None = None,
    frozen_from: int | None = None,
) -> tuple[Array, Array]:
    """The forecast [origin, step, series] of `experts` [expert, origin, step, series], and its weights.

    Weights [origin, series, expert] sum to one over the experts present at the origin. At a step that lacks
    some of them, the others share their part; with none, the forecast is NaN. `half_life`, in origins, lets
    old regrets fade. From origin `frozen_from` on nothing more is learnt: the batch mode.
    """
    count, origins, _, series = experts.shape
    learner, keep = RULES[rule](series, count), retention(half_life)
    forecast = np.empty(experts.shape[1:], np.result_type(experts, np.float32))
    weights = np.empty((origins, series, count), forecast.dtype)
    waiting: dict[int, tuple[Array, Array, Array]] = {}
    last = origins if frozen_from is None else frozen_from
    for origin, arrived in enumerate(arrivals(known, origins)):
        for past in arrived if origin <= last else ():
            learner.learn(*waiting.pop(past))
        blend, shares, gaps = _blend(experts[:, origin], learner.trust())
        forecast[origin], weights[origin] = blend.T, shares
        if origin < last:
            outcome = actual[origin].T
            error = blend - outcome
            scored = np.isfinite(error)
            slope = np.where(scored, SLOPES[loss](error, outcome), 0)
            fading = np.where(scored.any(axis=1, keepdims=True), keep, 1)
            waiting[origin] = (slope[:, None] @ gaps)[:, 0], shares, fading
    return forecast, weights


def _blend(experts: Array, trust: Array) -> tuple[Array, Array, Array]:
    """One origin's blend [series, step], weights [series, expert] and blend minus expert (0 if absent)."""
    values = experts.T.astype(np.float64, order="C")  # [series, step, expert]
    present = np.isfinite(values)
    if present.all():
        shares = _shares(trust, present[:, 0])
        blend = values @ shares[..., None]
        return blend[..., 0], shares, blend - values
    values[~present] = 0
    blend = (_shares(trust[:, None], present) * values).sum(axis=2)
    gaps = (blend[..., None] - values) * present
    return np.where(present.any(axis=2), blend, np.nan), _shares(trust, np.any(present, axis=1)), gaps


def _shares(trust: Array, present: Array) -> Array:
    held = trust * present
    held = np.where(held.any(axis=-1, keepdims=True), held, present)
    return divide(held, held.sum(axis=-1, keepdims=True))
