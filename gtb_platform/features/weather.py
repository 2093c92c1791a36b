"""Weather as it bears on demand, on wind power and on solar power."""

import numpy as np

from gtb_platform.clock import DAY, HOUR
from gtb_platform.features.calendar import year_share
from gtb_platform.features.design import Block, Reader
from gtb_platform.panel import Array, sun_height
from gtb_platform.view import Cuts

_HALF_LIVES = (1, 8, 36)
"""Hours: air, light buildings, and heavy ones."""
_MOST_STATIONS = 64
_MOST_NEAR = 16
_FOR_GENERATION = ("wind_east", "wind_north", "wind_gust", "pressure")


def sun(cuts: Cuts, offsets: Array) -> Array | None:
    if cuts.coordinates is None or cuts.clock.step >= DAY:
        return None
    return sun_height(cuts.times(offsets), cuts.coordinates)


def for_demand(cuts: Cuts) -> list[Block]:
    """Each variable in the block and at the anchor's slots, since the anchor already holds that weather."""
    blocks = _temperature(cuts) if "temperature" in cuts.variables else []
    others = {
        name: ahead for name, ahead in cuts.variables.items() if name not in ("temperature", *_FOR_GENERATION)
    }
    before = cuts.latest(cuts.clock.seasons[0])
    for known in (True, False):
        if names := [name for name, ahead in others.items() if ahead == known]:
            columns = (_sky(cuts, names, cuts.block, "") if known else {}) | _sky(
                cuts, names, before, " before"
            )
            # Sun and wind act through heating, so their effect changes with the season.
            blocks += [Block.of("weather", columns, paired=known), _by_season("weather", columns, cuts)]
    if (height := sun(cuts, cuts.block)) is not None:
        blocks.append(Block.of("season", {"daylight": np.tanh(8 * height)}, Reader.ROWS))
    return blocks


def _temperature(cuts: Cuts) -> list[Block]:
    short, long = cuts.clock.seasons
    before, weekly = cuts.latest(short), cuts.latest(long)
    now, then = (
        {
            f"temperature {hours} h": cuts.stations("temperature", offsets, hours * HOUR)
            for hours in _HALF_LIVES
        }
        for offsets in (cuts.block, before)
    )
    curves = {name: cuts.at_nodes(v) for name, v in now.items()}
    curves |= {f"{name} before": cuts.at_nodes(v) for name, v in then.items()}
    changes = {f"change in {name}": curves[name] - curves[f"{name} before"] for name in now}

    def smoothed(offsets: Array, hours: int) -> Array:
        return cuts.at_nodes(cuts.stations("temperature", offsets, hours * HOUR))

    week = {
        "temperature a long season before": smoothed(weekly, 4),
        "temperature a season before that": smoothed(weekly + before - cuts.block, 4),
    }
    blocks = [
        Block.of("temperature", curves, bent=True, paired=True),
        Block.of("temperature", week, bent=True, paired=True),
        Block.of(
            "temperature", {"temperature at the origin": smoothed(np.array([-cuts.gap - 1]), 2)}, bent=True
        ),
        _by_season("temperature", changes, cuts),
    ]
    if 1 < cuts.near.shape[1] <= _MOST_NEAR:
        middle = list(now)[1]
        local = _by_station("temperature", "change at station", now[middle] - then[middle], cuts)
        columns = dict(zip(local.names, np.moveaxis(local.values, -1, 0), strict=True))
        blocks += [local, _by_season("temperature", columns, cuts)]
    return blocks


def _sky(cuts: Cuts, names: list[str], offsets: Array, label: str) -> dict[str, Array]:
    values = {
        f"{name} {hours} h{label}": cuts.at_nodes(cuts.stations(name, offsets, hours * HOUR))
        for name in names
        for hours in _HALF_LIVES[:2]
    }
    height, cloud = sun(cuts, offsets), values.get(f"cloud_cover {_HALF_LIVES[0]} h{label}")
    if height is not None and cloud is not None:
        values[f"clouded sun{label}"] = np.maximum(height, 0) * cloud
    return values


def _by_season(group: str, columns: dict[str, Array], cuts: Cuts) -> Block:
    winter = np.cos(2 * np.pi * (year_share(cuts.times(cuts.block[:1])) - 0.04))[..., None]
    return Block.of(group, {f"{name} x season": v * winter for name, v in columns.items()}, Reader.LINEAR)


def for_wind(cuts: Cuts) -> list[Block]:
    around = int(2 * HOUR // cuts.clock.step)
    speeds: list[str] = [name for name in ("wind_speed", "wind_gust") if name in cuts.variables]
    fields = {
        f"{name}{label}": cuts.stations(name, cuts.block + shift)
        for name in speeds
        for label, shift in {"": 0, " earlier": -around, " later": around}.items()
    }
    fields |= _fields(cuts, skip=speeds)
    if "pressure" in fields:
        # Differences in pressure drive the wind at hub height, which masts at 10 m miss on calm nights.
        fields["pressure"] = fields["pressure"] - fields["pressure"].mean(axis=-1, keepdims=True)
    blocks = _spread(cuts, fields, bent=speeds)
    for name in speeds:
        before = cuts.at_nodes(cuts.stations(name, np.array([-cuts.gap - 1])))
        blocks.append(Block.of("weather", {f"{name} at the origin": before}))
        if 1 < cuts.near.shape[1] <= _MOST_NEAR:
            blocks.append(_by_station("weather", f"{name} at station", fields[name], cuts))
    return blocks


def for_solar(cuts: Cuts) -> list[Block]:
    fields = _fields(cuts, skip=list(_FOR_GENERATION))
    if "temperature" in fields:
        # A sunny day warms quickly, which tells of sunshine where cloud reports are missing.
        fields["warming"] = fields["temperature"] - cuts.stations("temperature", cuts.block, 8 * HOUR)
        later = cuts.stations("temperature", cuts.block + 2 * HOUR // cuts.clock.step)
        fields["warming ahead"] = later - fields["temperature"]
    return _spread(cuts, fields, bent=["humidity", "warming"])


def _fields(cuts: Cuts, skip: list[str]) -> dict[str, Array]:
    return {name: cuts.stations(name, cuts.block) for name in cuts.variables if name not in skip}


def _spread(cuts: Cuts, fields: dict[str, Array], bent: list[str]) -> list[Block]:
    """The fields at each node, and whole, station by station, with the sun's height."""
    blocks = []
    for curved in (True, False):
        columns = {name: cuts.at_nodes(v) for name, v in fields.items() if (name in bent) == curved}
        if columns:
            blocks.append(Block.of("weather", columns, bent=curved))
    for name, values in fields.items():
        few = values[..., :: -(-values.shape[-1] // _MOST_STATIONS)]
        names = tuple(f"{name} at station {index}" for index in range(few.shape[-1]))
        blocks.append(Block("weather", names, few[:, :, None], Reader.STATIONS))
    turn = 2 * np.pi * ((cuts.times(cuts.block) - np.datetime64(0, "s")) % DAY / DAY)[..., None]
    hours = {f"day {wave.__name__} {k}": wave(k * turn) for k in (1, 2) for wave in (np.sin, np.cos)}
    blocks.append(Block.of("season", hours, Reader.STATIONS))
    if (height := sun(cuts, cuts.block)) is not None:
        blocks.append(Block.of("season", {"sun height": np.maximum(height, 0)}))
        blocks.append(
            Block.of("season", {"mean sun height": height.mean(-1, keepdims=True)}, Reader.STATIONS)
        )
    return blocks


def _by_station(group: str, name: str, values: Array, cuts: Cuts) -> Block:
    """How each of a node's stations departs from their mean, so that a model can find the ones that matter."""
    departures = values[..., cuts.near] - cuts.at_nodes(values)[..., None]
    return Block(group, tuple(f"{name} {k + 1}" for k in range(cuts.near.shape[1])), departures, Reader.ROWS)
