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
    data = experiment_in(tmp_path, frame, data=settings, origin=origin).data
    [issued] = data.clock.issued(data.clock.origins(date(2023, 2, 10), date(2023, 2, 10)))
    assert data.weather.panel.before(issued - data.weather.delay).times[-1] == np.datetime64(last_known)


def test_a_stride_is_refused_where_each_day_has_one_origin(tmp_path):
    with pytest.raises(StudyError, match="stride is for"):
        _ = experiment_in(tmp_path, stride=6).data.clock
