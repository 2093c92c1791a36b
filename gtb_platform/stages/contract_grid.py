"""The tiny seeded grid that the contract is checked on, and the ways in which it is disturbed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from gtb_platform.clock import DAY, HOUR, Clock
from gtb_platform.graphs import Graph
from gtb_platform.panel import Array, Panel, utc_series
from gtb_platform.view import Dataset, Kind, Weather

CLOCK = Clock(3 * HOUR, "UTC", day_ahead=True, width=8, stride=8)
NODES = tuple("abcdef")
DAYS_BEFORE = 33
_START = np.datetime64("2023-01-02", "s")
ORIGINS = (_START.astype("datetime64[D]").astype(int) + DAYS_BEFORE + np.arange(4)).tolist()
"""A model is fitted at the first, and forecasts all four."""

_DAY = CLOCK.width
_FIRST, _LAST = DAYS_BEFORE * _DAY, (DAYS_BEFORE + len(ORIGINS) - 1) * _DAY


def _linked(pairs: list[tuple[int, int]], weights: list[float]) -> Graph:
    source, target = np.array(pairs).T
    return Graph.from_edges(len(NODES), np.r_[source, target], np.r_[target, source], np.array(weights * 2))


_RING = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 0), (0, 2)]
GRAPHS = {
    "ring": _linked(_RING, [1, 0.9, 0.8, 0.6, 0.5, 0.3, 0.2]),
    "reweighted": _linked(_RING, [0.2, 0.3, 0.5, 0.6, 0.8, 0.9, 1]),
    "identity": Graph.identity(len(NODES)),
    "awkward": _linked(_RING[:4], [1e6, 9e5, 0, 1]),
}

_Edit = tuple[str, tuple[slice | int, ...], Callable[[Array], Array]]
_VARIANTS: dict[str, list[_Edit]] = {
    "plain": [],
    **{
        f"wild after {name}": [
            ("load", np.s_[row:, :], lambda values: 100 * values),
            ("temperature", np.s_[row + _DAY :, :], lambda values: 100 * values),
        ]
        for name, row in {"first": _FIRST, "last": _LAST}.items()
    },
    "cold tomorrow": [("temperature", np.s_[_FIRST : _FIRST + _DAY, :], lambda values: values - 8)],
    "other neighbours": [("load", np.s_[_FIRST - _DAY : _FIRST, 1:], lambda values: values[::-1] * 1.1)],
    "patchy": [
        ("load", np.s_[20 * _DAY : 21 * _DAY, :], lambda values: values * np.nan),
        ("load", np.s_[_FIRST - 2 * _DAY : _FIRST, 1], lambda values: values * np.nan),
    ],
}


@cache
def dataset(variant: str, kind: Kind) -> Dataset:
    """Load that follows the hour, the weekend and the temperature, which is known ahead."""
    random, steps, nodes = np.random.default_rng(0), _LAST + 3 * _DAY, len(NODES)
    day, turn = np.divmod(np.arange(steps)[:, None] / _DAY, 1)
    fronts = random.normal(0, 4, (steps // _DAY, 1)) + random.normal(0, 1, (steps // _DAY, nodes))
    temperature = 8 + fronts.repeat(_DAY, axis=0) - 3 * np.cos(2 * np.pi * turn)
    shape = 1.3 - 0.2 * np.cos(2 * np.pi * turn) - 0.1 * (day % 7 > 4) - 0.02 * temperature
    load = 100 * np.arange(1, nodes + 1) * shape * random.normal(1, 0.01, shape.shape)
    values = {"load": load.astype(np.float32), "temperature": temperature.astype(np.float32)}
    for name, cells, edit in _VARIANTS[variant]:
        values[name][cells] = edit(values[name][cells])
    panel = Panel(
        _START, CLOCK.step, NODES, values, coordinates=random.uniform((43, -2), (50, 7), (nodes, 2))
    )
    near = np.arange(nodes)[:, None]
    weather = Weather(panel.select(["temperature"]), near, np.ones(near.shape, np.float32), ("temperature",))
    clock = replace(CLOCK, notice=DAY - 10 * HOUR) if variant == "patchy" else CLOCK
    return Dataset(panel.select(["load"]), "load", kind, clock, weather=weather, country="FR")


@cache
def supplied() -> pl.DataFrame:
    """What a vendor might send, for the models that read forecasts from a file."""
    series = dataset("plain", "demand").series
    frame = series.to_frame().select("node", "time", forecast=pl.col("value").mean().over("node"))
    return frame.with_columns(origin=utc_series(series.times[:1]).first())
