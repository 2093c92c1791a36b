"""Errors with the dependence of day-ahead forecasts, for tests of the statistics."""

import numpy as np
from scipy.signal import lfilter


def day_ahead_errors(random, origins, steps, series, persistence=0.5):
    """[origin, step, series]: a level that carries over from day to day, plus a drift within the day."""
    level = lfilter([1], [1, -persistence], random.standard_t(6, (origins, 1, series)), axis=0)
    return level + random.normal(size=(origins, steps, series)).cumsum(axis=1) / steps**0.5


def delayed(origins, delay=0):
    return np.maximum(np.arange(origins) - delay, 0)
