import numpy as np

from gtb_platform.sources.france.eco2mix import read_rows
from gtb_platform.sources.france.levels import estimate_gap
from gtb_platform.sources.france.versions import as_real_time

SLOTS = np.arange(80 * 48) % 48
RANDOM = np.random.default_rng(0)
FINAL = (1000 + 200 * np.sin(SLOTS / 48 * 2 * np.pi))[:, None] * [1, 3] + RANDOM.normal(0, 3, (len(SLOTS), 2))
ROWS = np.arange(len(SLOTS))[:, None]


def versions(gap, seam, overlap=0):
    return np.where(seam * 48 <= ROWS, FINAL + gap, np.nan), np.where(
        (seam + overlap) * 48 > ROWS, FINAL, np.nan
    )


def test_overlap_gives_the_daily_shape_despite_false_zeros_and_later_days_leave_it_alone():
    shape = np.outer(30 + 20 * np.cos(np.arange(48) / 7), [1, -2])
    real_time, final = versions(shape[SLOTS], 30, 50)
    real_time[30 * 48 : 34 * 48] = 0
    real_time[65 * 48 :] += 500
    gap = estimate_gap(real_time, final, SLOTS)
    assert gap.method == "overlap"
    np.testing.assert_allclose(gap.megawatts, shape, atol=1e-6)


def test_with_no_overlap_a_clear_step_is_taken_and_noise_is_not():
    gap = estimate_gap(*versions(np.array([30, 90]), 40), SLOTS)
    assert gap.method == "seam"
    np.testing.assert_allclose(gap.megawatts[0], [30, 90], rtol=0.15)
    assert estimate_gap(*versions(0, 40), SLOTS).method == "none"
    assert estimate_gap(*versions(90, 3), SLOTS).method == "none"


def test_a_corrupt_last_evening_is_no_gap():
    real_time, final = versions(np.array([30, 90]), 40)
    final[40 * 48 - 9 : 40 * 48, 0] *= 0.6
    np.testing.assert_allclose(estimate_gap(real_time, final, SLOTS).megawatts[0], [30, 90], rtol=0.15)
    final[40 * 48 - 9 : 40 * 48, 1] = 0
    assert estimate_gap(real_time, final, SLOTS).method == "none"


def test_the_real_corrupt_evening_moves_no_history(shared):
    rows, _ = read_rows(sorted((shared / "formats").glob("*Bretagne_En-cours*.zip")))
    assert as_real_time(rows, None)[1] == {"method": "none", "mean_mw": 0}
