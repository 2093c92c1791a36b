import tracemalloc

import numpy as np
import polars as pl
import pytest

from gtb_platform.combination.covariance import Covariance
from gtb_platform.combination.hierarchy import Hierarchy
from gtb_platform.combination.reconciliation import ESTIMATORS, MIN_ORIGINS, _gaps, _move, reconcile
from gtb_platform.errors import StudyError
from gtb_platform_tests.simulated_errors import delayed

TREE = Hierarchy(list("abcd"), {"ab": ["a", "b"], "bc": ["b", "c"], "abc": ["ab", "bc"]})
METHODS = ["auto", "bottom_up", *ESTIMATORS]


def reconcile_once(base, residuals, hierarchy, method):
    """One step of `reconcile`, given independent rows of `residuals` [row, series], as R's hts takes them."""
    covariance = Covariance(hierarchy)
    for errors in residuals[:, None].astype(np.float64):
        covariance.add(errors, _gaps(errors, hierarchy))
    leaves = base[:, : len(hierarchy.leaves)]
    return hierarchy.expand(_move(leaves, _gaps(base, hierarchy), covariance, method))


def case(sizes=1.0, origins=60, hierarchy=TREE):
    random = np.random.default_rng(0)
    actual = hierarchy.expand(random.uniform(5, 9, (origins, 6, len(hierarchy.leaves))))
    return actual + random.normal(size=actual.shape) * sizes, actual


def test_groups_may_nest_and_overlap():
    assert TREE.names[4:] == ("ab", "bc", "abc", "total")
    np.testing.assert_array_equal(TREE.expand(np.array([1, 2, 4, np.nan]))[4:], [3, 6, 7, np.nan])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": ["nort"]}, "Did you mean 'north'"),
        ({"g": []}, "is empty"),
        ({"g": ["h"], "h": ["g"]}, "contains itself"),
        ({"total": ["north"]}, "'total' names more than one"),
        ({str(number): ["north"] for number in range(501)}, "past the limit"),
    ],
)
def test_wrong_groups_are_named(groups, message):
    with pytest.raises(StudyError, match=message):
        Hierarchy(["north", "south"], groups)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_matches_hts(shared, method):
    names = ["base_forecasts", "residuals", {"wls": "wls_var"}.get(method, method)]
    tables = [pl.read_csv(shared / f"oracles/mint/{name}.csv") for name in names]
    leaves = tables[0].columns[3:]
    base, residuals, expected = (table[[*leaves, "A", "B", "Total"]].to_numpy() for table in tables)
    hierarchy = Hierarchy(leaves, {"A": leaves[:3], "B": leaves[3:]})
    np.testing.assert_allclose(reconcile_once(base, residuals, hierarchy, method), expected, rtol=1e-6)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_online_equals_one_reconciliation_on_the_known_errors(method):
    base, actual = (array[:, :1] for array in case(np.arange(1, 9)))
    result, used = reconcile(base, actual, delayed(60, 2), TREE, method)
    np.testing.assert_allclose(result[50], reconcile_once(base[50], (actual - base)[:48, 0], TREE, method))
    assert used.count("bottom_up") == (0 if method == "ols" else MIN_ORIGINS + 2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trouble", ["no errors", "singular", "unequal histories", "night"])
def test_awkward_errors_give_finite_coherent_non_negative_forecasts(method, trouble):
    base, actual = case(6.0)
    if trouble == "no errors":
        base[:50] = actual[:50]
    elif trouble == "singular":
        base = actual + (base - actual)[..., :1]
    elif trouble == "unequal histories":
        actual[:30, :, [0, 4, 6, 7]] = base[:40, :, 5] = base[45, :3, 7] = np.nan
    else:
        base[:, :3] = actual[:, :3] = 0
    result, _ = reconcile(base, actual, delayed(60), TREE, method, nonnegative=True)
    assert 0 <= result.min() <= result.max() < 200
    np.testing.assert_allclose(result, TREE.expand(result[..., :4]))
    assert not result[~base.any(axis=2)].any()


@pytest.mark.parametrize("method", METHODS)
def test_absent_uppers_fall_back_to_the_sum_which_may_be_negative(method):
    base, actual = case(9.0)
    base[50, :, 4:] = np.nan
    result, used = reconcile(base, actual, delayed(60), TREE, method)
    np.testing.assert_array_equal(result[50], TREE.expand(base[50, :, :4]))
    assert used[50] == "bottom_up"
    assert result[50].min() < 0


@pytest.mark.parametrize("method", ["wls", "mint_sample", "mint_shrink"])
def test_the_noisy_leaf_takes_the_correction(method):
    base, actual = case(np.array([5, 0.1, 0.1]), hierarchy=Hierarchy("ab"))
    moved = np.abs(reconcile(base, actual, delayed(60), Hierarchy("ab"), method)[0] - base).sum(axis=(0, 1))
    assert moved[0] > 100 * moved[1]


def test_auto_follows_a_good_total_and_ignores_a_bad_one():
    flat = Hierarchy("abcd")
    base, actual = case(np.array([1, 1, 1, 1, 0.2]), 100, flat)
    result, used = reconcile(base, actual, delayed(100), flat)
    assert "bottom_up" not in used[40:]
    assert (result - actual)[40:, :, -1].std() < 0.3
    base[..., -1] += 100 * (base - actual)[..., -1]
    result, _ = reconcile(base, actual, delayed(100), flat)
    assert (result - actual)[..., -1].std() < 1.02 * (base - actual)[..., :4].sum(axis=2).std()


def test_nothing_is_learnt_from_rounding():
    base, actual = case()
    base = TREE.expand(base[..., :4].astype(np.float32))
    base[-1, :, -1] += 1
    result, _ = reconcile(base, actual, delayed(60), TREE, "mint_sample")
    np.testing.assert_allclose(result[..., :4], base[..., :4])


def test_five_thousand_leaves_need_no_square_matrix():
    wide = Hierarchy([str(leaf) for leaf in range(5000)])
    base, actual = case(origins=30, hierarchy=wide)
    tracemalloc.start()
    result, _ = reconcile(base, actual, delayed(30), wide, "mint_shrink")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * base.nbytes
    assert (result - actual)[20:, :, -1].std() < 2
