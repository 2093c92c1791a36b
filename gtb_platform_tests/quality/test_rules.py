from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gtb_platform.panel import Panel, sun_height
from gtb_platform.quality.rules import RULES, Series, earliest, find_faults

DAY = 48
PARIS = np.array([[48.9, 2.4]])


def panel_of(values, start="2021-06-01", minutes=30, variable="x"):
    column = np.asarray(values, np.float32)[:, None]
    step = np.timedelta64(minutes, "m")
    return Panel(np.datetime64(start, "s"), step, ("a",), {variable: column}, coordinates=PARIS)


def faults(panel, kind):
    return find_faults(Series(panel, next(iter(panel.values)), slice(None)), kind)


def flags(panel, kind):
    return reduce(earliest, faults(panel, kind).values())


def found(values, kind, **settings):
    """Check -> the rows that it flags, for the checks that flag any."""
    by_check = faults(panel_of(values, **settings), kind)
    return {name: np.flatnonzero(rows).tolist() for name, rows in by_check.items() if rows.any()}


def load(days=20, seed=0):
    rows = np.arange(days * DAY)
    return 1000 + 200 * np.sin(2 * np.pi * rows / DAY) + np.random.default_rng(seed).normal(0, 10, len(rows))


def solar(start):
    return (500 * np.maximum(sun_height(panel_of(load(), start).times, PARIS)[:, 0], 0)).round()


DAMAGE = st.tuples(
    st.integers(1, 20 * DAY - 1),
    st.sampled_from([1, 1, 2, 7, 50, 200, 400]),
    st.sampled_from([None, None, np.nan, np.inf, 0, -1, 0.4, 0.75, 1.9, 2.8, 1000]),
)


@pytest.mark.parametrize("kind", RULES)
@given(damage=st.lists(DAMAGE, min_size=1, max_size=5), minutes=st.sampled_from([30, 30, 180, 1440]))
def test_flags_need_exactly_the_rows_that_they_state(kind, damage, minutes):
    values = load() / (50 if kind == "weather" else 1)
    truth = values.copy()
    for row, length, factor in damage:
        values[row : row + length] = values[row - 1] if factor is None else truth[row : row + length] * factor
    panel = panel_of(values, minutes=minutes, variable="temperature")
    whole = replace(panel, flags={"temperature": flags(panel, kind)})
    assert kind != "weather" or whole.flags["temperature"].max() <= 1
    for cut in {
        row + later for row, length, _ in damage for later in (0, 1, 2, 4, 5, 11, 44, 45, length + 1)
    }:
        moment = panel.start + cut * panel.step
        np.testing.assert_array_equal(
            flags(panel.before(moment), kind), whole.before(moment).flags["temperature"]
        )


@pytest.mark.parametrize("kind", ["demand", "meter", "wind"])
def test_a_day_stuck_is_caught_from_its_first_repeat(kind):
    values = load()
    values[600 : 600 + DAY] = values[600]
    assert found(values, kind) == {"stuck_values": list(range(601, 600 + DAY))}


def test_a_stuck_run_says_when_it_showed():
    values = load()
    values[600:608] = values[600]
    assert flags(panel_of(values), "demand")[600:609, 0].tolist() == [0, 5, 4, 3, 2, 1, 1, 1, 0]


def test_a_lone_spike_shows_with_the_next_value():
    values = load()
    values[600] += 250
    assert flags(panel_of(values), "demand")[599:602, 0].tolist() == [0, 2, 0]


def test_a_sudden_collapse_shows_at_once_and_until_it_ends():
    values = load()
    values[600:610] *= 0.45
    assert flags(panel_of(values), "demand")[599:611, 0].tolist() == [0, *[1] * 10, 0]


@pytest.mark.parametrize("factor", [0.5, 1000])
def test_a_lasting_change_of_level_becomes_normal(factor):
    values = load(40)
    values[20 * DAY :] *= factor
    assert not flags(panel_of(values), "demand")[25 * DAY :].any()


@pytest.mark.parametrize("factor", [0.6, 1.5])
def test_a_change_over_hours_is_real(factor):
    assert not found(load() * np.interp(np.arange(20 * DAY), [600, 624], [1, factor]), "demand")


def test_a_value_between_false_zeros_is_kept():
    values = load()
    values[[600, 602]] = 0
    assert found(values, "demand") == {"ranges": [600, 602]}


def test_solar_may_be_zero_through_a_december_night_but_not_at_a_june_noon():
    december, june = solar("2021-12-05"), solar("2021-06-05")
    assert (december[:DAY] == 0).sum() > 30 and not found(december, "solar", start="2021-12-05")
    june[15 * DAY + 24] = 0
    assert found(june, "solar", start="2021-06-05") == {"ranges": [15 * DAY + 24]}


def test_solar_at_night_is_caught_and_a_small_draw_is_not():
    values = solar("2021-06-05")
    values[[15 * DAY, 16 * DAY]] = 400, -2
    assert found(values, "solar", start="2021-06-05") == {"ranges": [15 * DAY]}


def test_calm_days_and_a_storm_at_full_output_are_real():
    values = np.maximum(18 * np.sin(np.arange(20 * DAY) / 30), 0).round()
    values[500:640], values[700:738] = 0, 18
    assert not found(values, "wind")


@pytest.mark.parametrize(
    "values",
    [np.zeros(960), np.full(960, 3.0), load() - 1000, np.maximum(load() - 1000, 0), np.arange(960) // 200],
    ids=["zero", "constant", "negative", "often zero", "steps"],
)
def test_odd_meters_are_left_alone(values):
    assert not found(values, "meter")


def test_a_meter_that_stops_for_good_is_believed_after_a_week():
    values = load(40)
    values[600:] = 0
    assert found(values, "meter") == {"stuck_values": list(range(601, 600 + 7 * DAY))}


def test_a_busy_day_is_real_and_a_logger_code_is_not():
    values = load()
    values[[600, 700]] = 20_000, 999_999
    assert found(values, "meter", minutes=1440) == {"spikes": [700]}
    assert found(values, "meter") == {"ranges": [600, 700]}


def test_weather_has_ranges_by_name():
    values = [10, 283, 11]
    assert found(values, "weather", variable="temperature") == {"ranges": [1]}
    assert not found(values, "weather", variable="radiation")


def test_real_household_meters_are_left_alone(shared):
    table = pl.read_csv(shared / "panels/swiss_households.csv.gz", infer_schema=False)[:, 1:].cast(pl.Float32)
    step = np.timedelta64(15, "m")
    panel = Panel(np.datetime64("2018-10-29T00:00"), step, tuple(table.columns), {"x": table.to_numpy()})
    assert not flags(panel, "meter").any()


def test_a_users_temperature_may_be_in_any_unit():
    values = np.array([[95.0], [300.0], [-999.0]], np.float32)
    panel = Panel(np.datetime64(0, "s"), np.timedelta64(3600, "s"), ("site",), {"temperature": values})
    faults = find_faults(Series(panel, "temperature", slice(None)), "covariate")
    assert faults["ranges"].ravel().tolist() == [0, 0, 1]
