import numpy as np
import pytest

from gtb_platform.evaluation import metrics


def test_scores_leave_out_absent_points():
    scores = metrics.scores(np.array([12, 16, np.nan, 7]), np.array([10, 20, 5, np.nan]))
    smape = (400 / 22 + 800 / 36) / 2
    expected = {"mae": 3, "rmse": 10**0.5, "bias": -1, "mape": 20, "smape": smape, "nmae": 20, "points": 2}
    assert scores == pytest.approx(expected)


def test_leading_axes_broadcast_and_an_empty_row_is_nan():
    forecast = np.array([[[1, 3]], [[np.nan, np.nan]]], np.float32)
    scores = metrics.scores(forecast, np.array([[2, 2]], np.float32), axis=(-2, -1))
    assert scores.pop("points").tolist() == [2, 0]
    assert scores["nmae"][0] == 50
    assert all(np.isnan(score).tolist() == [False, True] for score in scores.values())


@pytest.mark.parametrize("low", [0, -1])
def test_mape_needs_positive_actuals(low):
    assert np.isnan(metrics.mape(np.ones(2), np.array([2.0, low])))


def test_smape_runs_from_0_to_200():
    assert metrics.smape(np.array([[0.0], [5], [-1]]), np.array([[0.0], [0], [1]])).tolist() == [0, 200, 200]


def test_pinball_and_coverage():
    actual = np.array([0, 10, 2, np.nan])
    bands = np.array([[2.0] * 4, [6.0] * 4])
    assert metrics.pinball(bands, actual, (0.1, 0.9)) == pytest.approx(
        [(1.8 + 0.8) / 3, (0.6 + 3.6 + 0.4) / 3]
    )
    assert metrics.coverage(*bands, actual) == pytest.approx(1 / 3)
