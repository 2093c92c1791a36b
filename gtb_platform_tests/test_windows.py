from datetime import date, timedelta
from itertools import pairwise

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from gtb_platform.windows import Window, cover

PERIODS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W"}
DATES = st.dates(date(2000, 1, 1), date(2040, 1, 1))


@given(DATES, st.integers(0, 800), st.sampled_from(list(PERIODS)))
def test_windows_are_calendar_periods_that_hold_each_day_once(first, days, length):
    last = first + timedelta(days)
    windows = cover(first, last, length)
    assert [w.first for w in windows] == list(
        pd.period_range(first, last, freq=PERIODS[length]).start_time.date
    )
    assert all(one.last + timedelta(1) == other.first for one, other in pairwise(windows))
    assert windows[-1].last == last


def test_halves_and_a_single_fit():
    first, last = date(2019, 6, 30), date(2020, 1, 1)
    assert [window.key for window in cover(first, last, "half")] == ["2019-01-01", "2019-07-01", "2020-01-01"]
    assert cover(first, last, "once") == (Window(first, last),)
