import json
import subprocess
import sys
from dataclasses import asdict, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import StudyError
from gtb_platform.panel import Reading
from gtb_platform.quality import CHECKS, check, checks, suites
from gtb_platform.quality.results import MAX_FINDINGS
from gtb_platform.quality.verdict import unusable
from gtb_platform.sources import france, synthetic

KINDS = {"load": "demand", "wind": "wind", "solar": "solar"}


@pytest.fixture(scope="module")
def grid():
    return synthetic.series()


@pytest.fixture
def clean(grid):
    """Sixty days that end before the first planted fault."""
    panel = grid.panel.before(np.datetime64("2022-03-01T23:00"))
    return replace(grid, panel=replace(panel, values={name: panel.values[name].copy() for name in KINDS}))


def failures(reading, kinds=KINDS):
    return {result.name: result for result in check(reading, kinds).results if not result.passed}


def test_clean_data_passes_every_check_silently(clean, capfd):
    checked = check(clean, KINDS)
    assert [(result.name, result.passed, result.count) for result in checked.results] == [
        (name, True, 0) for name in CHECKS
    ]
    assert not any(flags.any() for flags in checked.panel.flags.values())
    assert capfd.readouterr() == ("", "")


def test_exactly_the_planted_faults_are_masked(grid):
    checked = check(grid, KINDS)
    planted = {name: np.zeros(grid.panel.values[name].shape, bool) for name in KINDS}
    for variable, node, stamp, rows, _ in synthetic.FAULTS:
        first = grid.panel.rows_before(np.datetime64(stamp))
        planted[variable][first : first + rows, node] = True
    for name, kind in KINDS.items():
        np.testing.assert_array_equal(np.isnan(checked.panel.sound(name)), planted[name])
        assert checked.panel.flags[name].dtype == np.int16 and unusable(checked.panel, name, kind) is None
    counts = {row["name"]: row["count"] for row in json.loads(json.dumps(list(map(asdict, checked.results))))}
    assert [counts[name] for name in ("completeness", "ranges", "stuck_values", "spikes")] == [6, 5, 16, 1]


def test_the_suites_decide(clean, monkeypatch):
    monkeypatch.setitem(suites.LIMITS, "spikes", {"faulty_values": (1, None)})
    assert set(failures(clean)) == {"spikes"}


def test_a_header_only_file_fails_and_is_named(clean):
    failed = failures(replace(clean, empty_files=("june.csv",)))
    assert set(failed) == {"schema"} and "june.csv" in failed["schema"].summary


def test_an_absent_variable_fails(clean):
    assert "no price" in failures(clean, {**KINDS, "price": "meter"})["schema"].summary


def test_a_panel_with_no_rows_fails(clean):
    empty = replace(clean, panel=clean.panel.before(clean.panel.start))
    assert {"schema", "completeness"} <= set(failures(empty))


def test_an_all_null_day_is_named_by_node_and_time(clean):
    clean.panel.values["load"][48:96, 2] = np.nan
    failed = failures(clean)
    assert set(failed) == {"completeness"}
    assert failed["completeness"].findings[0].message == (
        "load of Synthetic East is missing from 2022-01-01T23:00:00Z to 2022-01-02T22:30:00Z (48 values)."
    )


def test_eleven_of_twelve_regions_fail(clean):
    clean.panel.values["wind"][:, 4] = np.nan
    assert [finding.node for finding in failures(clean)["completeness"].findings] == ["Synthetic North"]


def test_a_late_meter_is_complete_and_a_late_region_is_not(clean):
    clean.panel.values["load"][:500, 4] = np.nan
    assert not failures(clean, {"load": "meter"})
    assert set(failures(clean, {"load": "demand"})) == {"completeness"}


def test_conflicts_fail(clean):
    conflicts = pl.DataFrame({"variable": "load", "node": "A", "time": [datetime(2022, 1, 5, tzinfo=UTC)]})
    (finding,) = failures(replace(clean, conflicts=conflicts))["duplicates"].findings
    assert (finding.node, finding.first, finding.count) == ("A", "2022-01-05T00:00:00Z", 1)


def test_a_region_off_the_national_total_fails_and_masks_nothing(clean):
    clean.panel.values["load"][:, 0] *= 1.2
    checked = check(clean, KINDS)
    assert [result.name for result in checked.results if not result.passed] == ["national_total"]
    assert not checked.panel.flags["load"].any()


def test_findings_are_bounded_and_chunks_change_nothing(clean, monkeypatch):
    clean.panel.values["load"][5::100] = 0
    whole = check(clean, KINDS)
    monkeypatch.setattr(checks, "CHUNK_CELLS", 5 * len(clean.panel))
    chunked = check(clean, KINDS)
    assert whole.results == chunked.results
    np.testing.assert_array_equal(whole.panel.flags["load"], chunked.panel.flags["load"])
    assert (whole.results[2].count, len(whole.results[2].findings)) == (29 * 12, MAX_FINDINGS)


def test_weather_needs_no_variable_at_every_station():
    reading = synthetic.weather()
    reading.panel.values["pressure"][:, 0] = np.nan
    failed = failures(reading, dict.fromkeys(reading.panel.values, "weather"))
    assert {name: [finding.node for finding in result.findings] for name, result in failed.items()} == {
        "completeness": ["Synthetic station 14"],
        "ranges": ["Synthetic station 05"],
    }


def test_checking_at_an_origin_equals_cutting_at_it(grid):
    origin = np.datetime64("2022-09-14T06:00")  # Two rows into a stuck run.
    whole = check(grid, KINDS).panel
    then = check(Reading(grid.panel.before(origin), grid.conflicts), KINDS).panel
    np.testing.assert_array_equal(then.flags["load"], whole.before(origin).flags["load"])
    assert whole.flags["load"][len(then) - 1].any() and not then.flags["load"][-1].any()


def test_an_unknown_kind_is_refused(clean):
    with pytest.raises(StudyError, match="Did you mean 'demand'"):
        check(clean, {"load": "demnd"})


def test_importing_is_light():
    code = "import sys, gtb_platform.quality.verdict; assert 'great_expectations' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_real_extremes_are_kept(shared):
    """These years hold a solar eclipse, a cold snap, storms and every holiday."""
    reading = france.read_series(sorted((shared / "france/rte").glob("*201[5-7].zip")))
    assert not failures(reading)


def test_real_faults_are_masked_and_the_lockdown_is_not(shared):
    reading = france.read_series(sorted((shared / "formats").glob("*Bretagne*.zip")))
    panel = check(reading, KINDS).panel
    masked = panel.flags["load"][:, 7] > 0
    assert masked[panel.values["load"][:, 7] == 0].all()
    history = masked & (panel.times < np.datetime64("2023-01-01")) & (panel.values["load"][:, 7] != 0)
    corrupt = np.arange(np.datetime64("2022-05-31T17:30"), np.datetime64("2022-05-31T22:00"), panel.step)
    np.testing.assert_array_equal(panel.times[history], corrupt)


def test_a_program_s_warnings_still_show_after_a_check():
    script = (
        "import warnings, polars as pl; from gtb_platform.quality.suites import validate;"
        "validate({'schema': pl.DataFrame({'values': [1]})}); warnings.warn('still heard')"
    )
    assert (
        "still heard" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
