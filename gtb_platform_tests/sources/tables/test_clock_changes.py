"""Each value is its own position in time, so any misplaced one shows. Stamps come from `zoneinfo`."""

import random
from datetime import UTC, datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from gtb_platform.errors import DataError

CHANGES = [("Europe/Paris", "2024-03-30"), ("Europe/Paris", "2024-10-26"), ("America/New_York", "2024-11-02")]
changes = pytest.mark.parametrize(("zone", "day"), CHANGES)


def starts(zone, day, minutes=60):
    """The local starts of the intervals of three whole days."""
    first = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone))
    begin, end = first.astimezone(UTC), (first + timedelta(3)).astimezone(UTC)
    step = timedelta(minutes=minutes)
    return [(begin + index * step).astimezone(first.tzinfo) for index in range((end - begin) // step)]


def check(reading, times):
    assert not any("clocks" in note for note in reading.notes)
    assert reading.panel.start == np.datetime64(int(times[0].timestamp()), "s")
    for column in reading.panel.values["load"].T:
        np.testing.assert_array_equal(column, np.arange(1, len(times) + 1))


def long_rows(times):
    return [[f"{time:%Y-%m-%d %H:%M}", node, index + 1] for index, time in enumerate(times) for node in "ab"]


@changes
@pytest.mark.parametrize("order", [list, reversed, sorted], ids=["oldest first", "newest first", "by stamp"])
def test_local_stamps(read, zone, day, order):
    times = starts(zone, day, 30)
    check(read([["time", "zone", "load"], *order(long_rows(times))], node="zone", timezone=zone), times)


def test_a_repeated_hour_in_unsorted_rows_needs_a_setting(read):
    rows = long_rows(starts(*CHANGES[1]))
    random.Random(0).shuffle(rows)
    rows, settings = [["time", "zone", "load"], *rows], {"node": "zone", "timezone": "Europe/Paris"}
    with pytest.raises(DataError, match=r"line \d+: 2024-10-27 02:00 came twice.*data\.repeated_hour"):
        read(rows, **settings)
    dropped = read(rows, repeated_hour="drop", **settings).panel.values["load"]
    assert list(np.flatnonzero(np.isnan(dropped[:, 0]))) == [26, 27]
    trusted = read(rows, repeated_hour="in_order", **settings).panel.values["load"]
    assert list(trusted[26:28, 0]) == [row[2] for row in rows if row[:2] == ["2024-10-27 02:00", "a"]]


@changes
@pytest.mark.parametrize("clock", ["old", "new"])
def test_stamps_at_the_end_of_their_hour(read, zone, day, clock):
    times, hour = starts(zone, day), timedelta(hours=1)
    ends = [t + hour if clock == "old" else (t.astimezone(UTC) + hour).astimezone(t.tzinfo) for t in times]
    check(read([["Hour Ending", "zone", "load"], *long_rows(ends)], node="zone", timezone=zone), times)
    check(read([["time", "zone", "load"], *long_rows(ends)], node="zone", timezone=zone, stamps="end"), times)


@changes
def test_hours_one_to_twenty_four_on_the_wall_clock(read, zone, day):
    times = starts(zone, day)
    rows = [[time.date(), time.hour + 1, index + 1] for index, time in enumerate(times)]
    check(read([["date", "hour", "a"], *rows], timezone=zone), times)


@changes
@pytest.mark.parametrize("minutes", [30, 60])
def test_slots_counted_from_midnight(read, zone, day, minutes):
    times = starts(zone, day, minutes)
    days = {date: [i for i, _ in rows] for date, rows in groupby(enumerate(times, 1), lambda p: p[1].date())}
    rows = [[date, slot, value] for date, values in days.items() for slot, value in enumerate(values, 1)]
    check(read([["date", "period", "a"], *rows], timezone=zone), times)
    header = ["zone", "date", *(f"h{slot + 1}" for slot in range(25 * 60 // minutes))]
    check(
        read([header, *(["a", date, *values] for date, values in days.items())], node="zone", timezone=zone),
        times,
    )


def test_a_repeated_hour_given_once_is_the_earlier(read):
    rows = [[f"2024-10-27 0{hour}:00", hour] for hour in range(5)]
    reading = read([["time", "a"], *rows], timezone="Europe/Paris")
    np.testing.assert_array_equal(reading.panel.values["load"][:, 0], [0, 1, 2, np.nan, 3, 4])
    assert "showed twice, starting with 2024-10-27 02:00" in reading.notes[0]


def test_a_twenty_fifth_hour_in_the_wrong_zone(read):
    with pytest.raises(DataError, match="line 26: slot 25 lies past the end of 2024-10-27"):
        read([["date", "hour", "a"], *(["2024-10-27", hour, 1] for hour in range(1, 26))])


def test_stamps_that_ignore_summer_time(read):
    times = starts("Etc/GMT-1", "2024-03-30")
    rows, settings = (
        [["time", "zone", "load"], *long_rows(times)],
        {"node": "zone", "timezone": "Europe/Paris"},
    )
    assert "data.stamp_timezone" in read(rows, **settings).notes[0]
    check(read(rows, stamp_timezone="Etc/GMT-1", **settings), times)
    check(
        read([["time_utc", "zone", "load"], *long_rows([t.astimezone(UTC) for t in times])], **settings),
        times,
    )


@pytest.mark.parametrize("days", [1, 7])
@pytest.mark.parametrize(
    "spell", [datetime.date, datetime.isoformat, lambda t: t.astimezone(UTC).isoformat()]
)
def test_daily_and_weekly_stamps_are_calendar_dates(read, days, spell):
    first = datetime(2024, 3, 29, tzinfo=ZoneInfo("Europe/Paris"))
    rows = [[spell(first + timedelta(days * index)), index] for index in range(5)]
    panel = read([["time", "a"], *rows], timezone="Europe/Paris").panel
    assert (panel.start, panel.step, len(panel)) == (
        np.datetime64("2024-03-29"),
        np.timedelta64(days, "D"),
        5,
    )
