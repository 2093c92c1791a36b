import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from statsmodels.tsa.statespace.sarimax import SARIMAX

from gtb_platform.clock import DAY, EPOCH, HOUR, Clock
from gtb_platform.errors import ModelError
from gtb_platform.graphs import Graph
from gtb_platform.models.hybrid import Hybrid
from gtb_platform.models.protocol import Context, walk
from gtb_platform.models.registry import lookup
from gtb_platform.models.windowed.arma import Process, Search
from gtb_platform.panel import Panel
from gtb_platform.view import Dataset, View

RING = Graph.from_edges(4, np.array([3, 0, 1, 2]), np.arange(4), np.ones(4))


def noise(steps, nodes=4, seed=0):
    return np.random.default_rng(seed).standard_normal((steps, nodes))


def view(values, origin, width=1):
    panel = Panel(EPOCH, DAY, tuple(map(str, range(values.shape[1]))), {"y": values.astype(np.float32)})
    return View(Dataset(panel, "y", "meter", Clock(DAY, "UTC", False, width, 1)), origin)


def build(name, **options):
    spec = lookup(name)
    return spec.load()(spec.options(**{**spec.defaults, **options}), Context(name, 0, RING))


def held_out_error(model, values, split):
    model.fit(view(values, split))
    last = view(values, len(values))
    return np.mean((walk(model, map(last.at, range(split, len(values))), False)[:, 0] - values[split:]) ** 2)


@pytest.mark.parametrize("steps", [14, 60])
def test_ridge_var_equals_scikit_learn_for_each_step(steps):
    values, model = noise(steps), build("ridge_var", lags=3)
    model.fit(view(values, steps, 2))
    rows = np.array([[*values[t - 3 : t].ravel(), 1] for t in range(3, steps + 1)])
    labels = np.array([values[t : t + 2].ravel() for t in range(3, steps - 1)])
    expected = Ridge(10, fit_intercept=False).fit(rows[:-2], labels).predict(rows[-1:]).reshape(2, 4)
    np.testing.assert_allclose(model.predict(view(values, steps, 2)), expected, atol=1e-5)


@pytest.mark.parametrize(("steps", "lags"), [(40, 12), (300, 3)])
def test_ridge_var_learns_from_known_outcomes_alone(steps, lags):
    values, model = 30 * lfilter([1], [1, -0.9], noise(steps), axis=0), build("ridge_var", lags=lags)
    values[steps // 2 : 2 * steps // 3, :2], values[-5, 2] = np.nan, np.nan
    last = view(values, steps)
    model.fit(last)
    rows, labels = model._inputs(last, np.arange(lags, steps + 1)), values[lags:]
    for node, known in enumerate(np.isfinite(labels).T):
        oracle = Ridge(10, fit_intercept=False).fit(rows[:-1][known], labels[known, node])
        assert model.predict(last)[0, node] == pytest.approx(oracle.predict(rows[-1:])[0], abs=0.01)


@pytest.mark.parametrize("order", [(1, 0, 0), None])
def test_sarima_does_not_learn_from_what_it_fills_in(order):
    scattered, long = lfilter([1], [1, 0.5], noise(1000, 2), axis=0).T
    scattered[noise(1000, 1, 1)[:, 0] > 0.7] = np.nan
    long[199], long[200:700], long[700] = 3, np.nan, -3
    for series in (scattered, long):
        process = Search(1, order, (0, 0, 0), None if order else 2).fit(series)
        assert process.weights(50, 1)[0, -1] == pytest.approx(-0.5, abs=0.1)


@pytest.mark.parametrize(
    ("name", "options"), [("arima_time", {"order": (1, 0, 0)}), ("pooled_ar", {"own_seasons": True})]
)
def test_a_node_that_starts_late_gets_its_week_but_no_year(name, options):
    days = np.arange(1000)[:, None]
    values = 50 + 10 * (days % 7 == 2) + np.sin(2 * np.pi * days / 365.25) + noise(1000)
    values[:800, 0] = np.nan
    model = build(name, harmonics=6, **options)
    model.fit(view(values, 900))
    errors = model.forecasts(view(values, 1000), np.arange(900, 1000))[:, 0] - values[900:]
    assert np.sqrt((errors**2).mean(axis=0)).max() < 2


def in_paris(values, origin):
    """Hours from 1 March 2023, for the next hour."""
    start = np.datetime64("2023-03-01", "s")
    panel = Panel(start, HOUR, ("0",), {"y": values.astype(np.float32)})
    dataset = Dataset(panel, "y", "meter", Clock(HOUR, "Europe/Paris", False, 1, 1))
    return View(dataset, (start - EPOCH) // HOUR + origin)


def test_the_historical_average_follows_the_wall_clock():
    hours = np.arange(50 * 24)[:, None]
    on_the_wall = (hours + 1 + (hours > 25 * 24)) % 24
    model, last = build("historical_average"), in_paris(on_the_wall, len(hours) - 1)
    model.fit(last)
    assert model.predict(last)[0, 0] == on_the_wall[-1, 0]


def test_a_seasonal_order_without_a_season_is_refused():
    with pytest.raises(ModelError, match="Set `season`"):
        build("sarima", order=(1, 0, 0), seasonal_order=(1, 0, 0)).fit(in_paris(noise(100, 1), 100))


@pytest.mark.parametrize("name", ["ar", "ridge_var", "pooled_ar", "historical_average", "sarima"])
def test_gaps_do_not_pull_forecasts_and_a_node_never_seen_gets_none(name):
    values = 50 + noise(300)
    values[100:160, 0], values[-3:, 1], values[:, 3] = np.nan, np.nan, np.nan
    model = build(name, **({"order": (1, 0, 0)} if name == "sarima" else {}))
    model.fit(view(values, 300))
    np.testing.assert_allclose(model.predict(view(values, 300))[0], [50, 50, 50, np.nan], atol=1.5)


def test_too_long_a_window_says_what_is_needed():
    with pytest.raises(ModelError, match=r"7 whole windows.*Lower `lags`"):
        build("ar", lags=30).fit(view(noise(33), 33))


def test_sarima_weights_equal_a_kalman_filter():
    series = noise(90, 1)[:, 0].cumsum()
    oracle = SARIMAX(series, order=(1, 1, 1), seasonal_order=(1, 1, 1, 4), use_exact_diffuse=True)
    result = oracle.filter([0.5, -0.8, 0.3, -0.6, 1.0])
    difference = np.convolve([1, -1], [1, 0, 0, 0, -1.0])
    process = Process(result.polynomial_reduced_ar, difference, result.polynomial_reduced_ma)
    np.testing.assert_allclose(process.weights(90, 9) @ series, result.forecast(9), atol=1e-5)


def test_a_fixed_order_recovers_its_coefficients():
    ar, ma = np.convolve([1, -0.5, 0.3], [1, 0, 0, 0, -0.4]), [1, 0.4]
    series = lfilter(ma, ar, noise(5000, 1)[:, 0]).cumsum()
    process = Search(4, (2, 1, 1), (1, 0, 0), None).fit(series)
    np.testing.assert_allclose(np.r_[process.ar, process.ma], np.r_[ar, ma], atol=0.06)


def test_a_restricted_search_stays_in_its_window():
    series = lfilter([1], [1, 0, 0, 0, -0.6], noise(150, 1)[:, 0])
    short, long = (Search(4, None, (0, 0, 0), limit).fit(series) for limit in (2, 4))
    assert len(short.ar) + len(short.difference) - 2 <= 2
    assert len(long.ar) + len(long.difference) - 2 == 4


def test_sarima_is_the_same_in_parallel_and_in_one_pass():
    values, alone, shared = (
        noise(120).cumsum(axis=0),
        *(build("sarima", order=(1, 1, 1), jobs=n) for n in (1, 2)),
    )
    last = view(values, 120, 3)
    baseline = alone.backcast(last)
    shared.fit(last)
    one_by_one = walk(shared, map(last.at, range(100, 120)), False)
    np.testing.assert_allclose(baseline.forecasts[100 - baseline.first :], one_by_one, atol=1e-4)


def test_time_terms_learn_a_cycle_that_the_window_cannot_see():
    values = noise(300) + 3 * (np.arange(300) % 7 == 2)[:, None]
    assert held_out_error(build("arima_time", order=(0, 0, 0)), values, 250) < 1.3
    assert held_out_error(build("stid", lags=1, epochs=8, rate=0.01), values, 250) < 1.3
    assert held_out_error(build("ar", lags=1), values, 250) > 1.7


@pytest.mark.parametrize(
    ("name", "sees_neighbours"), [("window_cell", True), ("tde_gnn", True), ("window_lstm", False)]
)
def test_graph_hybrids_find_what_sarima_leaves_to_the_neighbours(name, sees_neighbours):
    values = noise(400)
    for time in range(1, 400):
        values[time] += 0.8 * np.roll(values[time - 1], 1)
    hybrid = Hybrid(build("sarima", order=(1, 0, 0)), build(name, lags=2, epochs=10))
    assert (held_out_error(hybrid, values, 340) < 1.5) == sees_neighbours


def test_attention_in_tde_gnn_takes_part_and_keeps_samples_apart():
    values, forecasts = lfilter([1], [1, -0.8], noise(200), axis=0), []
    for attention in (False, True):
        model = build("tde_gnn", lags=3, epochs=5, attention=attention)
        assert held_out_error(model, values, 160) < 1.4
        forecasts.append(model.forecasts(view(values, 200), np.arange(190, 200)))
    np.testing.assert_allclose(forecasts[1][3], model.predict(view(values, 193)), atol=1e-5)
    assert np.abs(forecasts[0] - forecasts[1]).max() > 0.01


def test_a_hybrids_later_steps_read_nothing_after_the_origin():
    values = noise(100).cumsum(axis=0)
    wild = np.where(np.arange(100)[:, None] >= 90, 100 * values, values)
    forecasts = []
    for given in (values, wild):
        hybrid = Hybrid(build("sarima", order=(1, 1, 0)), build("window_cell", epochs=2))
        hybrid.fit(view(given, 80, 6))
        forecasts.append(walk(hybrid, [view(given, 90, 6), view(given, 91, 6)], False))
    np.testing.assert_array_equal(forecasts[0][0], forecasts[1][0])
    assert (forecasts[0][1] != forecasts[1][1]).all()
