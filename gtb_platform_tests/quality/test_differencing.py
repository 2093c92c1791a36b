import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from gtb_platform.clock import DAY, EPOCH
from gtb_platform.panel import Panel, Reading
from gtb_platform.quality import check
from gtb_platform.quality.differencing import differencing

NOISE = np.random.default_rng(0).standard_normal((800, 5))


def autoregressive(coefficient):
    return lfilter([1], [1, -coefficient], NOISE, axis=0)


@pytest.mark.parametrize("coefficient", [0, 0.5, 0.7])
def test_differences_of_a_stationary_series_are_flagged_and_its_levels_are_not(coefficient):
    levels = autoregressive(coefficient)
    assert differencing(np.diff(levels, axis=0)).found
    assert not differencing(levels).found


def test_needed_differences_oscillations_and_cycles_are_not_flagged():
    cycle = np.sin(np.arange(800) * np.pi / 10)[:, None] + NOISE / 20
    for values in (np.diff(autoregressive(1), axis=0), autoregressive(-0.5), cycle):
        assert not differencing(values).found


def test_there_is_no_test_without_variation():
    for values in (np.ones((100, 2)), np.full((100, 2), np.nan), NOISE[:5]):
        assert differencing(values) is None


def test_the_check_fails_on_differences_and_masks_nothing():
    values = {"levels": NOISE[1:] + 10, "changes": np.diff(NOISE, axis=0)}
    conflicts = pl.DataFrame(schema={"variable": pl.String, "node": pl.String, "time": pl.Datetime})
    values["levels"][400, 0] = 1e6
    checked = check(
        Reading(Panel(EPOCH, DAY, tuple("abcde"), values), conflicts), dict.fromkeys(values, "benchmark")
    )
    (failed,) = (result for result in checked.results if not result.passed)
    assert (failed.name, [finding.variable for finding in failed.findings]) == ("differencing", ["changes"])
    assert not any(flags.any() for flags in checked.panel.flags.values())
