import numpy as np

from gtb_platform.models.baselines.kalman import Kalman
from gtb_platform.stages.board import Board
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
