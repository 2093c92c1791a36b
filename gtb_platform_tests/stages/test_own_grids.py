"""Tables as users have them, with nothing set but the columns: each must end in sound, scored forecasts."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import gtb_platform as gtb
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.starter import usual_test
from gtb_platform.study.loading import load_study
from gtb_platform_tests.grids import grid_frame

GRID = grid_frame(days=63)
"""From 2 January to 5 March 2023."""
TIME, DEMAND = pl.col("time"), pl.col("demand")
MID_TEST = datetime(2023, 2, 24, tzinfo=UTC)


def z1(values):
    return GRID.with_columns(demand=pl.when(zone="z1").then(values).otherwise(DEMAND))


def coarse(days, every):
    frame = grid_frame(3, days, datetime(2021, 1, 4, tzinfo=UTC), minutes=360)
    return frame.group_by(TIME.dt.date().dt.truncate(every), "zone").mean().sort("time")


HOUR = timedelta(hours=1)
CASES = {
    # The table, its step, and the steps in a forecast.
    "5 minutes": (grid_frame(2, 21, minutes=5), timedelta(minutes=5), 12),
    "15 minutes": (grid_frame(2, 35, minutes=15), timedelta(minutes=15), 96),
    "daily": (coarse(182, "1d"), timedelta(days=1), 1),
    "weekly": (coarse(364, "1w"), timedelta(weeks=1), 1),
    "three weeks": (grid_frame(days=21), HOUR, 24),
    "a node starts in the test": (z1(pl.when(TIME >= MID_TEST).then(DEMAND)), HOUR, 24),
    "a node stopped long ago": (z1(pl.when(TIME.dt.month() == 1).then(DEMAND)), HOUR, 24),
    "an all-zero meter": (z1(0.0), HOUR, 24),
    "negative values": (z1(DEMAND - 230), HOUR, 24),
    "one node": (GRID.filter(zone="z0"), HOUR, 24),
    "no weather": (GRID.drop("temperature"), HOUR, 24),
}


@pytest.fixture(autouse=True)
def one_local_worker(monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "1")
    monkeypatch.delenv("GTB_CLUSTER", raising=False)


def study_of(frame, **settings):
    data = {"node": "zone", "targets": ["demand"], "timezone": "Europe/Paris", "country": "FR"}
    data["known_ahead"] = [name for name in frame.columns if name == "temperature"]
    return {"data": data, "models": ["persistence", "ridge"], **settings}


def totals(result):
    return result.forecasts.filter(model="final", node="total")


@pytest.mark.parametrize("case", CASES)
def test_every_step_of_the_test_period_is_forecast_better_than_by_persistence(case):
    frame, step, _ = CASES[case]
    result = gtb.backtest(frame, study_of(frame))
    rmse, rows = dict(result.leaderboard.select("model", "rmse").rows()), totals(result)
    assert rmse["final"] < rmse["persistence"]
    assert set(rows["time"].diff().drop_nulls()) == {step} and rows["actual"].null_count() == 0
    assert rows["time"].max().date() == frame["time"].cast(pl.Date).max()


@pytest.mark.parametrize("case", list(CASES)[:5])
def test_the_forecast_starts_where_the_data_ends_and_has_quantiles(case):
    frame, step, count = CASES[case]
    rows = gtb.forecast(frame, study_of(frame)).filter(node="total")
    end = frame["time"].cast(rows["time"].dtype).max()
    assert rows["time"].to_list() == [end + step * (index + 1) for index in range(count)]
    assert (rows["q05"] < rows["q95"]).fill_null(False).all()


def test_a_test_period_past_the_data_never_forecasts_a_total_of_zero():
    rows = totals(gtb.backtest(GRID, study_of(GRID, test="2023-02-27..2023-04-02")))
    assert rows["actual"].count() == 7 * 24 and rows["forecast"].min() > 500
    assert rows.filter(TIME.gt(datetime(2023, 3, 7, tzinfo=UTC)))["stale"].all()


def test_a_window_that_the_calendar_starts_before_the_data_is_still_forecast():
    result = gtb.backtest(GRID, study_of(GRID, test="2023-01-28..2023-02-28"))
    assert len(totals(result)) == 32 * 24 and not result.notes


def test_the_total_of_meters_that_are_never_all_in_is_scored_over_those_that_are():
    frame = grid_frame(40, 42).filter(
        (pl.int_range(pl.len()) // (42 * 24) + TIME.dt.epoch("s") // 3600) % 40 != 0
    )
    result = gtb.backtest(frame, study_of(frame))
    nodes = result.forecasts.filter(pl.col("node") != "total", model="ridge").drop_nulls("actual")
    errors = nodes.group_by("time").agg(error=(pl.col("forecast") - pl.col("actual")).sum())["error"]
    scored = result.leaderboard.filter(model="ridge").row(0, named=True)
    assert (scored["points"], scored["rmse"]) == (14 * 24, pytest.approx((errors**2).mean() ** 0.5, 1e-3))
    assert totals(result)["q05"].null_count() == 0
    assert 70 < result.intervals.filter(node="total")["coverage_90"].item() < 100


@pytest.mark.parametrize(("name", "nodes"), [("gefcom2012", 20), ("swiss_households", 537)])
def test_the_examples_read_the_published_files(shared, tmp_path, name, nodes):
    study = load_study(Path(__file__).parents[2] / "examples" / f"{name}.yaml")
    series = Experiment.open(study, tmp_path, [shared / "panels"]).ingested("series").panel
    assert len(series.nodes) == nodes and usual_test(series, study.data.timezone)[1] == study.test[1]
