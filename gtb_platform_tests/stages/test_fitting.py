import numpy as np
import polars as pl
import pytest

from gtb_platform.models.baselines.kalman import Kalman
from gtb_platform.stages import scoring
from gtb_platform.stages.board import Board
from gtb_platform.stages.fitting import model_key
from gtb_platform.stages.sweep import all_tasks
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame


def hybrid(name, base, **options):
    return {"model": "ridge", "name": name, "residuals_of": base, "options": options}


def test_hybrids_on_one_base_fit_it_once_and_forecast_as_they_do_alone(tmp_path, monkeypatch):
    passes, backcast = [], Kalman.backcast
    monkeypatch.setattr(
        Kalman, "backcast", lambda model, view: passes.append(view.lead) or backcast(model, view)
    )

    def forecasts(folder, *hybrids):
        bases = ["kalman", {"model": "kalman", "name": "stiff", "options": {"penalty": 50}}]
        settings = {"models": [*bases, *hybrids], "windows": {"length": "once", "warmup": "0d"}, "horizon": 2}
        return Board(fit_all(experiment_in(tmp_path / folder, grid_frame(2), **settings))).models("demand")

    later = hybrid("second", "kalman", forgetting=0.9), hybrid("other", "stiff")
    together = forecasts("together", hybrid("first", "kalman"), *later)
    assert passes == [0, 1, 0, 1], "a pass for each base and day of the horizon"
    for entry in later:
        np.testing.assert_array_equal(together[entry["name"]], forecasts(entry["name"], entry)[entry["name"]])


def test_a_supplied_total_can_be_corrected_at_the_level_of_the_total(tmp_path):
    total = grid_frame(2).group_by("time").agg(forecast=1.1 * pl.sum("demand"))
    total.write_parquet(tmp_path / "vendor.parquet")
    vendor = {"model": "file", "name": "vendor", "level": "total", "options": {"path": "vendor.parquet"}}
    models = ["persistence", vendor, hybrid("corrected", "vendor") | {"level": "total"}]
    board = Board(fit_all(experiment_in(tmp_path, grid_frame(2), models=models)))
    errors = dict(scoring.table(board, "leaderboard").select("model", "mape").rows())
    assert errors["vendor"] == pytest.approx(10, abs=0.01) and errors["corrected"] < 2


def test_new_weights_in_a_checkpoint_s_folder_are_a_new_fit(tmp_path):
    (folder := tmp_path / "checkpoint").mkdir()
    experiment = experiment_in(
        tmp_path, models=[{"model": "chronos_bolt", "options": {"checkpoint": str(folder)}}]
    )
    keys = []
    for weights in ("first", "retrained"):
        (folder / "model.safetensors").write_text(weights)
        keys.append(model_key(experiment, all_tasks(experiment)[-1]))
    assert keys[0] != keys[1]
