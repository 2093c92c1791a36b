import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox

from gtb_platform.audit import correlation
from gtb_platform.audit.correlation import centred, correlations, neighbourhood

EDGES, WEIGHTS = np.array([[1, 2, 0], [0, 0, 1]]), np.array([1.0, 0.25, 0.5])


def series(seed, steps=200):
    noise = np.random.default_rng(seed).standard_normal((steps, 3))
    return 5000 + lfilter([1], [1, -0.3], noise + noise[:, :1] / 2, axis=0)


def measured(values, lags=6):
    return correlations(values, neighbourhood(centred(values), EDGES, WEIGHTS), lags, lags)


def unexplained(values, by):
    return values - np.polyval(np.polyfit(by - by.mean(), values, 1), by - by.mean())


@pytest.mark.parametrize("missing", [0, 0.2])
def test_curves_follow_the_papers_equations(missing, monkeypatch):
    monkeypatch.setattr(correlation, "_CHUNK_CELLS", 400)
    values = series(0)
    values[np.random.default_rng(1).random(len(values)) < missing, 0] = np.nan
    found, own, near = measured(values), values[:, 0], values[:, 1] + 0.25 * values[:, 2]
    for lag in range(1, 7):
        both = np.isfinite(own[lag:] + own[:-lag])
        now, before, around = own[lag:][both], own[:-lag][both], near[:-lag][both]
        partial = np.corrcoef(unexplained(now, before), unexplained(around, before))[0, 1]
        assert found.temporal[lag, 0] == pytest.approx(np.corrcoef(now, before)[0, 1])
        assert found.spatial[lag, 0] == pytest.approx(np.corrcoef(now, around)[0, 1])
        assert found.partial[lag, 0] == pytest.approx(partial)


def test_ljung_box_equals_statsmodels():
    values = series(2)
    expected = [acorr_ljungbox(column, [6])["lb_pvalue"].item() for column in values.T]
    np.testing.assert_allclose(measured(values).temporal_p, expected)


def test_what_is_undefined_is_nan():
    values = series(3)
    values[:, 1] = 7.0
    found = measured(values)
    assert np.isnan(found.temporal[:, 1]).all() and np.isnan(found.temporal_p[1])
    assert np.isnan(found.spatial[:, 2]).all() and np.isfinite(found.temporal[:, 2]).all()
    assert np.isnan(found.partial[0]).all()
