import numpy as np
import pytest

from gtb_platform.panel import Panel
from gtb_platform.quality.verdict import unusable


@pytest.fixture
def panel():
    values = {name: np.ones((20 * 24, 3), np.float32) for name in ("load", "solar")}
    flags = {name: np.zeros((20 * 24, 3), np.int16) for name in values}
    return Panel(np.datetime64("2021-01-01T00:00:00"), np.timedelta64(1, "h"), ("a", "b", "c"), values, flags)


def test_no_values(panel):
    assert unusable(panel, "wind", "wind") == "There are no values of wind."
    assert unusable(panel.before(panel.start), "load", "meter") == "There are no values of load."


def test_nothing_but_faults(panel):
    panel.flags["load"][:] = 1
    assert "faulty" in unusable(panel, "load", "meter")


@pytest.mark.parametrize("kind", ["demand", "meter", "weather"])
def test_one_bad_day_blocks_nothing_even_in_a_short_history(panel, kind):
    panel.values["load"][12:36] = np.nan
    assert unusable(panel.before(np.datetime64("2021-01-03")), "load", kind) is None


def test_an_absent_node_blocks_regions_only(panel):
    panel.values["load"][:, 1] = np.nan
    assert "load of b has no sound value from 2021-01-01T00:00:00Z" in unusable(panel, "load", "demand")
    assert unusable(panel, "load", "meter") is None and unusable(panel, "load", "weather") is None


def test_bad_solar_leaves_load_usable(panel):
    panel.flags["solar"][24:264, 2] = 1
    reason = unusable(panel, "solar", "solar")
    assert "50%" in reason and "solar of c is missing or faulty from 2021-01-02T00:00:00Z" in reason
    assert unusable(panel, "load", "demand") is None


def test_meters_are_judged_together_and_from_their_own_start(panel):
    panel.values["load"][:400, 0] = np.nan
    panel.values["load"][1:200, 1] = np.nan
    assert unusable(panel, "load", "meter") is None
    panel.values["load"][1:400, 1:] = np.nan
    assert "in b, c" in unusable(panel, "load", "meter")


def test_one_station_is_enough(panel):
    panel.values["load"][1:-1, 1:] = np.nan
    assert unusable(panel, "load", "weather") is None
    panel.values["load"][1:-1, 0] = np.nan
    assert "every station" in unusable(panel, "load", "weather")
