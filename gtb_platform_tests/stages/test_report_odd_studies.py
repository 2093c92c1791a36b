"""Studies off the usual path still get a page whose sentences are true."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from gtb_platform.models.protocol import Model, last_seasons
from gtb_platform.reports.page import Cards, Chart, Choice, Text
from gtb_platform.stages import report, report_inputs
from gtb_platform.stages.board import Board
from gtb_platform.stages.daily.page import daily_page
from gtb_platform.stages.explanation import explain
from gtb_platform.stages.export import forecast_frames
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame

QUICK = {"windows": {"length": "once", "warmup": "14d"}, "adapt": False, "report": {"explain_seconds": 0.6}}


class Oracle(Model):
    """Exact on a series that repeats each day, but silent except on one day of the week."""

    def predict(self, view):
        return last_seasons(view, 1, view.clock.width) * (1 if view.origin % 7 == 0 else np.nan)


PART_TIME = f"gtb_platform_tests.stages.test_report_odd_studies:{Oracle.__name__}"


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(
        "gtb_platform.stages.explanation.run_all", lambda work, jobs, *_: [(j, work(j)) for j in jobs]
    )


def built(folder, frame, **settings):
    """The board, and its page's blocks by target and section."""
    board = Board(fit_all(experiment_in(folder, frame, **QUICK | settings)))
    explained = explain(board)
    assert explained.notes == []
    page = report._page(board, explained)
    page.html()
    sections = {(part.target, part.title): list(flat(part.blocks)) for part in page.sections}
    return board, sections | {"facts": dict(page.facts)}


def flat(blocks):
    for block in blocks:
        if isinstance(block, Choice):
            yield from flat(part for option in block.options.values() for part in option)
        else:
            yield block


def words(blocks):
    return " ".join(block.text for block in blocks if isinstance(block, Text))


def described(board, target, column):
    return dict(report_inputs.tables(board, target)["leaderboard"].select("model", column).rows())


def test_one_node_with_no_weather_and_negative_values(tmp_path):
    frame = grid_frame(nodes=1, minutes=360).drop("temperature").with_columns(pl.col("demand") - 100)
    board, page = built(tmp_path, frame, data={"known_ahead": []})
    assert page["facts"]["Weather"] == "none ahead of the origin" and not page["demand", "Maps"]
    assert described(board, "demand", "inputs")["ridge"] == "past, calendar"
    assert "first" not in words(page["demand", "Forecast"])
    rows = pl.concat(forecast_frames(board)).filter(model="final", node="total")
    rmse = (rows["forecast"] - rows["actual"]).pow(2).mean() ** 0.5
    assert float(page["demand", "Summary"][0].cards[0][1]) == pytest.approx(rmse, rel=0.01)


def test_weekly_dates_stay_their_own_and_overlapping_horizons_are_owned_up_to(tmp_path):
    weeks = pl.date_range(date(2020, 1, 6), date(2023, 6, 26), "1w", eager=True)
    noise = np.random.default_rng(0).normal(size=(2, len(weeks)))
    frame = pl.concat(
        pl.DataFrame({"time": weeks, "zone": zone, "demand": 100 + values.cumsum()})
        for zone, values in zip("ab", noise, strict=True)
    )
    data = {"known_ahead": [], "timezone": "America/New_York"}
    board, page = built(tmp_path, frame, data=data, horizon=4, test="2023-01-01..2023-05-31")
    assert page["facts"]["Horizon"] == "28 d in steps of 7 d"
    for section in ("Forecast", "Errors"):
        assert "the first 7 d of each forecast" in words(page["demand", section])
    titles = [block.title for block in page["demand", "Errors"] if isinstance(block, Chart)]
    assert titles == ["Error of the total by month"]
    final = pl.concat(forecast_frames(board)).filter(pl.col("origin") == pl.max("origin"), model="final")
    assert final["time"].min() == datetime(2023, 5, 29, tzinfo=UTC)
    text = daily_page(board.experiment, "Next week", final.filter(pl.col("time") == pl.min("time")))
    assert "Mon 29 May" in text and "Sun 28 May" not in text and "Trough" not in text


def test_a_final_with_holes_is_scored_and_not_ranked(tmp_path):
    models = ["persistence", {"model": PART_TIME}]
    board, page = built(tmp_path, grid_frame(nodes=2, minutes=360), models=models)
    summary = page["demand", "Summary"]
    assert isinstance(summary[0], Cards) and "final covers only 8 of the 56 points" in words(summary)
    assert page["demand", "Leaderboard"][0].layout["yaxis"]["ticktext"] == ["persistence "]
    assert described(board, "demand", "inputs")["Oracle"] == "its own choice"


def test_a_model_of_a_few_easy_days_is_not_the_one_explained(tmp_path):
    frame = grid_frame(nodes=2, minutes=360).sort("zone", "time")
    easy = pl.col("time").dt.convert_time_zone("Europe/Paris").dt.weekday() == 4
    frame = frame.with_columns(demand=pl.when(easy).then(pl.col("demand").shift(4)).otherwise("demand"))
    models = [{"model": "ridge", "options": {"without": ["temperature"]}}, {"model": PART_TIME}]
    board, page = built(tmp_path, frame, models=models)
    rmse = described(board, "demand", "rmse")
    assert rmse["Oracle"] < rmse["ridge"] and "that ridge forecasts" in words(page["demand", "Effects"])
    assert described(board, "demand", "inputs")["ridge"] == "past, calendar"


def test_a_derived_target_tells_its_own_fit_from_the_sum_of_components(tmp_path):
    frame = grid_frame(nodes=2, minutes=360).with_columns(made=pl.col("temperature") + 30)
    board, page = built(
        tmp_path,
        frame,
        data={"targets": ["demand", "made"]},
        derived={"net": {"formula": "demand - made", "direct": True}},
        models=["ridge", {"model": "gam", "targets": ["demand", "net"]}],
        report={"explain": ["ridge"], "explain_seconds": 0.6},
    )
    assert "that ridge@direct forecasts" in words(page["net", "Effects"])
    inputs = described(board, "net", "inputs")
    assert inputs["ridge"].endswith("by component") and "component" not in inputs["ridge@direct"]
    assert inputs["gam"] == inputs["ridge@direct"] == "past, calendar, weather"
