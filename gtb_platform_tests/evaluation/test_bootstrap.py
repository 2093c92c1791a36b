import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap

from gtb_platform.evaluation.bootstrap import ablation, bootstrap, seed_interval
from gtb_platform.evaluation.metrics import METRICS
from gtb_platform_tests.simulated_errors import day_ahead_errors


def errors(seed, count, origins=120, persistence=0.5):
    return day_ahead_errors(np.random.default_rng(seed), origins, 4, count, persistence).transpose(2, 0, 1)


@pytest.mark.parametrize("name", ["rmse", "mae", "mape", "smape"])
def test_standard_error_agrees_with_arch(name):
    forecasts, actual = 50 + errors(0, 1), np.full((120, 4), 50.0)
    metric = METRICS[name]
    reference = CircularBlockBootstrap(3, forecasts[0], seed=0).apply(
        lambda f: metric(f, actual, (0, 1)), 1000
    )
    result = bootstrap(forecasts, actual, name, block=3)
    assert result.value == pytest.approx(metric(forecasts, actual, (1, 2)))
    assert result.standard_error == pytest.approx(reference.std(), rel=0.1)
    assert result.low == bootstrap(forecasts, actual, name, block=3).low


def test_intervals_cover_the_true_score():
    forecasts = errors(1, 600, origins=365, persistence=0)
    result = bootstrap(forecasts, np.zeros((365, 4)), "mae")
    truth = np.abs(forecasts).mean()
    assert 0.92 < np.mean((result.low < truth) & (truth < result.high)) < 0.98


def noisy_runs(seed, runs):
    """Runs that share the luck of their period, and differ by the luck of their training."""
    return errors(seed, 1) * np.random.default_rng([seed, 1]).normal(1, 0.1, (runs, 1, 1))


def test_seed_interval_covers_where_seeds_alone_do_not():
    truth = np.abs(errors(0, 2000)).mean()
    results = [seed_interval(noisy_runs(seed, 5), np.zeros((120, 4)), "mae") for seed in range(500)]
    assert np.mean([result.low < truth < result.high for result in results]) > 0.9
    alone = [abs(result.value - truth) < 2.78 * result.run_deviation / 5**0.5 for result in results]
    assert np.mean(alone) < 0.85


def test_ablation_holds_its_size_when_operators_share_their_luck():
    pairs = ((noisy_runs(seed, 10), noisy_runs(seed + 1000, 10)) for seed in range(500))
    assert np.mean([ablation(*pair, np.zeros((120, 4))).mean.p_value < 0.05 for pair in pairs]) < 0.09


def test_ablation_finds_a_graph_that_helps():
    control = noisy_runs(0, 6)
    result = ablation(0.9 * control, control, np.zeros((120, 4)))
    assert result.wins == 6
    assert result.median == pytest.approx(0.1 * np.median(np.sqrt((control**2).mean(axis=(1, 2)))))
    assert result.mean.p_value < 0.001


def test_identical_runs_and_short_periods_give_no_claim():
    runs, actual = noisy_runs(0, 3), np.zeros((120, 4))
    same = ablation(runs, runs, actual)
    assert same.wins == 0
    assert np.isnan(same.mean.p_value)
    assert np.isnan(ablation(runs[:, :5], 2 * runs[:, :5], actual[:5]).mean.p_value)
    assert np.isnan(bootstrap(runs[:, :5], actual[:5]).standard_error).all()
    assert np.isnan(seed_interval(runs, actual * np.nan).value)
