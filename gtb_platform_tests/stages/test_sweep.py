from datetime import UTC, datetime

import polars as pl
import pytest

from gtb_platform.errors import ModelError
from gtb_platform.stages.board import Board
from gtb_platform.stages.export import forecast_frames
from gtb_platform.stages.sweep import all_tasks, sweep
from gtb_platform_tests.grids import experiment_in, grid_frame

WINDOWS = ("2023-03-13", "2023-03-20", "2023-03-27")
FRAME = grid_frame(nodes=2).with_columns(heat=pl.col("demand") / 2 + pl.col("temperature"))
ONE_WINDOW = {"length": "once", "warmup": "0d"}
TWO_TARGETS = {"data": {"targets": ["demand", "heat"]}}


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "1")


def run(folder, frame=FRAME, **settings):
    experiment = experiment_in(folder, frame, **settings)
    return experiment, list(sweep(experiment, all_tasks(experiment)))


def redone(folder, frame=FRAME, **settings):
    """The walks that were made again, and how many fits they took."""
    models = folder / "home" / "store" / "models"
    before = len(list(models.glob("*")))
    _, outcomes = run(folder, frame, **TWO_TARGETS | settings)
    assert not any(outcome.error for outcome in outcomes)
    walks = {(o.task.fit.key, o.task.window.key) for o in outcomes if not o.reused}
    return walks, len(list(models.glob("*"))) - before


def nudged(column, month, day):
    noon = pl.col("time") == datetime(2023, month, day, 12, tzinfo=UTC)
    return FRAME.with_columns(pl.col(column) * pl.when(noon).then(1.01).otherwise(1))


def cells(keys, windows=WINDOWS):
    return {(key, window) for key in keys for window in windows}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GTB_WORKERS", "1")
        walks, fits = redone(folder)
    assert len(walks) == fits == 12
    return folder


def test_a_rerun_does_nothing_whatever_the_order_of_rows(filled):
    assert redone(filled) == (set(), 0)
    assert redone(filled, FRAME.reverse()) == (set(), 0)


def test_data_after_the_last_window_redoes_nothing(filled):
    assert redone(filled, nudged("demand", 4, 6)) == (set(), 0)


def test_a_changed_value_redoes_its_own_target_from_its_own_window_on(filled):
    walks, fits = redone(filled, nudged("heat", 3, 22))
    assert walks == cells(["heat:persistence", "heat:ridge"], WINDOWS[1:])
    assert fits == 2, "the window that holds the value is walked again, but not fitted again"


def test_a_changed_option_redoes_that_model_alone(filled):
    models = [{"model": "persistence", "options": {"seasons": 2}}, "ridge"]
    assert redone(filled, models=models) == (cells(["demand:persistence", "heat:persistence"]), 6)


def test_names_and_the_combination_redo_no_fit(filled):
    models = ["persistence", {"model": "ridge", "name": "linear", "aggregate": False}]
    assert redone(filled, name="other", description="Other.", models=models) == (set(), 0)


def test_a_longer_test_period_adds_only_its_new_window(filled):
    walks, fits = redone(filled, test="2023-03-20..2023-04-05")
    assert {window for _, window in walks} == {"2023-04-03"} and fits == 4


def test_a_worker_that_dies_costs_only_its_own_fits(tmp_path):
    models = ["persistence", "gtb_platform_tests.unruly_models:Dies", "ridge"]
    experiment, outcomes = run(tmp_path, models=models, test="2023-03-20..2023-03-26", windows=ONE_WINDOW)
    assert {o.task.fit.key: bool(o.error) for o in outcomes} == {"persistence": 0, "Dies": 1, "ridge": 0}
    board = Board(experiment)
    assert [fit.key for fit in board.fits] == ["persistence", "ridge"]
    assert "SIGKILL" in board.left_out["Dies from 2023-03-20"]


def test_unusable_data_blocks_training_in_every_run_until_it_is_mended(tmp_path):
    blank = pl.col("time").dt.ordinal_day().is_between(10, 65)
    broken = FRAME.with_columns(demand=pl.when(~blank).then("demand"))
    for _ in range(2):
        experiment, outcomes = run(tmp_path, broken, windows=ONE_WINDOW)
        assert len(outcomes) == 2
        assert all("cannot be trained on" in o.error and "z0" in o.error for o in outcomes)
        with pytest.raises(ModelError, match="missing or faulty"):
            assert Board(experiment).fits
    assert not any(outcome.error for outcome in run(tmp_path, windows=ONE_WINDOW)[1])


def test_bad_solar_stops_net_load_while_load_is_still_issued(tmp_path):
    sun = (6 - (pl.col("time").dt.hour() - 12).abs()).clip(0) * (20 + pl.col("temperature")).abs() / 9
    settings = {
        "data": {"targets": ["demand", "solar"]},
        "kinds": {"demand": "demand", "solar": "solar"},
        "derived": {"net_load": "demand - solar"},
        "models": ["ridge"],
        "windows": ONE_WINDOW,
    }

    def issued(solar):
        board = Board(run(tmp_path, FRAME.with_columns(solar=solar), **settings)[0])
        rows = pl.concat(forecast_frames(board)).filter(model="final")
        return set(rows["target"]), board.left_out

    assert issued(sun) == ({"demand", "solar", "net_load"}, {})
    targets, left_out = issued(pl.when(pl.col("zone") == "z0").then(sun))
    assert targets == {"demand"}
    assert "solar of z1" in left_out["solar:ridge from 2023-03-20"]
