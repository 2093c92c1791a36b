import numpy as np
import polars as pl
import pytest
from arch.bootstrap import MCS
from statsmodels.stats.multitest import multipletests

from gtb_platform.evaluation.significance import confidence_set, diebold_mariano, holm
from gtb_platform_tests.simulated_errors import day_ahead_errors


def models(seed, sizes, origins=365, steps=8):
    errors = day_ahead_errors(np.random.default_rng(seed), origins, steps, len(sizes)) * sizes
    return 100 + errors.transpose(2, 0, 1), np.full((origins, steps), 100.0)


def test_diebold_mariano_matches_r(shared):
    experts = pl.read_csv(shared / "oracles/opera_experts.csv")
    actual = pl.read_csv(shared / "oracles/opera_targets.csv").to_numpy()
    for a, b, h, power, variance, side, *expected in pl.read_csv(
        shared / "oracles/dm_test_reference.csv"
    ).rows():
        result = diebold_mariano(
            experts[[a, b]].to_numpy().T[..., None],
            actual,
            {1: "absolute", 2: "square"}[power],
            h - 1,
            {"acf": "flat", "bartlett": "bartlett"}[variance],
            side.replace(".", "_"),
        )
        assert [result.statistic[0, 1], result.p_value[0, 1]] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("loss", ["square", "absolute", "percentage"])
def test_diebold_mariano_holds_its_size_where_no_lag_does_not(loss):
    forecasts, actual = models(0, np.ones(400))
    assert 0.035 < np.mean(diebold_mariano(forecasts, actual, loss).p_value < 0.05) < 0.07
    assert np.mean(diebold_mariano(forecasts, actual, loss, lags=0).p_value < 0.05) > 0.08


def test_all_pairs_equal_single_pairs_and_find_a_worse_model():
    forecasts, actual = models(1, [1, 1, 1.5])
    every = diebold_mariano(forecasts, actual)
    assert every.statistic[0, 2] == pytest.approx(diebold_mariano(forecasts[::2], actual).statistic[0, 1])
    assert every.statistic[0, 2] < 0
    assert every.p_value[0, 2] < every.p_holm[2, 0] < 0.01


def test_models_are_compared_on_their_common_points():
    forecasts, actual = models(2, [1, 1.2])
    expected = diebold_mariano(forecasts[:, 50:], actual[50:]).statistic
    forecasts[0, :50] = np.nan
    np.testing.assert_allclose(diebold_mariano(forecasts, actual).statistic, expected)


def test_holm_matches_statsmodels_and_skips_absent_tests():
    p_values = np.random.default_rng(0).random(12) ** 3
    adjusted = holm(np.append(np.nan, p_values))
    np.testing.assert_allclose(adjusted, [np.nan, *multipletests(p_values, method="holm")[1]])


def test_confidence_set_agrees_with_arch():
    forecasts, actual = models(3, [1, 1.01, 1.6, 1.02, 2, 1.15])
    reference = MCS(((forecasts - actual) ** 2).mean(axis=2).T, 0.1, 2000, 14, bootstrap="circular", seed=0)
    reference.compute()
    ours = confidence_set(forecasts, actual)
    assert np.flatnonzero(ours.members).tolist() == sorted(reference.included)
    assert not ours.members[[2, 4]].any()
    np.testing.assert_allclose(ours.p_value, reference.pvalues.sort_index()["Pvalue"], atol=0.05)


@pytest.mark.parametrize(("count", "origins"), [(4, 365), (20, 365), (20, 30)])
def test_confidence_set_keeps_equal_models_at_about_its_level(count, origins):
    kept = [
        confidence_set(*models(seed, np.ones(count), origins, steps=2), resamples=200).members.all()
        for seed in range(300)
    ]
    assert 0.84 < np.mean(kept) < 0.98


@pytest.mark.parametrize("best", [0, 1])
def test_four_weeks_are_enough_to_rule_out_a_model_with_five_times_the_error(best):
    sets = [confidence_set(*models(seed, [best, 1, 1, 1, 5, 6], 28), resamples=200) for seed in range(50)]
    assert np.mean([found.members[4:] for found in sets]) < 0.05
    assert np.mean([found.members[0] for found in sets]) > 0.9


def test_identical_forecasts_give_no_claim():
    forecasts, actual = models(4, [1, 2])
    assert np.isnan(diebold_mariano(forecasts[[0, 0, 1]], actual).p_value[0, 1])
    assert confidence_set(forecasts[[0, 0, 1]], actual).members.tolist() == [True, True, False]


@pytest.mark.parametrize("origins", [0, 1, 9])
def test_too_few_origins_give_no_claim(origins):
    forecasts, actual = models(5, [1, 9], origins=20)
    actual[origins:] = np.nan
    assert np.isnan(diebold_mariano(forecasts, actual).p_holm).all()
    assert confidence_set(forecasts, actual).members.all()
