import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gtb_platform as gtb
from gtb_platform.errors import DataError, ModelError, StudyError
from gtb_platform_tests.grids import grid_frame, write_study

DATA = {"node": "zone", "targets": ["demand"], "known_ahead": ["temperature"], "timezone": "Europe/Paris"}
STUDY = {"data": DATA, "models": ["persistence", "ridge"]}
BANDS = ["q05", "q10", "q50", "q90", "q95"]
EVE = datetime(2023, 3, 25, 23, tzinfo=UTC)
"""Midnight in Paris before a day of 23 hours."""

OWN_MODEL = """
import numpy as np
from gtb_platform.models.protocol import Model

class Flat(Model):
    def predict(self, view):
        return np.full((view.clock.width, len(view.nodes)), {level})
"""


@pytest.fixture(autouse=True)
def one_local_worker(monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "1")
    monkeypatch.delenv("GTB_CLUSTER", raising=False)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def until(moment):
    """The targets stop, and the temperature runs on."""
    return grid_frame().with_columns(pl.when(pl.col("time") < moment).then("demand"))


def test_a_backtest_scores_the_last_part_of_the_data_alike_from_pandas_and_polars(home):
    frame = grid_frame()
    result = gtb.backtest(frame, STUDY, home=home)
    naive = result.forecasts.filter(model="persistence", node="z1")
    days = naive["time"].dt.convert_time_zone("Europe/Paris").dt.date()
    assert (days.min(), days.max()) == (date(2023, 3, 13), date(2023, 4, 9))
    yesterday = frame.filter(zone="z1").with_columns(pl.col("time") + timedelta(days=1))
    ordinary = naive.filter(pl.col("time") < EVE).join(yesterday, on="time")
    np.testing.assert_allclose(ordinary["forecast"], ordinary["demand"], rtol=1e-6)
    rmse = ((naive["forecast"] - naive["actual"]) ** 2).mean() ** 0.5
    assert result.scores.filter(model="persistence", node="z1")["rmse"].item() == pytest.approx(rmse, 1e-4)
    assert result.leaderboard["model"][-1] == "persistence"

    other = gtb.backtest(frame.to_pandas().set_index("time"), STUDY, home=home)
    pd.testing.assert_frame_equal(other.forecasts, result.forecasts.to_pandas())


def test_the_forecast_is_of_the_next_local_day_and_follows_the_weather_ahead(home):
    rows = gtb.forecast(until(EVE), STUDY, home=home)
    total = rows.filter(node="total")
    assert total["time"].to_list() == [EVE + timedelta(hours=hour) for hour in range(23)]
    assert set(rows["origin"]) == {EVE} and set(rows["weather_mode"]) == {"observed"}
    assert (np.diff(rows.select(BANDS).to_numpy()) >= 0).all() and (rows["q95"] > rows["q05"]).all()
    parts = rows.filter(pl.col("node") != "total").group_by("time").agg(pl.sum("forecast")).sort("time")
    np.testing.assert_allclose(parts["forecast"], total["forecast"], rtol=1e-5)
    truth = grid_frame().group_by("time").agg(pl.sum("demand")).join(total, on="time")
    np.testing.assert_allclose(truth["forecast"], truth["demand"], rtol=0.05)

    cold = until(EVE).select("time", "zone", pl.col("temperature") - 8 * (pl.col("time") >= EVE))
    colder = gtb.forecast(until(EVE).drop_nulls().drop("temperature"), STUDY, weather=cold, home=home)
    assert colder.filter(node="total")["forecast"].mean() > 1.05 * total["forecast"].mean()


def test_data_that_ends_in_the_morning_gives_tomorrow_from_then_and_says_it_has_no_weather(home):
    morning = EVE - timedelta(hours=14)
    rows = gtb.forecast(until(morning).drop_nulls(), STUDY, home=home)
    assert (rows["time"].min(), set(rows["origin"])) == (EVE, {morning})
    assert set(rows["weather_mode"]) == {"none"} and not rows["stale"].any()


def test_a_study_file_serves_and_a_failed_model_is_named(tmp_path):
    path = write_study(tmp_path, models=["persistence", "published"])
    with pytest.warns(UserWarning, match="Left out published"):
        result = gtb.backtest(grid_frame(nodes=2), path)
    assert set(result.scores["node"]) == {"z0", "z1", "total"}
    assert any("Left out: published" in note for note in result.notes)
    assert {file.name for file in tmp_path.iterdir()} == {"grid.parquet", "study.yaml"}


@pytest.mark.parametrize(
    ("frame", "study", "error", "message"),
    [
        ([1, 2], STUDY, DataError, "not list"),
        (grid_frame(days=2), STUDY, DataError, "too short"),
        (grid_frame(days=8), {"data": DATA, "models": ["ridge"]}, ModelError, "No model has forecasts"),
        (grid_frame(days=30), {"node": "zone"}, StudyError, "unknown setting 'node'"),
        (grid_frame(days=30), {"data": DATA, "models": ["__main__:Mine"]}, StudyError, "module"),
    ],
)
def test_mistakes_are_named(frame, study, error, message):
    with pytest.raises(error, match=message):
        gtb.backtest(frame, study)


def test_an_edit_to_an_own_model_takes_effect_at_the_next_call(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for level in (1.0, 2.0):
        (tmp_path / "edited.py").write_text(OWN_MODEL.format(level=level))
        rows = gtb.forecast(grid_frame(2, 12), {"data": DATA, "models": ["edited:Flat"]}, home=tmp_path)
        np.testing.assert_allclose(rows.filter(node="z0")["forecast"], level)


def test_a_script_with_no_guard_runs_its_own_model_once_and_without_dagster(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_MODEL.format(level=7.0))
    grid_frame(nodes=2, days=30).write_parquet(tmp_path / "grid.parquet")
    (tmp_path / "script.py").write_text(
        "import sys, gtb_platform as gtb\n"
        "print('numpy' in sys.modules)\n"
        "import polars as pl\n"
        f"rows = gtb.forecast(pl.read_parquet('grid.parquet'), {STUDY | {'models': ['mine:Flat']}})\n"
        "print(set(rows.filter(node='z0')['forecast'].round(3)), 'dagster' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["False", "{7.0}", "False"], done.stderr


def test_nothing_after_an_origin_moves_its_forecast_not_even_that_days_row_of_daily_weather():
    zone, day = "America/New_York", date(2023, 2, 10)
    frame = grid_frame(nodes=2, days=45).with_columns(
        date=pl.col("time").dt.convert_time_zone(zone).dt.date()
    )
    daily = frame.group_by("date").agg(pl.mean("temperature")).sort("date")
    study = {
        "data": {"node": "zone", "targets": ["demand"], "past_only": ["temperature"], "timezone": zone},
        "models": ["persistence", "ridge"],
        "test": "2023-02-09..2023-02-11",
    }

    def forecasts(factor):
        later = pl.when(pl.col("date") >= day).then(factor).otherwise(1)
        series = frame.select("time", "zone", pl.col("demand") * later)
        rows = gtb.backtest(
            series, study, weather=daily.with_columns(pl.col("temperature") * later)
        ).forecasts
        made = pl.col("origin").dt.convert_time_zone(zone).dt.date()
        return rows.drop("actual").filter(made <= day), rows.drop("actual").filter(made > day)

    (before, after), (same, other) = forecasts(1), forecasts(2)
    assert "final" in before["model"] and before.equals(same) and not after.equals(other)


def test_a_frames_own_time_zone_is_the_calendars_unless_the_study_names_one():
    wide = until(EVE).drop_nulls().pivot("zone", index="time", values="demand").tail(500)
    wide = wide.with_columns(pl.col("time").dt.convert_time_zone("Europe/Paris"))
    assert gtb.forecast(wide, {"models": ["persistence"]})["time"].min() == EVE
    rows = gtb.forecast(wide, {"models": ["persistence"], "data": {"timezone": "UTC"}})
    assert rows["time"].min() == EVE + timedelta(hours=1)
