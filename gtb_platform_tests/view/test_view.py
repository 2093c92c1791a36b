from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gtb_platform.clock import DAY, HOUR
from gtb_platform.view import Baseline, Event, Runs, View
from gtb_platform_tests.datasets import FIRST_DAY, START, small_dataset

PLAIN = small_dataset()
LOAD = PLAIN.series.values["load"]
TEMPERATURE = PLAIN.weather.panel.values["temperature"]
ORIGIN, ROW = FIRST_DAY + 30, 30 * 8
TIMING = (st.integers(0, 23), st.integers(0, 50), st.integers(0, 2))


def timed(notice, delay):
    return replace(PLAIN, clock=replace(PLAIN.clock, notice=notice * HOUR), delay=delay * HOUR)


@given(*TIMING)
def test_a_view_holds_all_that_was_published_and_no_more(notice, delay, lead):
    view = View(timed(notice, delay), ORIGIN, lead)
    published = int((3 * np.arange(len(LOAD)) + delay < 3 * ROW - notice).sum())
    np.testing.assert_array_equal(view.history(20)[0], LOAD[published - 20 : published])
    everything = view.cuts(view.now).past(np.arange(-ROW, 40) - 8 * lead)[0]
    assert np.isfinite(everything[:published]).all() and np.isnan(everything[published:]).all()
    complete = np.isfinite(view.outcomes(np.arange(view.finished[0], ORIGIN + 1))).all(axis=(1, 2))
    assert complete.tolist() == [True] * len(view.finished) + [False] * view.settled


@given(*TIMING)
def test_under_a_baseline_the_past_is_its_error_on_the_same_slots(notice, delay, lead):
    perfect = LOAD.reshape(-1, 8, 2)[lead:]
    view = View(timed(notice, delay), ORIGIN, lead).minus(Baseline(FIRST_DAY, perfect - 5))
    np.testing.assert_allclose(view.history(20), 5, atol=1e-3)
    np.testing.assert_allclose(view.outcomes(view.finished), 5, atol=1e-3)


@pytest.mark.parametrize(
    "ask",
    [
        lambda view, later: view.at(later[0]),
        lambda view, later: view.cuts(later),
        lambda view, later: view.history(1, later),
        lambda view, later: view.outcomes(later),
        lambda view, later: next(view.derive(print, later)),
    ],
)
def test_a_later_origin_is_refused(ask):
    with pytest.raises(LookupError, match="future"):
        ask(View(PLAIN, ORIGIN), np.array([ORIGIN + 1]))


def test_a_fault_is_blank_only_once_it_could_be_told():
    flags = np.zeros(LOAD.shape, np.int16)
    flags[ROW - 1] = [2, 1]
    dataset = replace(PLAIN, series=replace(PLAIN.series, flags={"load": flags}))
    assert np.isnan(View(dataset, ORIGIN).history(1)[0, 0]).tolist() == [False, True]
    later = View(dataset, ORIGIN + 1)
    assert np.isnan(later.history(9)[0, 0]).all()
    assert np.isnan(later.history(1, np.array([ORIGIN]))[0, 0]).tolist() == [False, True]


def test_validation_days_are_the_last_and_are_not_trained_on():
    view = View(PLAIN, ORIGIN, holdout=5)
    assert view.validation.tolist() == list(range(ORIGIN - 5, ORIGIN)) and view.training[-1] == ORIGIN - 6


def test_an_exclusion_blanks_labels_once_announced_and_never_inputs():
    event = Event("outage", "exclude", START + 28 * DAY, START + 29 * DAY, (1,), START + 30 * DAY + HOUR)
    dataset, days = replace(PLAIN, events=(event,)), FIRST_DAY + np.arange(27, 30)
    assert np.isfinite(View(dataset, ORIGIN).outcomes(days)).all()
    view = View(dataset, ORIGIN + 1)
    assert np.isnan(view.outcomes(days)).sum(axis=1).tolist() == [[0, 0], [0, 8], [0, 0]]
    assert np.isfinite(view.history(40)).all()


def tomorrow(weather, origin=ORIGIN):
    cuts = View(replace(PLAIN, weather=weather), origin).cuts(np.array([origin]))
    return cuts.stations("temperature", np.arange(16))[0]


def test_observed_weather_ends_with_the_day_forecast():
    seen = np.isclose(tomorrow(PLAIN.weather), TEMPERATURE[ROW : ROW + 16], atol=1e-5)
    assert seen[:8].all() and not seen[8:].any()
    assert not np.isclose(
        tomorrow(replace(PLAIN.weather, ahead=())), TEMPERATURE[ROW : ROW + 16], atol=1e-5
    ).any()


def test_forecast_weather_is_the_newest_run_issued_before_the_origin():
    issued = START + 30 * DAY + np.array([-30, -6, 0]) * HOUR
    values = np.broadcast_to(np.float32([10, 20, 30])[:, None, None], (3, 24, 2))
    runs = Runs(issued, np.full(3, ROW - 4), {"temperature": values})
    np.testing.assert_array_equal(tomorrow(replace(PLAIN.weather, runs=runs)), 20)
