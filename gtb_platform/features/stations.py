"""From stations' reports to weather that models can use: silent stations filled in, and who is near whom."""

from dataclasses import replace

import numpy as np

from gtb_platform.clock import DAY
from gtb_platform.panel import Array, Panel, distances_km

_NEIGHBOURS = 3
_OFFSET_HALF_LIFE_DAYS = 20
_NEAR = 6


def prepare(panel: Panel) -> Panel:
    """Blank the faults, turn wind direction into components, and stand in for silent stations.

    A row depends on no later row, so this may run once over all time.
    """
    values = {name: panel.sound(name) for name in panel.values}
    if "wind_direction" in values and "wind_speed" in values:
        angle = np.radians(values.pop("wind_direction"))
        values["wind_east"] = -values["wind_speed"] * np.sin(angle)
        values["wind_north"] = -values["wind_speed"] * np.cos(angle)
    stations = len(panel.nodes)
    count = min(_NEIGHBOURS, stations - 1)
    if panel.coordinates is None:
        neighbours = (np.arange(stations)[:, None] + np.arange(1, count + 1)) % stations
    else:
        neighbours = distances_km(panel.coordinates, panel.coordinates).argsort(axis=1)[:, 1 : count + 1]
    period = max(int(DAY // panel.step), 1)
    return replace(panel, values={name: _fill(v, neighbours, period) for name, v in values.items()}, flags={})


def locate(series: Panel, weather: Panel) -> tuple[Array, Array]:
    """[node or 1, k] stations for each node and their weights: by name, else by distance, else all alike."""
    position = {name: index for index, name in enumerate(weather.nodes)}
    if all(name in position for name in series.nodes):
        near = np.array([[position[name]] for name in series.nodes])
        return near, np.ones(near.shape, np.float32)
    if series.coordinates is None or weather.coordinates is None:
        near = np.arange(len(weather.nodes))[None]
        return near, np.full(near.shape, 1 / near.size, np.float32)
    distance = distances_km(series.coordinates, weather.coordinates)
    near = distance.argsort(axis=1, kind="stable")[:, :_NEAR]
    distance = np.take_along_axis(distance, near, axis=1)
    weight = 1 / (distance**2 + np.median(distance) ** 2 + 1e-6)
    return near, (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32)


def _fill(values: Array, neighbours: Array, period: int) -> Array:
    """A silent station reads as its neighbours plus its recent difference from them at that hour.

    A plain mean of the stations present would shift a region's level whenever a cold or a warm one is out.
    """
    silent = np.flatnonzero(np.isnan(values).any(axis=0))
    if not len(silent) or not neighbours.size:
        return values
    filled = values.copy()
    decay = 0.5 ** (1 / _OFFSET_HALF_LIFE_DAYS)
    total, weight = np.zeros((2, period, len(silent), neighbours.shape[1]))
    low, high = np.full((2, 1), np.nan)
    for start in range(0, len(values), period):
        day = values[start : start + period]
        own, others, rows = day[:, silent], day[:, neighbours[silent]], len(day)
        guesses = others + total[:rows] / np.maximum(weight[:rows], 1e-9)
        present = np.isfinite(guesses).sum(axis=-1)
        guess = np.nansum(guesses, axis=-1) / np.where(present, present, np.nan)
        # The stand-in stays within what has been reported so far: no negative wind, no cloud past overcast.
        low = np.fmin.accumulate(np.fmin(np.fmin.reduce(day, axis=1), low[-1]))
        high = np.fmax.accumulate(np.fmax(np.fmax.reduce(day, axis=1), high[-1]))
        guess = np.clip(guess, low[:, None], high[:, None])
        filled[start : start + period, silent] = np.where(np.isnan(own), guess, own)
        difference = own[..., None] - others
        both = np.isfinite(difference)
        total[:rows] = np.where(both, decay * total[:rows] + difference, total[:rows])
        weight[:rows] = np.where(both, decay * weight[:rows] + 1, weight[:rows])
    return filled
