from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from gtb_platform.stages.daily import monitoring, timing
from gtb_platform.stages.daily.health import Level, health
from gtb_platform_tests.grids import grid_frame


def test_a_revision_is_scored_again_and_a_reissue_in_hindsight_is_not(desk):
    issue = desk.issue(21)
    total = issue.forecast.filter(node="total")
    for scale in (1, 1.05):
        desk.frame = grid_frame().with_columns(pl.col("demand") * scale)
        both = total.join(desk.frame.group_by("time").agg(pl.sum("demand")), on="time")
        (row,) = monitoring.rescore(desk.line, desk.open()).filter(model="final").to_dicts()
        assert row["mape"] == pytest.approx(
            100 * (both["forecast"] / both["demand"] - 1).abs().mean(), rel=1e-4
        )
        inside = both["demand"].is_between(both["q05"], both["q95"]).mean()
        assert (row["version"], row["coverage_90"]) == (1, pytest.approx(100 * inside))
        desk.issue(21, "In hindsight.")


def record(errors, bias=0.0, coverage=90.0):
    rows = [
        {"day": date(2023, 1, 1) + timedelta(days=day), "target": "load", "model": model, "points": 48}
        | {"mae": error, "rmse": error, "bias": bias, "coverage_90": coverage, "weather_mode": "none"}
        for day, own in enumerate(errors)
        for model, error in (("final", own), ("persistence", 5.0))
    ]
    return pl.DataFrame(rows, monitoring.SCHEMA)


@pytest.mark.parametrize(
    ("scores", "failed"),
    [
        (record([1.0] * 30 + [1.9] * 7), []),
        (record([1.0] * 30 + [2.1] * 7), ["drift"]),
        (record([1.0] * 30 + [1.9] * 7, bias=-1.8), ["drift"]),
        (record([1.0] * 5 + [9.0] * 7), []),
        (record([6.0] * 30), ["skill"]),
        (record([1.0] * 30, coverage=60), ["coverage"]),
    ],
)
def test_the_track_record_is_checked(scores, failed):
    assert [name for name, found in monitoring.findings(scores).items() if found] == failed


def test_a_day_is_missing_only_once_its_deadline_has_passed(desk, monkeypatch):
    def level(hour, minute):
        monkeypatch.setattr(timing, "now", lambda: datetime(2023, 3, 21, hour, minute, tzinfo=UTC))
        return health(desk.line, desk.open().study).level

    desk.settings = {"origin": "10:00"}
    desk.issue(21)
    assert [level(8, 0), level(9, 30), level(10, 1)] == [Level.SOUND, Level.SOUND, Level.MISSING]
    desk.issue(22)
    assert level(10, 2) == Level.WARNING
