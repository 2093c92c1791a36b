"""The gap between real-time and consolidated load, which would bias a model that learns on one for the other.

Arrays are [time, region] in MW on one half-hourly grid, NaN where a version has no value.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gtb_platform.panel import Array

SLOTS = 48
_LEAST_DAYS, _MOST_DAYS = 3, 28
_SEAM_ROWS = 2
_SEAM_DAYS = 28
_SEAM_SIGMAS = 2


@dataclass(frozen=True)
class Gap:
    method: Literal["overlap", "seam", "none"]
    megawatts: Array
    """[half-hour of the Paris day, region]: real time minus consolidated."""


def estimate_gap(real_time: Array, final: Array, slots: Array) -> Gap:
    """From the rows given and no others. `slots` [time] is each row's half-hour of the Paris day."""
    real_time = np.where(real_time > 0, real_time, np.nan)
    for method, found in (("overlap", _overlap(real_time - final, slots)), ("seam", _seam(real_time, final))):
        if found is not None:
            return Gap(method, np.broadcast_to(found, (SLOTS, final.shape[1])))  # type: ignore[arg-type]
    return Gap("none", np.zeros((SLOTS, final.shape[1]), np.float32))


def _overlap(difference: Array, slots: Array) -> Array | None:
    """The median by half-hour over the first weeks held in both versions, so that history then stays put."""
    rows = np.flatnonzero(np.isfinite(difference).any(axis=1))[: _MOST_DAYS * SLOTS]
    if len(rows) < _LEAST_DAYS * SLOTS:
        return None
    shared = np.ma.masked_invalid(difference[rows])
    return np.stack([np.ma.median(shared[slots[rows] == slot], axis=0).filled(0) for slot in range(SLOTS)])


def _seam(real_time: Array, final: Array) -> Array | None:
    """The step where real time begins, less the usual step at that hour: a level, with no daily shape.

    It is pooled over the regions, and taken only where it stands out from the steps of the days before.
    """
    started = np.flatnonzero(np.isfinite(real_time).any(axis=1))
    if not len(started) or started[0] < _SEAM_DAYS * SLOTS + _SEAM_ROWS:
        return None
    seam = started[0]
    rows = seam - SLOTS * np.arange(_SEAM_DAYS + 1)[:, None] + np.arange(-_SEAM_ROWS, _SEAM_ROWS)
    if rows.max() >= len(final):
        return None
    around = np.where((rows >= seam)[..., None], real_time[rows], final[rows])  # [day, row, region]
    whole = np.isfinite(around[0]).all(axis=0)
    if not whole.any():
        return None
    total = around[..., whole].sum(axis=2)
    steps = total[:, _SEAM_ROWS:].mean(axis=1) / total[:, :_SEAM_ROWS].mean(axis=1)
    usual = steps[1:][np.isfinite(steps[1:])]
    if len(usual) < _SEAM_DAYS // 2 or abs(steps[0] - np.median(usual)) < _SEAM_SIGMAS * usual.std():
        return None
    level = np.nan_to_num(around[0, :_SEAM_ROWS].mean(axis=0))
    return level * (steps[0] - np.median(usual))
