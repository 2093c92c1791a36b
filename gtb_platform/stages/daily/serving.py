"""The test that a retrained model must pass before it serves."""

from typing import Any

import numpy as np

from gtb_platform.errors import ModelError
from gtb_platform.evaluation.metrics import mae
from gtb_platform.models.baselines.persistence import Persistence
from gtb_platform.models.options import PersistenceOptions
from gtb_platform.models.protocol import Context, Model, walk
from gtb_platform.panel import Array
from gtb_platform.view import View

RECENT = 7
"""Finished origins that a retrained model is tried on."""
_WILD = 10
"""Times persistence's error. Further from persistence than this, and than the level itself, is absurd."""
_NEGLIGIBLE = 0.01
"""Of the level: an error that passes however well the others did."""


def examine(
    model: Model, view: View, forecast: Array, before: Array | None, tolerance: float
) -> dict[str, Any]:
    """The measures of a model that may serve, or a `ModelError` that says why it may not.

    `forecast` [slot, node] is its own for the view's origin. `before` holds what its predecessor forecast at
    the `RECENT` origins; without any, as when nothing was retrained, only the forecast is judged.
    """
    recent, everywhere = view.finished[-RECENT:], (0, 1, 2)
    if np.isinf(forecast).any() or np.isnan(forecast).all():
        raise ModelError("it failed the serving test: its forecast is not finite.")
    if not len(recent):
        return {}
    actual, views = view.outcomes(recent), [view.at(origin) for origin in recent]
    naive = walk(Persistence(PersistenceOptions(), Context("persistence")), [*views, view], adapt=False)
    reference, level = (float(mae(guess, actual, everywhere)) for guess in (naive[:-1], np.zeros(1)))
    distance = float(mae(forecast, naive[-1], (0, 1)))
    if distance > max(_WILD * reference, level) > 0:
        raise ModelError(
            f"it failed the serving test: its forecast is {distance:.4g} from persistence, on average, "
            f"for a level of {level:.4g}."
        )
    usual = np.nan if before is None else float(mae(before, actual, everywhere))
    if np.isnan(usual + reference):
        return {}
    error = float(mae(walk(model, views, adapt=False), actual, everywhere))
    limit = max(tolerance * usual, reference, _NEGLIGIBLE * level)
    if error > limit > 0:
        raise ModelError(
            f"it failed the serving test: its mean error over the last {len(recent)} origins is {error:.4g}, "
            f"and the limit {limit:.4g}."
        )
    return {"error": error, "limit": limit}
