"""The linear models against plain versions of themselves, on whatever features they are given."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge as Reference

from gtb_platform.clock import HOUR
from gtb_platform.errors import ModelError
from gtb_platform.features.recipe import current, designs
from gtb_platform.models.baselines import kalman
from gtb_platform.models.baselines.kalman import Kalman
from gtb_platform.models.baselines.ridge import Ridge
from gtb_platform.models.options import KalmanOptions, RidgeOptions
from gtb_platform.models.protocol import MIN_ORIGINS, Context, walk
from gtb_platform.view import View
from gtb_platform_tests.datasets import FIRST_DAY, small_dataset

ORIGIN = FIRST_DAY + 55


def with_a_gap(load):
    load[200:210, 0] = np.nan


def table(model, view):
    """Inputs [slot, node, origin, column], labels and scales [slot or 1, node, origin] of all finished origins."""
    parts = [
        (model._inputs(d), d.encode(view.outcomes(d.origins)).transpose(1, 2, 0), d.scale.transpose(1, 2, 0))
        for d in designs(view, view.finished)
    ]
    return [np.concatenate(part, axis=2).astype(float) for part in zip(*parts, strict=True)]


def test_kalman_is_the_textbook_filter(monkeypatch):
    monkeypatch.setattr(kalman, "_OUTLIER", 1e12)
    dataset, options = small_dataset(edit=with_a_gap), KalmanOptions(drift=1e-3, level_drift=1e-2)
    model, view = Kalman(options, Context("kalman")), View(dataset, ORIGIN)
    model._reset(view.at(ORIGIN - 20))
    prior = model._covariance[0, 0].copy()
    model.fit(view.at(ORIGIN - 20))
    forecast = walk(model, map(view.at, range(ORIGIN - 20, ORIGIN + 1)), adapt=True)[-1]
    inputs, labels, _ = table(model, view)
    states = np.zeros_like(inputs[:, :, 0])
    for system in np.ndindex(labels.shape[:2]):
        state, covariance = states[system], prior
        for row, label in zip(inputs[system], labels[system], strict=True):
            covariance = covariance + np.diag(model._drift)
            if np.isfinite(label):
                gain = covariance @ row / (row @ covariance @ row + 1)
                state += gain * (label - row @ state)
                covariance = covariance - np.outer(gain, row @ covariance)
    design = current(view)
    expected = design.decode((model._inputs(design)[:, :, 0] * states).sum(axis=-1))[0]
    np.testing.assert_allclose(forecast, expected, rtol=1e-5)


@pytest.mark.parametrize(("notice", "lead"), [(0, 0), (14, 0), (0, 2), (14, 2)])
def test_kalmans_backcast_is_its_own_walk(notice, lead):
    view = View(small_dataset(notice=notice * HOUR, edit=with_a_gap), ORIGIN, lead)
    fast, slow = (Kalman(KalmanOptions(), Context("kalman")) for _ in range(2))
    baseline = fast.backcast(view)
    slow._reset(view)
    walked = walk(slow, map(view.at, range(baseline.first, ORIGIN + 1)), adapt=True)
    np.testing.assert_allclose(baseline.forecasts, walked[:-1], rtol=1e-5)
    np.testing.assert_allclose(fast.predict(view), walked[-1], rtol=1e-5)


@pytest.mark.parametrize("pooled", [False, True])
def test_ridge_is_scikit_learns_after_a_fit_and_updates(pooled):
    origin = ORIGIN - ORIGIN % 7
    view = View(small_dataset(edit=with_a_gap), origin)
    model = Ridge(RidgeOptions(pooled=pooled, forgetting=0.98), Context("ridge"))
    model.fit(view.at(origin - 9))
    forecast = walk(model, map(view.at, range(origin - 9, origin + 1)), adapt=True)[-1]
    inputs, labels, scale = table(model, view)
    weights = 0.98 ** (view.finished[-1] - view.finished) * (
        scale[0] / scale[0].mean(axis=0) if pooled else 1
    )
    weights, design = np.broadcast_to(weights, labels.shape), current(view)
    # A thousandth of the penalty on the intercept is the same as a larger constant column.
    stretch = np.r_[1e3**0.5, np.ones(inputs.shape[-1] - 1)]
    now, expected = model._inputs(design)[:, :, 0] * stretch, np.zeros(labels.shape[:2])
    for slot, node in np.ndindex(expected.shape):
        own = slot, slice(None) if pooled else node
        known = np.isfinite(labels[own])
        reference = Reference(model._penalty, fit_intercept=False)
        reference.fit(inputs[own][known] * stretch, labels[own][known], weights[own][known])
        expected[slot, node] = reference.predict(now[slot, node, None])[0]
    np.testing.assert_allclose(forecast, design.decode(expected)[0], rtol=1e-3)


@pytest.mark.parametrize(("kind", "options"), [(Ridge, RidgeOptions()), (Kalman, KalmanOptions())])
def test_the_least_history_gives_a_forecast_and_less_states_the_need(kind, options):
    dataset, model = small_dataset(), kind(options, Context("linear"))
    least = View(dataset, dataset.first_origin + MIN_ORIGINS)
    model.fit(least)
    assert np.isfinite(model.predict(least)).all()
    with pytest.raises(ModelError, match=f"{MIN_ORIGINS} days .* there are {MIN_ORIGINS - 1}"):
        model.fit(least.at(least.origin - 1))
