from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import DataError, StudyError
from gtb_platform.stages.board import Board
from gtb_platform.stages.daily import issues, timing
from gtb_platform.stages.daily.reproducing import reproduce
from gtb_platform.stages.export import QUANTILES, forecast_frames
from gtb_platform_tests.grids import fit_all, grid_frame

KEYS = ["model", "target", "node", "origin", "time"]
VALUES = ["forecast", *QUANTILES]


def at(day, hour=0):
    return datetime(2023, 3, day, hour, tzinfo=UTC)


def width(issue):
    total = issue.forecast.filter(node="total")
    return (total["q95"] - total["q05"]).mean()


def assert_as_backtest(desk, issued):
    backtest = pl.concat(forecast_frames(Board(fit_all(desk.open())))).sort(KEYS)
    daily = pl.concat(issue.rows for issue in issued).sort(KEYS)
    assert daily.select(KEYS).equals(backtest.select(KEYS))
    assert daily.filter(model="final")["q95"].null_count() == 0
    np.testing.assert_allclose(daily.select(VALUES).to_numpy(), backtest.select(VALUES).to_numpy(), rtol=1e-5)


def test_days_run_one_by_one_equal_the_backtest(desk):
    """Over a clock change and a full refit, with a network that is pickled every day."""
    network = {"model": "GCNConv", "residuals_of": "ridge", "options": {"epochs": 2, "width": 8}}
    desk.settings = {
        "test": "2023-03-25..2023-03-28",
        "origin": "10:00",
        "delays": {"series": "1h"},
        "models": ["persistence", "ridge", network, "gam_national"],
    }
    issued = [desk.issue(day) for day in range(25, 29)]
    assert [issue.record["models"]["GCNConv"]["action"] for issue in issued] == ["refit", "update"] * 2
    assert not any(issue.reasons for issue in issued)
    assert len(issued[1].forecast.filter(node="total")) == 23
    assert_as_backtest(desk, issued)


def test_so_do_frozen_weights_a_validation_span_and_two_days_of_horizon(desk):
    desk.settings = {
        "test": "2023-03-21..2023-03-23",
        "horizon": 2,
        "windows": {"length": "week", "validation": "10d"},
        "combination": {"online": False},
        "models": ["ridge", {"model": "persistence_week", "aggregate": True}],
    }
    assert_as_backtest(desk, [desk.issue(day) for day in range(21, 24)])


def test_nothing_published_after_the_origin_moves_the_forecast(desk, twin):
    desk.settings = twin.settings = {"origin": "10:00", "delays": {"series": "2h"}}
    unpublished = pl.col("time") >= at(21, 7)
    twin.frame = grid_frame().with_columns(
        demand=pl.when(unpublished).then(100).otherwise(1) * pl.col("demand"),
        temperature=pl.when(pl.col("time") >= at(22, 23)).then(100).otherwise(1) * pl.col("temperature"),
    )
    assert desk.issue(22).rows.select(*KEYS, *VALUES).equals(twin.issue(22).rows.select(*KEYS, *VALUES))


def test_an_issue_never_changes_and_a_reissue_is_a_new_version(desk):
    first = desk.issue(21)
    files = {path: path.read_bytes() for path in first.folder.parent.rglob("*.*")}
    desk.frame = grid_frame().with_columns(pl.col("demand") * 1.1)
    assert desk.issue(21) == first
    second = desk.issue(21, "The meters were recalibrated.")
    assert (second.version, second.record["reissue"]) == (2, "The meters were recalibrated.")
    np.testing.assert_allclose(second.forecast["forecast"], 1.1 * first.forecast["forecast"], rtol=0.01)
    assert all(path.read_bytes() == content for path, content in files.items())
    assert pl.read_csv(desk.line.published / "latest.csv")["version"].unique().to_list() == [2]
    assert first.forecast["local_time"][0] == "2023-03-21T00:00:00+01:00"
    desk.settings = {"models": ["profile"]}
    assert "settings have changed" in desk.issue(21).record["reissue"]
    assert all(reproduce(desk.line, issue).matches for issue in issues.versions(desk.line, first.day))


def test_missed_days_are_caught_up_and_an_earlier_day_can_follow(desk, twin):
    desk.issue(25)
    desk.issue(28)
    assert [(issue.day.day, issue.record["timing"]) for issue in desk.caught_up] == [
        (26, "late"),
        (27, "late"),
    ]
    on_time = [twin.issue(day) for day in (25, 26, 27)][1:]
    for late, other in zip(desk.caught_up, on_time, strict=True):
        np.testing.assert_allclose(late.forecast.select(VALUES), other.forecast.select(VALUES), rtol=1e-5)
    assert not desk.issue(22).reasons
    assert issues.find(desk.line, date(2023, 3, 28)).forecast.equals(
        pl.read_parquet(desk.line.published / "latest.parquet")
    )


def test_a_run_ahead_of_its_origin_is_replaced_and_teaches_the_models_nothing(desk, twin, monkeypatch):
    desk.issue(21), twin.issue(21)
    monkeypatch.setattr(timing, "now", lambda: at(21, 12))
    desk.frame = grid_frame().filter(pl.col("time") < at(21, 12))
    assert desk.issue(22).record["timing"] == "early"
    monkeypatch.setattr(timing, "now", lambda: at(21, 23))
    desk.frame = None
    issue = desk.issue(22)
    assert (issue.version, issue.record["timing"]) == (2, "on_time")
    assert issue.forecast.select(VALUES).equals(twin.issue(22).forecast.select(VALUES))


@pytest.mark.parametrize(
    ("column", "since", "reason"),
    [("demand", at(20, 11), "36 h of demand"), ("temperature", at(21, 23), "no weather for the day")],
)
def test_a_missing_input_degrades_the_forecast_and_widens_its_bands(desk, twin, column, since, reason):
    twin.frame = grid_frame().with_columns(pl.when(pl.col("time") < since).then(column).alias(column))
    sound, degraded = desk.issue(22), twin.issue(22)
    assert not sound.forecast["degraded"].any()
    assert degraded.forecast["degraded"].all() and degraded.forecast["reason"].str.contains(reason).all()
    assert len(degraded.forecast) == 5 * 24
    assert width(degraded) > 1.3 * width(sound)


def test_a_table_that_cannot_be_read_gives_a_forecast_from_the_last_one_that_could(desk):
    desk.issue(21)
    desk.frame = grid_frame().drop("time")
    issue = desk.issue(22)
    assert "cannot be read" in issue.reasons[0]
    assert issue.forecast["local_time"].str.starts_with("2023-03-22").sum() == 5 * 24


def test_the_day_after_the_data_is_forecast_and_one_far_from_it_is_refused(desk):
    desk.settings = {"data": {"known_ahead": []}}
    issue = desk.issue(date(2023, 4, 10))
    assert not issue.reasons and issue.forecast["local_time"].str.starts_with("2023-04-10").all()
    for day in (date(2023, 5, 10), date(2022, 5, 10)):
        with pytest.raises(DataError, match="data runs from 2023-01-01 to 2023-04-09"):
            desk.issue(day)
    assert issues.days(desk.line) == [issue.day]


def test_a_history_shorter_than_the_window_still_gets_its_models(desk):
    desk.settings = {"windows": {"length": "quarter"}}
    issue = desk.issue(date(2023, 1, 25))
    assert issue.record["models"]["ridge"]["window"] == "2023-01-23" and not issue.reasons
    assert issue.forecast["provisional"].all() and issue.forecast["q05"].null_count() == 0


@pytest.mark.parametrize(("every", "first"), [(1, 22), (7, 20)])
def test_daily_and_weekly_steps_get_the_step_that_holds_the_day(desk, every, first):
    stamps = [date(2023, 3, 27) - timedelta(days=every * back) for back in range(150)]
    values = 100 + np.random.default_rng(0).normal(size=300)
    desk.frame = pl.DataFrame({"time": stamps * 2, "zone": ["a"] * 150 + ["b"] * 150, "demand": values})
    desk.settings = {"data": {"known_ahead": []}, "windows": {"length": "month", "warmup": "60d"}}
    issue = desk.issue(22)
    assert issue.forecast["time"].unique().to_list() == [at(first)] and not issue.reasons
    assert (desk.issue(23) == issue) == (every == 7)


def test_a_study_with_many_origins_a_day_is_refused(desk):
    desk.settings = {"day_ahead": False}
    with pytest.raises(StudyError, match="day_ahead: true"):
        desk.issue(22)


def test_a_reissue_from_a_table_that_cannot_be_read_leaves_the_sound_version_standing(desk):
    desk.issue(21)
    sound = desk.issue(22)
    desk.settings = {"data": {"targets": ["demnad"]}}
    with pytest.raises(DataError, match="demnad"):
        desk.issue(22)
    desk.settings = {}
    assert desk.issue(22) == sound


def test_a_day_issued_far_ahead_does_not_keep_the_next_mornings_out_of_latest(desk, monkeypatch):
    def latest_after(day, now):
        monkeypatch.setattr(timing, "now", lambda: now)
        desk.issue(day)
        return pl.read_parquet(desk.line.published / "latest.parquet")["local_time"][0][8:10]

    runs = [(21, at(20, 23)), (25, at(21, 12)), (22, at(21, 23)), (20, at(22, 12))]
    assert [latest_after(*run) for run in runs[:3]] == ["21", "25", "22"]
    assert latest_after(*runs[3]) == "22"


def test_frozen_weights_outlast_the_memory(desk):
    desk.settings = {
        "combination": {"online": False},
        "daily": {"memory": 28, "catch_up": 0},
        "windows": {"length": "month", "warmup": "14d"},
        "models": ["ridge", {"model": "persistence", "aggregate": True}],
    }
    first, later = (
        desk.issue(day).record["combination"]["demand"]["weights"] for day in (1, date(2023, 4, 5))
    )
    assert first["ridge"] > 0.6 and later == first


def test_bad_solar_and_a_blank_day_leave_a_later_day_of_load_sound(desk):
    sun = (6 - (pl.col("time").dt.hour() - 12).abs()).clip(0) * (20 + pl.col("temperature")).abs() / 9
    desk.frame = grid_frame().with_columns(
        demand=pl.when(~pl.col("time").is_between(at(15), at(16))).then("demand"),
        solar=pl.when(zone="z0").then(sun),
    )
    desk.settings = {
        "data": {"targets": ["demand", "solar"]},
        "kinds": {"demand": "demand", "solar": "solar"},
        "derived": {"net_load": "demand - solar"},
        "models": ["ridge"],
    }
    rows = desk.issue(22).forecast
    sound = rows.filter(degraded=False)
    assert set(sound["target"]) == {"demand"} and len(sound) == 5 * 24
    assert set(rows.filter(target="net_load")["node"]) <= {"z0"}


def test_a_day_past_the_calendar_says_so(desk):
    desk.frame = grid_frame(2, 40, datetime(2061, 1, 2, 23, tzinfo=UTC))
    desk.settings = {"models": ["persistence"]}
    assert "school holidays" in " ".join(desk.issue(date(2061, 2, 9)).describe())


def test_a_tuned_model_is_not_replayed_on_a_day_that_it_was_tuned_on(desk):
    desk.settings = {"models": [{"model": "ridge", "residuals_of": "base"}]}
    desk.settings["models"] += [{"model": "kalman", "name": "base", "tuned_until": "2023-03-19"}]
    with pytest.raises(StudyError, match="has seen 2023-03-19"):
        desk.issue(19)
    assert desk.issue(20).day.day == 20
