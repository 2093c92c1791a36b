"""A seeded, made-up grid of 12 regions and its weather, for the demo and for tests. Nothing here is measured.

Weather is a sum of waves that cross the country from the west, so a node's neighbours hold information
about it. Load, wind and solar follow the weather at each region; stations sample the same weather.
"""

from datetime import date

import holidays
import numpy as np
import polars as pl

from gtb_platform.panel import TOTAL, Array, Panel, Reading, distances_km, sun_height, utc_series

START, END = np.datetime64("2021-12-31T23:00", "s"), np.datetime64("2023-12-31T23:00", "s")
"""The years 2022 and 2023 in Paris."""
HALF_HOUR, THREE_HOURS = np.timedelta64(1800, "s"), np.timedelta64(10_800, "s")

REGIONS = {
    # name: latitude, longitude, base load, wind capacity, solar capacity (MW)
    "Synthetic Capital": (48.8, 2.4, 6600, 150, 250),
    "Synthetic Centre": (47.4, 1.7, 1750, 1400, 750),
    "Synthetic East": (47.2, 5.1, 2000, 950, 550),
    "Synthetic Channel": (49.2, 0.2, 2650, 950, 250),
    "Synthetic North": (50.3, 2.9, 4900, 5300, 400),
    "Synthetic North-East": (48.7, 6.4, 4350, 4200, 1050),
    "Synthetic Loire": (47.4, -0.9, 2500, 1300, 900),
    "Synthetic West": (48.2, -2.8, 2100, 1200, 400),
    "Synthetic South-West": (44.9, -0.3, 4100, 1500, 3800),
    "Synthetic South": (43.7, 2.1, 3500, 1600, 3000),
    "Synthetic Alps": (45.6, 4.9, 6300, 700, 1800),
    "Synthetic South-East": (43.7, 5.9, 3950, 100, 1900),
}
PLACES = np.array([region[:2] for region in REGIONS.values()])
STATIONS = np.vstack([PLACES + np.array([0.15, -0.2]), [(46.4, 0.4), (45.6, 2.8), (43.3, -0.4), (48.3, 4.2)]])

FAULTS = (
    # variable, node, first stamp (UTC), rows, factor on the true values; None repeats the value before
    ("load", 3, "2022-03-09T09:00", 2, 0.0),
    ("load", 1, "2022-06-28T10:30", 1, 1.8),
    ("load", 7, "2022-09-14T05:00", 16, None),
    ("load", 5, "2023-02-07T13:00", 6, np.nan),
    ("solar", 9, "2022-06-16T11:00", 3, 0.0),
)

WORKDAY = (0.93, 0.83, 0.79, 0.90, 1.07, 1.10, 1.12, 1.08, 1.03, 1.06, 1.06, 0.99)
DAY_OFF = (0.92, 0.82, 0.76, 0.77, 0.82, 0.92, 0.98, 0.92, 0.86, 0.91, 0.96, 0.94)
"""Relative load every two hours from midnight."""


def _waves(seed: int, stream: int, days: Array, places: Array, periods: tuple[float, float]) -> Array:
    """[time, place] with unit variance: waves of these periods in days, at 500 to 1,100 km a day."""
    rng = np.random.default_rng([seed, stream])
    count = 40
    pace = 2 * np.pi / np.exp(rng.uniform(np.log(periods[0]), np.log(periods[1]), count))
    heading = rng.normal(0, 0.7, count)
    along = np.outer(np.cos(heading), places[:, 1] * 76) + np.outer(np.sin(heading), places[:, 0] * 111)
    shift = rng.uniform(0, 2 * np.pi, (count, 1)) - (pace / rng.uniform(500, 1100, count))[:, None] * along
    angle = np.outer(days, pace).astype(np.float32)
    return (np.sin(angle) @ np.cos(shift) + np.cos(angle) @ np.sin(shift)) * np.sqrt(2 / count)


def _sky(seed: int, times: Array, places: Array) -> dict[str, Array]:
    """The true weather, [time, place], in the units of the SYNOP reader."""
    days = (times - START) / np.timedelta64(1, "D")
    front, air, gale, veil = (
        _waves(seed, stream, days, places, periods)
        for stream, periods in enumerate([(2, 12), (4, 40), (1, 8), (0.5, 5)])
    )
    winter = np.cos(2 * np.pi * (days - 18) / 365.25)[:, None]
    south = 47 - places[:, 0]
    cloud = 1 / (1 + np.exp(-(1.2 * front + veil + 0.6 * winter - 0.2 * south)))
    warmth = np.cos(2 * np.pi * (days - 0.65))[:, None] * (4.5 - 1.2 * winter) * (1.2 - 0.7 * cloud)
    speed = np.exp(1.35 + 0.28 * front + 0.28 * gale + 0.15 * winter + 0.02 * warmth)
    return {
        "temperature": 12.5 + 0.7 * south - (7.5 + 0.2 * places[:, 1]) * winter + 3 * air + warmth,
        "humidity": 66 + 18 * cloud + 6 * winter - 3 * warmth,
        "wind_speed": speed,
        "wind_direction": 240 + 50 * gale - 40 * air,
        "wind_gust": speed * (1.6 + 0.1 * veil),
        "pressure": 1016 - 8 * front,
        "cloud_cover": cloud,
    }


def _activity(times: Array) -> Array:
    """[time]: the shape that the Paris clock, weekends, holidays and August give to load."""
    local = utc_series(times).dt.convert_time_zone("Europe/Paris").dt
    hour = local.hour().to_numpy() + local.minute().to_numpy() / 60
    closed: list[date] = list(holidays.country_holidays("FR", years=(2022, 2023)))
    weekday, day = local.weekday().to_numpy(), local.ordinal_day().to_numpy()
    off = np.where(local.date().is_in(closed).to_numpy() | (weekday == 7), 1, 0.7 * (weekday == 6))
    work, rest = (np.interp(hour, np.arange(0, 24, 2), shape, period=24) for shape in (WORKDAY, DAY_OFF))
    leave = 0.08 * np.exp(-(((day - 224) / 11) ** 2)) + 0.06 * np.exp(-(((day - 362) / 4) ** 2))
    return (work + off * (rest - work)) * (1 - leave)


def _felt(temperature: Array) -> Array:
    """Temperature as buildings follow it, with a memory of about half a day."""
    return pl.DataFrame(temperature).select(pl.all().ewm_mean(half_life=20)).to_numpy()


def _reading(panel: Panel, published: Panel | None = None) -> Reading:
    schema = pl.Schema({"variable": pl.String(), "node": pl.String(), "time": pl.Datetime("us", "UTC")})
    notes = ("This data is synthetic: it was generated from a seed, not measured.",)
    return Reading(panel, pl.DataFrame(schema=schema), published, notes)


def series(seed: int = 0) -> Reading:
    """Half-hourly load, wind and solar in MW, with the `FAULTS` planted and a total that is free of them."""
    times = np.arange(START, END, HALF_HOUR)
    days = (times - START) / np.timedelta64(1, "D")
    rng = np.random.default_rng([seed, 10])
    sky, sun = _sky(seed, times, PLACES), sun_height(times, PLACES)
    base, turbines, panels = np.array([region[2:] for region in REGIONS.values()]).T
    felt = _felt(sky["temperature"])
    heating = rng.uniform(0.035, 0.055, len(base)) * np.logaddexp(0, 15 - felt)
    cooling = 0.015 * np.logaddexp(0, felt - 22)
    lighting = 0.04 * np.clip(1 - 6 * sun, 0, 1)
    shared = np.exp(-distances_km(PLACES, PLACES) / 200)
    drift = _waves(seed, 11, days, PLACES, (0.3, 20)) @ (shared / shared.sum(0))
    load = base * (_activity(times)[:, None] * (1 + lighting + 0.012 * drift) + heating + cooling)
    truth = {
        "load": load * rng.normal(1, 0.005, load.shape),
        "wind": turbines * 0.88 / (1 + (6 / sky["wind_speed"]) ** 3.2) * rng.normal(1, 0.03, load.shape),
        "solar": panels
        * np.maximum(sun, 0)
        * (0.9 - 0.65 * sky["cloud_cover"])
        * rng.normal(1, 0.02, load.shape),
    }
    values = {name: truth[name].round().astype(np.float32) for name in truth}
    total = {name: values[name].sum(1, keepdims=True) for name in values}
    for variable, node, stamp, rows, factor in FAULTS:
        column, first = values[variable][:, node], int((np.datetime64(stamp) - START) // HALF_HOUR)
        span = slice(first, first + rows)
        column[span] = column[first - 1] if factor is None else np.round(column[span] * factor)
    panel = Panel(START, HALF_HOUR, tuple(REGIONS), values, coordinates=PLACES.copy())
    return _reading(panel, Panel(START, HALF_HOUR, (TOTAL,), total))


def weather(seed: int = 0) -> Reading:
    """3-hourly observations at 16 stations. One is silent for two days, and one gives a value in kelvin."""
    times = np.arange(START - np.timedelta64(2, "h"), END + THREE_HOURS, THREE_HOURS)
    rng = np.random.default_rng([seed, 20])
    sky = _sky(seed, times, STATIONS)
    shape = sky["temperature"].shape
    gusty = rng.lognormal(0, 0.08, shape)
    seen = {
        "temperature": (sky["temperature"] + rng.normal(0, 0.4, shape)).round(1),
        "humidity": (sky["humidity"] + rng.normal(0, 3, shape)).clip(5, 100).round(),
        "wind_speed": (sky["wind_speed"] * gusty).round(1),
        "wind_direction": (sky["wind_direction"] + rng.normal(0, 12, shape)).round(-1) % 360,
        "wind_gust": (sky["wind_gust"] * gusty).round(1),
        "pressure": (sky["pressure"] + rng.normal(0, 0.3, shape)).round(1),
        "cloud_cover": (8 * sky["cloud_cover"] + rng.normal(0, 0.6, shape)).clip(0, 8).round() / 8,
    }
    for values in seen.values():
        values[1000:1016, 13] = np.nan
    seen["temperature"][2500, 4] += 273.15
    names = tuple(f"Synthetic station {number:02}" for number in range(1, len(STATIONS) + 1))
    observed = {name: values.astype(np.float32) for name, values in seen.items()}
    return _reading(Panel(times[0], THREE_HOURS, names, observed, coordinates=STATIONS.copy()))
