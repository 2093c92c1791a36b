"""The gap between real-time and consolidated load, which would bias a model that learns on one for the other.

Arrays are [time, region] in MW on one half-hourly grid, NaN where a version has no value.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gtb_platform.panel import Array

SLOTS = 48
_LEAST_DAYS, _MOST_DAYS = 3, 28
_SEAM_DAYS = 28
_SEAM_SIGMAS = 3
_GREATEST_GAP = 0.1
"""Of a region's load. A larger step is a fault: the last evening of a consolidated file can be corrupt."""


@dataclass(frozen=True)
class Gap:
    method: Literal["overlap", "seam", "none"]
    megawatts: Array
    """[half-hour of the Paris day, region]: real time minus consolidated."""


def estimate_gap(real_time: Array, final: Array, slots: Array) -> Gap:
    """From the rows given and no others. `slots` [time] is each row's half-hour of the Paris day."""
    real_time, final = (np.where(load > 0, load, np.nan) for load in (real_time, final))
    if (shaped := _overlap(real_time - final, slots)) is not None:
        return Gap("overlap", shaped)
    if (level := _seam(real_time, final, slots)) is not None:
        return Gap("seam", np.tile(level, (SLOTS, 1)))
    return Gap("none", np.zeros((SLOTS, final.shape[1]), np.float32))


def _overlap(difference: Array, slots: Array) -> Array | None:
    """The median by half-hour over the first weeks held in both versions, so that history then stays put."""
    rows = np.flatnonzero(np.isfinite(difference).any(axis=1))[: _MOST_DAYS * SLOTS]
    if len(rows) < _LEAST_DAYS * SLOTS:
        return None
    shared = np.ma.masked_invalid(difference[rows])
    return np.stack([np.ma.median(shared[slots[rows] == slot], axis=0).filled(0) for slot in range(SLOTS)])


def _seam(real_time: Array, final: Array, slots: Array) -> Array | None:
    """The step where real time begins, less the usual step at that hour: a level, with no daily shape.

    It is pooled over the regions, and taken only where it stands out from the steps of the days before.
    """
    started = np.flatnonzero(np.isfinite(real_time).any(axis=1))
    if not len(started):
        return None
    seam = started[0]
    same_hour = np.flatnonzero(slots[: seam + 1] == slots[seam])[::-1][:_SEAM_DAYS]
    rows = same_hour[same_hour > 0, None] + np.array([-1, 0])
    if len(rows) < 2:
        return None
    around = np.where((rows >= seam)[..., None], real_time[rows], final[rows])  # [day, row, region]
    own = np.ma.masked_invalid(around[:, 1] / around[:, 0])
    whole = (abs(own[0] - np.ma.median(own[1:], axis=0)) < _GREATEST_GAP).filled(False)
    if not whole.any():
        return None
    total = around[..., whole].sum(axis=2)
    steps = total[:, 1] / total[:, 0]
    usual = steps[1:][np.isfinite(steps[1:])]
    if len(usual) < _SEAM_DAYS // 2 or abs(steps[0] - np.median(usual)) < _SEAM_SIGMAS * usual.std():
        return None
    level = np.nan_to_num(np.where(whole, around[0, 0], around[0, 1]))
    return level * (steps[0] - np.median(usual))
