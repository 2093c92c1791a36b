import numpy as np
import polars as pl
import pytest

from gtb_platform.combination.aggregation import SLOPES, aggregate
from gtb_platform.combination.rules import RULES
from gtb_platform_tests.simulated_errors import day_ahead_errors, delayed

LEARNERS = ["mlpol", "ewa", "boa"]


def experts_of(sizes, origins=300):
    random = np.random.default_rng(0)
    actual = 100 + random.normal(size=(origins, 6, 3))
    return np.stack([actual + size * day_ahead_errors(random, origins, 6, 3) for size in sizes]), actual


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def test_mlpol_matches_opera(shared):
    experts = pl.read_csv(shared / "oracles/opera_experts.csv").to_numpy().T[..., None, None]
    actual = pl.read_csv(shared / "oracles/opera_targets.csv").to_numpy()[..., None]
    # One more origin shows the weights after the last outcome.
    rows = [*range(len(actual)), 0]
    forecast, weights = aggregate(experts[:, rows], actual[rows], delayed(len(rows)))
    assert rmse(forecast[:-1] - actual) == pytest.approx(1457.476, rel=1e-6)
    assert weights[-1, 0] == pytest.approx([0.577, 0.423, 0], abs=5e-4)


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize("rule", LEARNERS)
def test_rules_beat_the_best_expert_despite_a_bad_one_and_late_outcomes(rule, loss):
    experts, actual = experts_of([1, 1, 1.5, 8])
    forecast, _ = aggregate(experts, actual, delayed(300, 1), rule, loss)
    assert rmse((forecast - actual)[100:]) < 0.85 * rmse((experts[0] - actual)[100:])


@pytest.mark.parametrize("rule", RULES)
def test_absent_experts_and_outcomes(rule):
    experts, actual = experts_of([1, 2, 3], 40)
    experts[0, 10] = experts[1, 12, :2] = experts[2, :20] = experts[:, 30] = experts[:2, 33, 0] = np.nan
    actual[5:8] = np.nan
    forecast, weights = aggregate(experts, actual, delayed(40, 2), rule)
    present = np.isfinite(experts)
    np.testing.assert_array_equal(np.isfinite(forecast), present.any(axis=0))
    np.testing.assert_allclose(weights.sum(axis=2), present.any(axis=(0, 2)))
    assert not weights[10, :, 0].any()
    np.testing.assert_allclose(forecast[33, 0], experts[2, 33, 0])
    np.testing.assert_allclose(forecast[25], np.einsum("est,te->st", experts[:, 25], weights[25]))


@pytest.mark.parametrize("rule", LEARNERS)
def test_weights_ignore_the_unit_and_an_expert_that_never_speaks(rule):
    experts, actual = experts_of([1, 2, 3], 40)
    _, weights = aggregate(experts, actual, delayed(40), rule)
    _, other = aggregate(
        np.concatenate([experts, experts[:1] * np.nan]) * 1e4, actual * 1e4, delayed(40), rule
    )
    np.testing.assert_allclose(other[..., :3], weights, atol=1e-6)


@pytest.mark.parametrize("rule", LEARNERS)
def test_forgetting_recovers_sooner_from_a_shift(rule):
    experts, actual = experts_of([1, 4], 500)
    experts[:, 400:] = experts[::-1, 400:].copy()
    never, soon = (aggregate(experts, actual, delayed(500), rule, half_life=h)[0] for h in (None, 20))
    assert rmse((soon - actual)[400:]) < rmse((never - actual)[400:])


def test_batch_weights_stay_as_learnt():
    experts, actual = experts_of([1, 2], 60)
    _, online = aggregate(experts, actual, delayed(60, 1))
    _, batch = aggregate(experts, actual, delayed(60, 1), frozen_from=40)
    np.testing.assert_array_equal(batch, online[np.minimum(np.arange(60), 40)])


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize("rule", RULES)
def test_zero_stays_zero(rule, loss):
    forecast, _ = aggregate(np.zeros((2, 5, 3, 1), np.float32), np.zeros((5, 3, 1)), delayed(5), rule, loss)
    assert not forecast.any()
