import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

from gtb_platform.clock import HOUR
from gtb_platform.models.outside.arima import ArimaX, Processes
from gtb_platform.models.outside.catalogue import ArimaOptions
from gtb_platform.models.protocol import Context, walk
from gtb_platform.view import View
from gtb_platform_tests.datasets import FIRST_DAY, small_dataset


def errors(*poles, length=400):
    noise = np.random.default_rng(0).normal(0, 0.01, (len(poles), length))
    return np.stack([lfilter([1], [1, -pole], row) for pole, row in zip(poles, noise, strict=True)])


@pytest.mark.parametrize("order", [(1, 0, 1), (2, 1, 1), (0, 0, 0)])
@pytest.mark.parametrize("unknown", [0, 3])
def test_the_stacked_filter_is_statsmodels_own(order, unknown):
    series = errors(0.8, -0.5, length=80)
    series[0, 70:73] = np.nan
    processes = Processes.estimate(series, order)
    padded = np.pad(series, ((0, 0), (0, unknown)), constant_values=np.nan)
    expected = [
        SARIMAX(row, order=order).filter(coefficients).forecast(unknown + 1)[-1]
        for row, coefficients in zip(series, processes.coefficients, strict=True)
    ]
    np.testing.assert_allclose(processes.following(padded), expected, rtol=1e-6, atol=1e-12)


def test_each_series_gets_its_own_coefficients_and_an_empty_one_none():
    series = np.concatenate([errors(0.8, -0.5), np.zeros((1, 400)), np.full((1, 400), np.nan)])
    processes = Processes.estimate(series, (1, 0, 0))
    np.testing.assert_allclose(processes.coefficients[:, 0], [0.8, -0.5, 0, 0], atol=0.08)
    np.testing.assert_array_equal(processes.following(series)[2:], 0)


@pytest.mark.parametrize(("notice", "lead"), [(0, 0), (14, 0), (14, 2)])
def test_errors_are_carried_across_the_gap(notice, lead):
    """With a random walk for the errors, the correction is the last published error of the same slot."""
    dataset = small_dataset(nodes=1, notice=notice * HOUR)
    origin, model = FIRST_DAY + 50, ArimaX(ArimaOptions(order=(0, 1, 0)), Context("arimax"))
    model.fit(View(dataset, origin - 10, lead))
    view = View(dataset, origin, lead)
    forecast = walk(model, [View(dataset, origin - 1, lead), view], adapt=True)[-1]
    regression, scale = model._fitted[origin]
    for slot in range(view.clock.width):
        last = origin - (slot + view.gap) // view.clock.width - 1
        actual = dataset.series.values["load"][(last + lead - FIRST_DAY) * view.clock.width + slot]
        error = (actual - model._fitted[last][0][slot]) / model._fitted[last][1][0]
        np.testing.assert_allclose(forecast[slot], regression[slot] + error * scale[0], rtol=1e-4)
