from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import StudyError
from gtb_platform_tests.grids import experiment_in

HOURS = pl.datetime_range(
    datetime(2023, 1, 1, tzinfo=UTC), datetime(2023, 4, 9, tzinfo=UTC), "1h", eager=True
)
DAYS = pl.date_range(date(2023, 1, 1), date(2023, 4, 9), eager=True)


def with_weather(tmp_path, load, weather, timezone, **study):
    pl.DataFrame({"time": weather, "temperature": np.sin(np.arange(len(weather)))}).write_parquet(
        tmp_path / "w.parquet"
    )
    frame = pl.DataFrame({"time": load, "zone": "a", "demand": 9 + np.cos(np.arange(len(load)))})
    settings = {
        "timezone": timezone,
        "known_ahead": [],
        "past_only": ["temperature"],
        "weather": {"path": "w.parquet"},
    }
    return experiment_in(tmp_path, frame, data=settings, **study).data


@pytest.mark.parametrize(
    ("load", "weather", "timezone", "origin", "last_known"),
    [
        (HOURS, DAYS, "America/New_York", "00:00", "2023-02-09"),
        (HOURS, DAYS, "Europe/Paris", "00:00", "2023-02-09"),
        (HOURS, DAYS, "Europe/Paris", "10:00", "2023-02-08"),
        (DAYS, DAYS, "Asia/Tokyo", "00:00", "2023-02-09"),
        (DAYS, HOURS, "Asia/Tokyo", "00:00", "2023-02-09T14"),
        (HOURS, HOURS, "Asia/Tokyo", "00:00", "2023-02-09T14"),
    ],
)
def test_past_weather_ends_before_the_local_day_forecast(
    tmp_path, load, weather, timezone, origin, last_known
):
    data = with_weather(tmp_path, load, weather, timezone, origin=origin)
    [issued] = data.clock.issued(data.clock.origins(date(2023, 2, 10), date(2023, 2, 10)))
    assert data.weather.panel.before(issued - data.weather.delay).times[-1] == np.datetime64(last_known)


def test_the_last_hour_of_a_winter_day_does_not_see_that_day_s_weather(tmp_path):
    data = with_weather(tmp_path, HOURS, DAYS, "Europe/Paris", day_ahead=False, horizon=1)
    last_hour = data.clock.issued(data.clock.origins(date(2023, 2, 10), date(2023, 2, 10)))[-1]
    assert data.weather.panel.before(last_hour - data.weather.delay).times[-1] == np.datetime64("2023-02-09")


def test_a_daily_series_is_issued_by_its_local_midnight_and_knows_yesterday(tmp_path):
    data = with_weather(tmp_path, DAYS, DAYS, "Asia/Tokyo")
    [origin] = origins = data.clock.origins(date(2023, 2, 10), date(2023, 2, 10))
    assert data.clock.issued(origins)[0] == np.datetime64("2023-02-09T15:00")
    assert data.known_before("demand", origin).times[-1] == np.datetime64("2023-02-09")


def test_a_stride_is_refused_where_each_day_has_one_origin(tmp_path):
    with pytest.raises(StudyError, match="stride is for"):
        _ = experiment_in(tmp_path, stride=6).data.clock
