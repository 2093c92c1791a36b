"""When outcomes become known. Everything online learns through `arrivals`, so it cannot look ahead."""

from itertools import pairwise

import numpy as np

from gtb_platform.panel import Array


def arrivals(known: Array, origins: int) -> list[range]:
    """For each origin, the earlier origins whose outcomes have come in since the one before it.

    `known[o]` says that origin `o` may use the outcomes of the origins before `known[o]`.
    """
    bounds = np.concatenate([[0], known]).astype(int)
    if len(known) != origins or (np.diff(bounds) < 0).any() or (bounds[1:] > np.arange(origins)).any():
        raise ValueError(f"`known` needs {origins} non-decreasing values with 0 <= known[o] <= o.")
    return [range(first, last) for first, last in pairwise(bounds)]


def retention(half_life: float | None) -> float:
    """The factor by which the past fades at each origin."""
    return 1.0 if half_life is None else 0.5 ** (1 / half_life)


def divide(top: Array, bottom: Array, otherwise: Array | float = 0.0) -> Array:
    """`top / bottom`, and `otherwise` where `bottom` is not positive."""
    usable = bottom > 0
    return np.where(usable, top / np.where(usable, bottom, 1), otherwise)
