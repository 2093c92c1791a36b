"""Weather and load as functions of time alone, so that any span of them can be served at any moment."""

from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np

from gtb_platform.clock import to_local
from gtb_platform.panel import sun_height
from gtb_platform.sources.france.places import REGIONS, coordinates

PARIS = ZoneInfo("Europe/Paris")
BASE = np.array([6600, 1750, 2000, 2650, 4900, 4350, 2500, 2100, 4100, 3500, 6300, 3950.0])


def stamps(start, stop, step):
    first, last = (
        np.datetime64(moment.astimezone(UTC).replace(tzinfo=None), "s") for moment in (start, stop)
    )
    return np.arange(first, last, np.timedelta64(step, "s"))


def _days(times):
    return ((times - np.datetime64("2020-01-01")) / np.timedelta64(1, "D"))[:, None]


def _waves(seed, times, places, periods):
    """[time, place] with unit variance, moving from the west."""
    random = np.random.default_rng(seed)
    days = _days(times) - places[:, 1] / 12 + places[:, 0] / 30
    waves = zip(np.exp(random.uniform(*np.log(periods), 6)), random.uniform(0, 7, 6), strict=True)
    return sum(np.sin(2 * np.pi * days / period + phase) for period, phase in waves) / np.sqrt(3)


def _temperature(times, places):
    season, hour = (np.cos(2 * np.pi * turn) for turn in ((_days(times) - 18) / 365.25, _days(times) - 0.62))
    return 12 + 0.7 * (47 - places[:, 0]) - 7 * season + 3.5 * hour + 3 * _waves(1, times, places, (3, 25))


def sky(times, places):
    """[time, place] under Open-Meteo's names, with speeds in m/s."""
    front = _waves(2, times, places, (1, 9))
    speed, cloud = np.exp(1.4 + 0.3 * front), 50 + 45 * np.tanh(_waves(3, times, places, (0.5, 4)))
    return {
        "temperature_2m": _temperature(times, places),
        "relative_humidity_2m": 55 + 0.35 * cloud,
        "wind_speed_10m": speed,
        "wind_direction_10m": (240 + 60 * front) % 360,
        "wind_gusts_10m": 1.6 * speed,
        "pressure_msl": 1015 - 7 * front,
        "cloud_cover": cloud,
    }


def real_time_gap(times, offset):
    """[time, region] in MW: `offset` nationally over a day, from half of it at night to more at midday."""
    hour = _days(to_local(times, "Europe/Paris")) % 1 * 24
    return offset * BASE / BASE.sum() * (1 - 0.5 * np.cos(2 * np.pi * (hour - 3) / 24))


def load(times, offset=0):
    """[time, region] in whole MW, under ODRE's names."""
    places, local = coordinates(REGIONS), _days(to_local(times, "Europe/Paris"))
    weekend = (local // 1 + 2) % 7 >= 5
    shape = 1 - 0.15 * np.cos(2 * np.pi * (local - 0.14)) - 0.1 * weekend * np.sin(np.pi * local) ** 2
    heating = 0.025 * np.logaddexp(0, 16 - _temperature(times, places))
    noise = 0.003 * np.sin(
        np.square((_days(times) * 96).round() % 9973) * 0.7 + np.arange(len(BASE)) ** 2 * _days(times)
    )
    weather = sky(times, places)
    values = {
        "consommation": BASE * (shape + heating + noise) + real_time_gap(times, offset),
        "eolien": 1500 / (1 + (5 / weather["wind_speed_10m"]) ** 3),
        "solaire": 900 * np.maximum(sun_height(times, places), 0) * (1 - 0.006 * weather["cloud_cover"]),
    }
    return {name: grid.round() for name, grid in values.items()}
