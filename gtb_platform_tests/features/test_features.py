from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from dateutil.easter import easter

from gtb_platform.clock import DAY, HOUR
from gtb_platform.features import calendar, stations
from gtb_platform.features.design import Reader
from gtb_platform.features.encoding import Encoder
from gtb_platform.features.recipe import current, designs
from gtb_platform.view import Event, View
from gtb_platform_tests.datasets import FIRST_DAY, START, small_dataset

ORIGIN, ROW = FIRST_DAY + 40, 40 * 8


def columns(blocks):
    return {name: block.values[0, ..., k] for block in blocks for k, name in enumerate(block.names)}


def test_with_a_day_missing_the_weekly_lag_is_still_the_same_weekday():
    dataset = small_dataset(edit=lambda load: load[ROW - 24 : ROW - 16].fill(np.nan))
    design = current(View(dataset, ORIGIN))
    lag = design.decode(columns(design.blocks)["long season before"])[0]
    np.testing.assert_allclose(lag, dataset.series.values["load"][ROW - 56 : ROW - 48], rtol=1e-5)


@pytest.mark.parametrize("kind", ["demand", "meter", "net", "wind", "solar"])
@pytest.mark.parametrize("lead", [0, 2])
def test_an_origins_inputs_are_those_of_data_that_ends_there(kind, lead):
    """Inputs are computed for many origins at once, later ones included."""
    whole = small_dataset(notice=14 * HOUR)
    placed = replace(whole.series, coordinates=np.array([[48.0, 2], [44, 5]]))
    whole = replace(whole, series=placed, kind=kind)
    weather = replace(whole.weather, panel=whole.weather.panel.before(START + (41 + lead) * DAY))
    cut = replace(whole, series=placed.before(START + 40 * DAY - 14 * HOUR), weather=weather)
    first, second = (current(View(dataset, ORIGIN, lead)) for dataset in (whole, cut))
    np.testing.assert_array_equal(first.decode(1), second.decode(1))
    for one, other in zip(first.blocks, second.blocks, strict=True):
        np.testing.assert_allclose(one.values, other.values, rtol=1e-6, atol=1e-6, err_msg=str(one.names))


@pytest.mark.parametrize("year", [1995, 2012, 2019, 2027, 2040])
def test_holidays_are_flagged_in_every_year(year):
    monday = (easter(year) - date(1970, 1, 1)).days + 1
    view = View(small_dataset(days=2), monday + 1)
    flags = [
        columns(calendar.calendar(view.cuts(np.array([day]))))["weekday holiday"]
        for day in (monday, monday + 1)
    ]
    assert flags[0].all() and not flags[1].any()


def test_a_date_past_the_calendars_is_reported():
    assert calendar.coverage_note("FR", date(2019, 12, 31)) is None
    assert "school holidays" in calendar.coverage_note("FR", date(2060, 1, 1))
    assert "not known for 2200" in calendar.coverage_note("US", date(2200, 1, 1))
    assert "No country" in calendar.coverage_note(None, date(2019, 1, 1))


@pytest.mark.parametrize(("announced", "known"), [(None, True), (-HOUR, True), (HOUR, False)])
def test_an_event_is_an_input_for_its_nodes_once_announced(announced, known):
    midnight = START + 40 * DAY
    event = Event(
        "strike", "feature", midnight, midnight + 6 * HOUR, (1,), announced and midnight + announced
    )
    strike = columns(current(View(replace(small_dataset(), events=(event,)), ORIGIN)).blocks)["strike"]
    assert np.argwhere(strike).tolist() == [[0, 1], [1, 1]] * known


def test_a_network_is_not_shown_a_flag_that_training_never_set():
    """Its weights for that input are still the random ones that it started with."""
    plain = small_dataset()
    event = Event("strike", "feature", START + 40 * DAY, START + 41 * DAY, (0, 1))
    views = [View(replace(plain, events=(e,)), ORIGIN) for e in (event, replace(event, nodes=()))]
    encoder = Encoder(designs(views[0], views[0].training), Reader.NETWORK)
    np.testing.assert_array_equal(*(encoder.by_node(current(view)) for view in views))


def test_a_silent_station_keeps_its_offset_from_the_others_and_uses_no_later_row():
    panel = small_dataset(nodes=3).weather.panel
    true = panel.values["temperature"][:, :1] + np.float32([0, 2, -6])
    reported = true.copy()
    reported[100:130, 2] = np.nan
    panel = replace(panel, values={"temperature": reported})
    filled = stations.prepare(panel).values["temperature"]
    np.testing.assert_allclose(filled, true, atol=1e-3)
    early = stations.prepare(panel.before(panel.times[113])).values["temperature"]
    np.testing.assert_array_equal(early, filled[:113])
