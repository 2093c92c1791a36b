from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import DataError, StudyError
from gtb_platform.stages import feeds
from gtb_platform.stages.fitting import forecast
from gtb_platform.stages.sweep import all_tasks
from gtb_platform_tests.grids import experiment_in, grid_frame
from gtb_platform_tests.made_up_france import sky
from gtb_platform_tests.services import FakeServices

GRID = grid_frame(nodes=2)
ORIGIN = datetime(2023, 3, 23, 9, tzinfo=UTC)
STUDY = {"origin": "10:00", "test": "2023-03-20..2023-03-26", "windows": {"length": "week", "warmup": 0}}


def issues(bias=2.0):
    """Two days ahead, at 06:00 and at 09:00 UTC (the origin itself, in winter) of each day from March."""
    days = pl.datetime_range(
        datetime(2023, 3, 1, 6, tzinfo=UTC), datetime(2023, 4, 5, tzinfo=UTC), "1d", eager=True
    )
    issued = pl.concat([days, days + timedelta(hours=3)]).to_frame("issued")
    rows = issued.join(GRID.drop("demand"), how="cross")
    rows = rows.filter((pl.col("time") - pl.col("issued")).is_between(timedelta(0), timedelta(hours=48)))
    return rows.with_columns(pl.col("temperature") + bias)


def with_table(folder, table, grid=GRID, **settings):
    folder.mkdir(exist_ok=True)
    table.write_csv(folder / "forecasts.csv")
    return experiment_in(folder, grid, feeds={"forecast_table": "forecasts.csv"}, **STUDY | settings)


def given(experiment, day="2023-03-24"):
    origin = np.array([np.datetime64(day).astype(int)])
    cuts = experiment.data.view("demand", "nodes", origin[0]).cuts(origin)
    return cuts.stations("temperature", cuts.block)[0]


def truth():
    day = GRID.filter(
        pl.col("time").dt.convert_time_zone("Europe/Paris").dt.date() == datetime(2023, 3, 24).date()
    )
    return day["temperature"].to_numpy().reshape(2, 24).T


def test_a_backtest_uses_only_runs_issued_before_each_origin(tmp_path):
    def run(name, table, grid):
        experiment = with_table(tmp_path / name, table, grid, models=["ridge"])
        (task,) = all_tasks(experiment)
        return np.load(forecast(experiment, task) / "forecasts.npy")[..., :2]

    def warmer(frame, where):
        return frame.with_columns(pl.col("temperature") + 9 * where)

    base = run("base", issues(), GRID)
    future = run(
        "future",
        warmer(issues(), pl.col("issued").is_between(ORIGIN, ORIGIN + timedelta(days=2))),
        warmer(GRID, pl.col("time") >= ORIGIN),
    )
    morning = run("morning", warmer(issues(), pl.col("issued") == ORIGIN - timedelta(hours=3)), GRID)
    np.testing.assert_array_equal(future[:5], base[:5])
    np.testing.assert_array_equal(morning[:4], base[:4])
    assert np.abs(morning[4] / base[4] - 1).mean() > 0.03


def test_a_table_is_corrected_labelled_and_the_same_as_of_its_origin(tmp_path):
    experiment = with_table(tmp_path, issues(), data={"path": "."})
    np.testing.assert_allclose(given(experiment), truth(), atol=1e-3)
    days = np.array(["2023-03-01", "2023-03-02", "2023-04-08"], "datetime64[D]").astype(int)
    assert experiment.data.weather_modes(days).tolist() == ["observed", "forecast", "none"]
    known = experiment.as_of(ORIGIN)
    assert known.data.stations.times[-1] < np.datetime64("2023-03-23T09:00")
    np.testing.assert_array_equal(given(known), given(experiment))
    assert feeds.refresh(experiment, ORIGIN)[-1] == feeds.FeedState("weather_forecast", ORIGIN)


LOCAL = pl.col("issued", "time").dt.convert_time_zone("Europe/Paris").dt.strftime("%d/%m/%Y %H:%M")
LAYOUTS = {
    "local stamps": lambda rows: rows.with_columns(LOCAL).rename({"issued": "Issue Time", "zone": "ZONE"}),
    "a column per node": lambda rows: rows.pivot("zone", values="temperature"),
    "shuffled, with names in capitals": lambda rows: rows.with_columns(
        pl.col("zone").str.to_uppercase()
    ).sample(fraction=1, shuffle=True, seed=0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike(tmp_path, layout):
    np.testing.assert_allclose(given(with_table(tmp_path, LAYOUTS[layout](issues()))), truth(), atol=1e-3)


def test_one_forecast_for_all_nodes_is_corrected_towards_each(tmp_path):
    first = GRID.filter(zone="z0")
    grid = pl.concat([first, first.with_columns(pl.col("temperature") - 3, zone=pl.lit("z1"))])
    found = given(with_table(tmp_path, issues().filter(zone="z0").drop("zone"), grid))
    np.testing.assert_allclose(found, truth()[:, :1] - [0, 3], atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("issued"), "Set feeds.forecast_table.issued"),
        (lambda rows: rows.filter(zone="z0"), "have none for z1"),
        (lambda rows: rows.drop("zone"), "two values of temperature"),
        (lambda rows: rows.with_columns(pl.col("temperature") * 1.8 + 32), "units differ"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, change, message):
    with pytest.raises(DataError, match=message):
        given(with_table(tmp_path, change(issues())))


def test_open_meteo_forecasts_a_users_place_in_the_users_unit(tmp_path):
    now, place = datetime(2025, 6, 10, 7, 50, tzinfo=UTC), np.array([[45.0, 3.0]])
    grid = grid_frame(nodes=1, days=20, start=datetime(2025, 5, 21, tzinfo=UTC))
    fahrenheit = 32 + 1.8 * sky(grid["time"].to_numpy(), place)["temperature_2m"][:, 0]
    grid = grid.with_columns(temperature=fahrenheit)
    with FakeServices(now, forecast_bias=3) as fake:

        def opened(**settings):
            return experiment_in(tmp_path, grid, feeds=fake.feeds | settings, origin="10:00").as_of(now)

        assert "feeds.place" in feeds.refresh(opened(), now)[-1].error
        known = opened(place=[45, 3], units={"temperature": "F"})
        assert feeds.refresh(known, now)[-1] == feeds.FeedState("weather_forecast", now)
        with pytest.raises(DataError, match=r"Set feeds\.units"):
            given(opened(place=[45, 3]))
        with pytest.raises(StudyError, match="choose from"):
            given(opened(place=[45, 3], units={"temperature": "K"}))
    assert fahrenheit.max() > 60 and np.isfinite(known.data.stations.values["temperature"]).all()
    hours = np.datetime64("2025-06-10T22") + np.arange(24) * np.timedelta64(1, "h")
    assert np.abs(given(known, "2025-06-11") - 32 - 1.8 * sky(hours, place)["temperature_2m"]).max() < 1.5


def test_a_run_is_not_corrected_with_the_mean_of_the_day_on_which_it_was_issued(tmp_path):
    days = pl.date_range(datetime(2023, 1, 1), datetime(2023, 4, 9), eager=True).alias("time")
    table = days.to_frame().select(
        issued=pl.col("time").cast(pl.Datetime("us", "UTC")) - timedelta(hours=18),
        time="time",
        temperature=9.0,
    )

    def tomorrow(name, warmer_from):
        (folder := tmp_path / name).mkdir()
        observed = 10.0 + 5 * (days >= datetime(2023, 3, warmer_from).date()).cast(pl.Float64)
        days.to_frame().with_columns(temperature=observed).write_parquet(folder / "observed.parquet")
        data = {"weather": {"path": "observed.parquet"}}
        return with_table(folder, table, GRID.drop("temperature"), data=data).data.runs.values["temperature"][
            82
        ]

    # Run 82 is for 24 March, and was issued on the morning of the 23rd.
    np.testing.assert_array_equal(tomorrow("that day", 23), tomorrow("later", 30))
    assert np.nanmax(tomorrow("the day before", 22)) > np.nanmax(tomorrow("later again", 30))
