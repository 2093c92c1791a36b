"""The small seeded grid as a data set in memory, for tests of views, features and models."""

from datetime import UTC, datetime

import numpy as np

from gtb_platform.clock import DAY, HOUR, ZERO, Clock
from gtb_platform.panel import Panel
from gtb_platform.view import Dataset, Weather
from gtb_platform_tests.grids import grid_frame

START = np.datetime64("2023-01-02", "s")
"""A Monday."""
FIRST_DAY = int(START.astype("datetime64[D]").astype(int))


def small_dataset(nodes=2, days=60, hours=3, notice=ZERO, delay=ZERO, edit=None, seed=0):
    """In UTC, so that row `r` is slot `r` after `FIRST_DAY`. `edit` changes the [time, node] load in place."""
    frame = grid_frame(nodes, days, datetime(2023, 1, 2, tzinfo=UTC), 60 * hours, seed)
    load, temperature = (
        frame[name].to_numpy().reshape(nodes, -1).T.astype(np.float32, order="C")
        for name in ("demand", "temperature")
    )
    if edit:
        edit(load)
    step, names = hours * HOUR, tuple(f"z{n}" for n in range(nodes))
    near = np.arange(nodes)[:, None]
    stations = Panel(START, step, names, {"temperature": temperature})
    weather = Weather(stations, near, np.ones(near.shape, np.float32), ("temperature",))
    clock = Clock(step, "UTC", True, int(DAY // step), int(DAY // step), 3, notice)
    return Dataset(Panel(START, step, names, {"load": load}), "load", "demand", clock, delay, weather, "FR")
