"""From raw counts to the units of the loader's differenced matrix, in which the literature reports.

A one-step forecast of a difference and its outcome subtract the same last count. So its error is that of
the level, over the loader's scale. These scales use every row, and serve for scoring alone.
"""

import numpy as np

from gtb_platform.panel import Array


def standardised_differences(counts: Array, rows: Array, values: Array) -> Array:
    """Chickenpox: `values` [row, node], for these `rows` of `counts` [time, node], as the loader would hold them."""
    changes = np.diff(counts, axis=0)
    return (values - counts[rows - 1] - np.nanmean(changes, axis=0)) / np.nanstd(changes, axis=0)


def log_differences(counts: Array, rows: Array, values: Array) -> Array:
    """PedalMe. Its loader standardises only as many rows as there are nodes, each by the matrix as it then is."""
    changes = np.diff(np.log1p(counts), axis=0)
    centre, scale = np.zeros((len(changes), 1)), np.ones((len(changes), 1))
    for row in range(min(changes.shape)):
        centre[row], scale[row] = np.nanmean(changes), np.nanstd(changes)
        changes[row] = (changes[row] - centre[row]) / scale[row]
    return (np.log1p(np.maximum(values, 0)) - np.log1p(counts[rows - 1]) - centre[rows - 1]) / scale[rows - 1]
