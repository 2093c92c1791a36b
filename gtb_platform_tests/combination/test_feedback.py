"""Every online method is causal, and gives an origin the same result however many origins follow it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gtb_platform.combination.aggregation import aggregate
from gtb_platform.combination.conformal import quantiles
from gtb_platform.combination.feedback import arrivals
from gtb_platform.combination.hierarchy import Hierarchy
from gtb_platform.combination.reconciliation import reconcile

TREE = Hierarchy("abc", {"ab": ["a", "b"]})
ONLINE = {
    "mlpol": lambda x, y, known: aggregate(x, y, known)[0],
    "ewa": lambda x, y, known: aggregate(x, y, known, "ewa", "absolute", half_life=5)[0],
    "boa": lambda x, y, known: aggregate(x, y, known, "boa", "percentage")[0],
    "batch": lambda x, y, known: aggregate(x, y, known, frozen_from=40)[0],
    "auto": lambda x, y, known: reconcile(x[0], y, known, TREE)[0],
    "shrink": lambda x, y, known: reconcile(x[0], y, known, TREE, "mint_shrink")[0],
    "quantiles": lambda x, y, known: quantiles(x[0], y, known).swapaxes(0, 1),
}


@pytest.mark.parametrize("name", ONLINE)
@settings(max_examples=8)
@given(seed=st.integers(0, 1000), origin=st.integers(0, 48), delay=st.integers(0, 4))
def test_an_origin_depends_only_on_what_it_knows(name, seed, origin, delay):
    random, method = np.random.default_rng(seed), ONLINE[name]
    actual = TREE.expand(random.uniform(5, 9, (50, 4, 3))).astype(np.float32)
    experts = (actual + random.normal(size=(3, *actual.shape))).astype(np.float32)
    for array in (actual, experts):
        array[random.random(array.shape) < 0.03] = np.nan
    known = np.maximum.accumulate(np.maximum(np.arange(50) - random.integers(0, delay + 1, 50), 0))
    whole, end = method(experts, actual, known), origin + 1
    np.testing.assert_array_equal(method(experts[:, :end], actual[:end], known[:end]), whole[:end])
    actual[known[origin] :] *= 100
    experts[:, end:] *= 100
    np.testing.assert_array_equal(method(experts, actual, known)[:end], whole[:end])


@pytest.mark.parametrize("known", [[0, 2, 2], [0, 1, 0], [-1, 0, 1], [0, 1]])
def test_knowing_the_future_or_forgetting_is_refused(known):
    with pytest.raises(ValueError, match="non-decreasing"):
        arrivals(np.array(known), 3)
