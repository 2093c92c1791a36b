"""What a step's length implies: the cycles to look for, and the window that the benchmarks give a model."""

import numpy as np

from gtb_platform.clock import DAY, HOUR, Clock

_CYCLES = {"daily": 1.0, "weekly": 7.0, "yearly": 365.25}
_UNITS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": HOUR // 60}


def cycles(step: np.timedelta64) -> dict[str, float]:
    """The calendar's periods in steps, where a step is short enough to see them."""
    return {name: period for name, days in _CYCLES.items() if (period := days * float(DAY / step)) > 2}


def usual_window(clock: Clock) -> int:
    """In steps: a day in day-ahead work, and otherwise as in the public benchmarks of that frequency."""
    if clock.day_ahead:
        return clock.per_day
    return 12 if clock.step < DAY else 8 if clock.step == DAY else 4


def duration(steps: float, step: np.timedelta64) -> str:
    """Such as `8 days`, in the largest unit of which there are two or more."""
    counts = {name: steps * float(step / length) for name, length in _UNITS.items()}
    name = next((name for name, count in counts.items() if count >= 2), "minute")
    return f"{round(counts[name], 1):g} {name}{'s' * (counts[name] != 1)}"
