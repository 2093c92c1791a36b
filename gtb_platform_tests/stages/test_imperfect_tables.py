"""Faults that a unit test of one part cannot see, followed from a user's table to the rows and the notes."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from gtb_platform.stages import scoring
from gtb_platform.stages.board import Board
from gtb_platform.stages.export import QUANTILES, forecast_frames
from gtb_platform.stages.sweep import all_tasks, sweep
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame

FRAME = grid_frame(3, 56, datetime(2023, 2, 5, 23, tzinfo=UTC))
WEEK = {"test": "2023-03-27..2023-04-02", "windows": {"length": "week", "warmup": "0d"}}
LOCAL = pl.col("time").dt.convert_time_zone("Europe/Paris").dt.replace_time_zone(None)


def backtest(folder, frame=FRAME, **settings):
    board = Board(fit_all(experiment_in(folder, frame, **WEEK | settings)))
    return board, pl.concat(forecast_frames(board))


def failed_checks(experiment):
    checks = experiment.ingested("series").summary["checks"]
    return {name: str(check) for name, check in checks.items() if not check["passed"]}


def test_with_a_days_rows_removed_and_a_clock_change_last_week_is_the_same_weekday_and_hour(tmp_path):
    frame = FRAME.filter(LOCAL.dt.date() != date(2023, 3, 24))
    rows = backtest(tmp_path, frame, models=["persistence_week"])[1].filter(model="persistence_week")
    both = rows.with_columns(local=LOCAL.dt.offset_by("-7d")).join(
        frame.with_columns(local=LOCAL), left_on=["node", "local"], right_on=["zone", "local"]
    )
    assert len(both) == 3 * (6 * 24 - 1)
    np.testing.assert_allclose(both["forecast"], both["demand"], rtol=1e-6)


def test_a_day_of_nulls_fails_its_check_by_node_and_time(tmp_path):
    frame = FRAME.with_columns(demand=pl.when(LOCAL.dt.date() != date(2023, 3, 7)).then("demand"))
    failed = failed_checks(experiment_in(tmp_path, frame, **WEEK))
    assert "demand of z0 is missing from 2023-03-06T23:00:00Z" in failed["completeness"]


def test_a_header_only_file_and_a_node_of_nulls_fail_the_schema_check(tmp_path):
    FRAME.clear().write_csv(tmp_path / "april.csv")
    frame = FRAME.with_columns(demand=pl.when(pl.col("zone") != "z1").then("demand"))
    experiment = experiment_in(tmp_path, frame, data={"path": ["grid.parquet", "april.csv"]}, **WEEK)
    schema = experiment.ingested("series").summary["checks"]["schema"]
    assert not schema["passed"]
    assert [finding["message"].split()[0] for finding in schema["findings"]] == ["april.csv", "z1"]


def test_a_graph_that_cannot_be_built_costs_its_models_and_is_not_the_identity(tmp_path, monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "1")
    experiment = experiment_in(tmp_path, FRAME, graph="spatial", models=["persistence", "GraphConv"], **WEEK)
    errors = {outcome.task.fit.key: outcome.error for outcome in sweep(experiment, all_tasks(experiment))}
    assert errors["persistence"] is None and "coordinates" in errors["GraphConv"]


@pytest.mark.parametrize("method", ["ols", "mint_sample"])
def test_reconciled_solar_and_its_bands_stay_non_negative_and_net_load_does_not(tmp_path, method):
    clouds = pl.Series(np.random.default_rng(0).uniform(0, 1, len(FRAME)) ** 3)
    sun = (6 - (pl.col("time").dt.hour() - 12).abs()).clip(0) * clouds * 40
    _, rows = backtest(
        tmp_path,
        FRAME.with_columns(solar=sun * pl.when(zone="z0").then(0.01).otherwise(3)),
        data={"targets": ["demand", "solar"]},
        kinds={"solar": "solar"},
        derived={"net_load": "demand - solar"},
        models=["profile", "gam_national"],
        windows={"length": "week", "warmup": "21d"},
        combination={"reconciliation": method},
    )
    solar, net = (rows.filter(model="final", target=name) for name in ("solar", "net_load"))
    assert solar.select("forecast", *QUANTILES).to_numpy().min() == 0
    assert net["q05"].min() < 0
    nodes = solar.pivot("node", index="time", values="forecast")
    np.testing.assert_allclose(nodes["total"], nodes["z0"] + nodes["z1"] + nodes["z2"], atol=1e-2)


def test_a_test_period_past_the_calendar_is_said_to_be(tmp_path):
    frame = grid_frame(2, 21, datetime(2061, 1, 2, 23, tzinfo=UTC))
    board, _ = backtest(tmp_path, frame, test="2061-01-17..2061-01-23", models=["persistence"])
    assert any("school holidays" in note for note in scoring.notes(board))
