"""Which features each kind of target gets, and how they change when the target is another model's error."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gtb_platform.features import calendar, lags, weather
from gtb_platform.features.design import Block, Design, Reader
from gtb_platform.panel import Array
from gtb_platform.view import Cuts, Kind, View

_WEATHER: dict[Kind, tuple[Callable[[Cuts], list[Block]], ...]] = {
    "demand": (weather.for_demand,),
    "meter": (weather.for_demand,),
    "wind": (weather.for_wind,),
    "solar": (weather.for_solar,),
    "net": (weather.for_demand, weather.for_wind),
}
_SAMPLE_CELLS = 2_000_000


def designs(view: View, origins: Array) -> Iterator[Design]:
    """The inputs of these origins, in batches of bounded size."""
    for design in view.derive(_recipe, origins):
        yield _with_errors(view, design) if view.baseline else design


def sample(view: View, origins: Array) -> Iterator[Design]:
    """The inputs of enough of these origins, evenly spread, to learn their scales from."""
    most = max(_SAMPLE_CELLS // (view.clock.width * len(view.nodes)), 14)
    return designs(
        view, origins[np.unique(np.linspace(0, len(origins) - 1, min(most, len(origins)), dtype=int))]
    )


def current(view: View) -> Design:
    return next(designs(view, view.now))


def _recipe(cuts: Cuts) -> Design:
    anchor, scale, blocks = lags.own_past(cuts)
    blocks += calendar.calendar(cuts) + calendar.declared(cuts)
    for recipe in _WEATHER[cuts.kind]:
        blocks += recipe(cuts)
    return Design(cuts.origins, anchor, scale, tuple(blocks))


def _with_errors(view: View, design: Design) -> Design:
    """The baseline's forecast and its latest errors, a node's own and those of all nodes together."""
    assert view.baseline
    cuts = view.cuts(design.origins)
    short, long = view.clock.seasons
    length = long + short
    errors = np.nan_to_num(view.history(length, design.origins))
    scale = np.nan_to_num(design.scale)
    own, overall = errors / scale, errors.sum(axis=2, keepdims=True) / scale.sum(axis=2, keepdims=True)
    recent = lags.recent_length(cuts)
    forecast = view.baseline.of(design.origins[:, None], cuts.block)
    by_slot = {"baseline": design.encode(forecast)}
    summaries: dict[str, Array] = {}
    for name, values in {"error": own, "overall error": overall}.items():
        latest = cuts.latest(short) + cuts.gap + length
        by_slot[f"{name} a season before"] = values[:, latest]
        by_slot[f"{name} a long season before"] = values[:, cuts.latest(long) + cuts.gap + length]
        by_slot[f"usual {name}"] = np.mean(
            [values[:, latest - short * back] for back in range(min(long // short, 7))], axis=0
        )
        summaries |= lags.summary(name, values[:, -recent:])
    ordered = own[:, -recent:].transpose(0, 2, 1)[:, None]
    blocks = (
        Block("errors", tuple(f"error {back}" for back in range(recent, 0, -1)), ordered, Reader.NETWORK),
        Block.of("errors", by_slot),
        Block.of("errors", summaries),
    )
    return replace(design, anchor=forecast * 0, blocks=blocks + design.blocks)
