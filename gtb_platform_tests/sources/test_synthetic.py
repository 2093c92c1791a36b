import numpy as np
import pytest

from gtb_platform.panel import distances_km, sun_height
from gtb_platform.sources import synthetic


@pytest.fixture(scope="module")
def grid():
    return synthetic.series().panel


def daily(values, rows=48):
    return np.nanmean(values[: 730 * rows].reshape(730, -1), 1)


def test_two_local_years_labelled_synthetic(grid):
    assert grid.values["load"].shape == (730 * 48, 12) and grid.start == np.datetime64("2021-12-31T23:00")
    assert all("Synthetic" in node for node in grid.nodes + synthetic.weather().panel.nodes)


def test_the_seed_decides(grid):
    np.testing.assert_array_equal(synthetic.series(0).panel.values["load"], grid.values["load"])
    assert np.nanmean(synthetic.series(1).panel.values["load"] == grid.values["load"]) < 0.05


def test_series_follow_the_stations_and_the_sun(grid):
    weather = synthetic.weather().panel.values
    assert np.corrcoef(daily(grid.values["load"]), daily(weather["temperature"], 8))[0, 1] < -0.7
    assert np.corrcoef(daily(grid.values["wind"]), daily(weather["wind_speed"], 8))[0, 1] > 0.8
    assert not grid.values["solar"][sun_height(grid.times, grid.coordinates) < 0].any()


def test_a_holiday_is_a_day_off(grid):
    load = daily(grid.values["load"])
    bastille = (np.datetime64("2022-07-14") - np.datetime64("2022-01-01")).astype(int)
    assert load[bastille] < 0.92 * min(load[bastille - 1], load[bastille + 1])


def test_fronts_travel_from_the_west():
    panel = synthetic.weather().panel
    west, east = (panel.values["pressure"][:, column] for column in (7, 5))
    assert distances_km(panel.coordinates[[7]], panel.coordinates[[5]]).item() > 600
    lags = np.arange(-12, 13)
    best = lags[np.argmax([np.corrcoef(west, np.roll(east, -lag))[0, 1] for lag in lags])]
    assert 3 <= best <= 10
