from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gtb_platform.clock import DAY, HOUR, Clock

HALF_HOUR = HOUR // 2
GRID = np.datetime64("2000-01-01", "s")
# Santiago changes its clocks at midnight, and Lord Howe by half an hour.
ZONES = ["Europe/Paris", "America/New_York", "America/Santiago", "Asia/Kolkata", "Australia/Lord_Howe"]


def utc(day, zone, at=time()):
    return np.datetime64(datetime.combine(day, at, ZoneInfo(zone)).astimezone(UTC).replace(tzinfo=None), "s")


@given(st.dates(date(2012, 1, 1), date(2030, 1, 1)), st.sampled_from(ZONES))
@example(date(2019, 3, 31), "Europe/Paris")
@example(date(2019, 10, 27), "Europe/Paris")
@example(date(2019, 9, 8), "America/Santiago")
@example(date(2019, 4, 6), "America/Santiago")
@example(date(2019, 10, 6), "Australia/Lord_Howe")
def test_a_day_is_every_step_from_local_midnight_to_the_next(day, zone):
    clock = Clock(HALF_HOUR, zone, True, 48, 48)
    _, offsets, times = clock.steps(clock.origins(day, day), GRID)
    np.testing.assert_array_equal(times, np.arange(utc(day, zone), utc(day + timedelta(1), zone), HALF_HOUR))
    local = [moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for moment in times.tolist()]
    assert offsets.tolist() == [2 * moment.hour + moment.minute // 30 for moment in local]


@pytest.mark.parametrize("day", ["2019-01-15", "2019-03-31", "2019-04-01", "2019-07-15", "2019-10-28"])
@pytest.mark.parametrize("at", [time(0, 30), time(10)])
def test_a_forecast_is_issued_on_the_wall_clock_of_the_day_before(day, at):
    day = date.fromisoformat(day)
    clock = Clock(
        HALF_HOUR, "Europe/Paris", True, 48, 48, notice=DAY - at.hour * HOUR - at.minute * HOUR // 60
    )
    assert clock.issued(clock.origins(day, day)).tolist() == [
        utc(day - timedelta(1), "Europe/Paris", at).item()
    ]


def test_a_skipped_hour_has_no_start_and_a_repeated_one_is_its_second_pass():
    clock = Clock(HOUR, "Europe/Paris", True, 24, 24)
    spring, autumn = (
        clock.starts(clock.slots(clock.origins(day, day), np.array([2])))[0, 0]
        for day in (date(2019, 3, 31), date(2019, 10, 27))
    )
    assert np.isnat(spring) and autumn == np.datetime64("2019-10-27T01:00")


def test_weekly_origins_keep_the_datas_weekday():
    clock = Clock(7 * DAY, "UTC", False, 2, 1, phase=4 * DAY)
    issued = clock.issued(clock.origins(date(2023, 1, 1), date(2023, 1, 16)))
    assert np.datetime_as_string(issued, "D").tolist() == ["2023-01-02", "2023-01-09", "2023-01-16"]
