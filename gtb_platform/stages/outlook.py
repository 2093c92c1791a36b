"""The settings that turn a study into one forecast, beyond the end of its data."""

from datetime import timedelta
from typing import Any

import numpy as np

from gtb_platform.clock import DAY, to_local
from gtb_platform.panel import first_row
from gtb_platform.stages.data import Data
from gtb_platform.stages.starter import value_span

_WARMUP_ORIGINS = 56


def outlook(data: Data) -> tuple[int, dict[str, Any]]:
    """The origin, and the study's settings to replace. Those that the user set stay, but for `test`."""
    study, clock = data.study, data.clock
    start, end = value_span(data.series)
    now = np.array([end + np.timedelta64(study.delays.series, "s")])
    slot, settings = int(clock.slot_of(now)[0]), dict[str, Any]()
    origin = -(-slot // clock.stride) if clock.day_ahead else slot // clock.stride
    if clock.day_ahead:
        # Data that stops at 10:00 needs models that have learnt to do without the rest of the day.
        settings["origin"] = to_local(now, clock.timezone)[0].item().time()
    slots = clock.slots(np.array([origin]), np.array([0, clock.leads * clock.width]))[0]
    if not _weather_reaches(data, clock.edge(slots)[1]):
        settings["weather"] = "none"
    warmup = max(_WARMUP_ORIGINS * clock.stride * clock.step, 7 * DAY)
    days = max(int(min(warmup, (end - start) // 4) // DAY), 1)
    settings["windows"] = {"length": "once", "warmup": timedelta(days=days)}
    unset = {key: value for key, value in settings.items() if key not in study.model_fields_set}
    return origin, unset | {"test": clock.local(slots)[0].item().date()}


def _weather_reaches(data: Data, end: np.datetime64) -> bool:
    """Otherwise models that learnt to trust the weather would be given a guess of it."""
    if (weather := data.weather) is None or weather.runs:
        return True
    panel = weather.panel
    last = first_row(end, panel.start, panel.step) - 1
    return all(np.isfinite(panel.values[name][last:]).any() for name in weather.ahead)
