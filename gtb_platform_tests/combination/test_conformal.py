import numpy as np
import pytest

from gtb_platform.combination.conformal import MIN_ORIGINS, quantiles
from gtb_platform.evaluation.metrics import coverage
from gtb_platform_tests.simulated_errors import day_ahead_errors, delayed


@pytest.mark.parametrize(("steps", "delay"), [(24, 0), (24, 2), (1, 0)])
def test_a_year_is_covered_despite_seasons_heavy_tails_and_a_shift(steps, delay):
    day = np.arange(730)[:, None, None]
    size = (1.5 + np.cos(day / 58)) * np.linspace(0.3, 2, steps)[:, None] * np.where(day < 500, 1, 3)
    actual = size * day_ahead_errors(np.random.default_rng(0), 730, steps, 13, 0.6) + 2 * (day > 600)
    bands = quantiles(np.full(actual.shape, 0.1), actual, delayed(730, delay))[:, 365:]
    assert (np.diff(bands, axis=0) >= 0).all()
    for low, level in enumerate([0.9, 0.8]):
        covered = coverage(bands[low], bands[-1 - low], actual[365:], (0, 1))
        assert np.abs(covered - level).mean() < 0.01
        assert np.abs(covered - level).max() < 0.025


def test_gaussian_errors_give_nearly_gaussian_quantiles_by_step():
    size = np.linspace(1, 10, 24)[:, None]
    actual = 5 + size * np.random.default_rng(0).normal(size=(200, 24, 2))
    bands = quantiles(np.full(actual.shape, 5.0), actual, delayed(200))
    typical = ((bands[:, 100:] - 5) / size).mean(axis=(1, 3))
    np.testing.assert_allclose(typical.T, np.tile([-1.645, -1.282, 0, 1.282, 1.645], (24, 1)), atol=0.25)


def test_night_has_no_width_and_the_day_is_still_covered():
    hours = np.abs(np.arange(24) - 12)[:, None]
    sun = np.maximum(6 + 2 * np.sin(np.arange(400) / 58)[:, None, None] - hours, 0) * np.ones(3)
    actual = np.maximum(sun * (1 + 0.3 * day_ahead_errors(np.random.default_rng(0), 400, 24, 3)), 0)
    bands = quantiles(sun, actual, delayed(400), nonnegative=True)[:, 30:]
    day = sun[30:] > 0
    assert bands.min() == 0
    assert not bands[:, ~day].any()
    assert coverage(bands[0][day], bands[-1][day], actual[30:][day]) == pytest.approx(0.9, abs=0.02)


def test_quantiles_need_a_history_and_a_forecast_but_not_a_history_of_that_step():
    actual = np.random.default_rng(0).normal(size=(20, 4, 2))
    forecast = np.ones_like(actual, np.float32)
    forecast[:15, 3] = actual[:5, :, 1] = np.nan
    ready = np.arange(20)[:, None, None] >= MIN_ORIGINS + np.array([0, 5])
    bands = quantiles(forecast, actual, delayed(20))
    assert (np.isfinite(bands) == (ready & np.isfinite(forecast))).all()


def test_a_run_of_misses_does_not_send_a_band_to_a_lone_outlier():
    actual = np.random.default_rng(0).normal(size=(400, 1, 1))
    actual[100] = -300
    actual[300:330, 0, 0] = -np.linspace(2, 6, 30)
    assert quantiles(np.ones_like(actual), actual + 1, delayed(400))[0, 300:].min() > -25


def test_levels_must_increase():
    with pytest.raises(ValueError, match="must increase"):
        quantiles(np.ones((2, 1, 1)), np.ones((2, 1, 1)), delayed(2), (0.9, 0.1))
