import json
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest

from gtb_platform.cli.run import _print_leaders, run
from gtb_platform.models.protocol import Model, last_seasons
from gtb_platform.models.registry import MODELS
from gtb_platform.stages import report as stage
from gtb_platform.stages.board import Board
from gtb_platform.stages.daily.page import daily_page, driver_frame
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.explanation import explain
from gtb_platform.stages.export import forecast_frames
from gtb_platform.stages.fitting import Task, trained
from gtb_platform.stages.plan import NEVER_ADAPT
from gtb_platform.stages.report import kept_report, report
from gtb_platform.study.loading import load_study
from gtb_platform.view import View
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame

TAGGED = '<a href="x">R&D</a></script><b>'
"""A name that a page would mangle if it took it for markup."""
SQUARE = {"type": "Polygon", "coordinates": [[[0, 44], [6, 44], [6, 50], [0, 50], [0, 44]]]}


class OnlyPlainViews(Model):
    """It forecasts, but cannot be explained."""

    def predict(self, view):
        if type(view) is not View:
            raise RuntimeError("no changed views, please")
        return last_seasons(view, 1, view.clock.width)


def small(folder, **settings):
    frame = grid_frame(minutes=180).with_columns(
        pl.col("zone").replace({"z3": TAGGED}),
        latitude=45 + pl.col("zone").rank("dense"),
        longitude=1 + pl.col("zone").rank("dense") % 3,
    )
    usual = {"windows": {"length": "once", "warmup": "21d"}, "adapt": False}
    return experiment_in(folder, frame, **usual | settings)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "land.geojson").write_text(json.dumps(SQUARE))
    published = {"demand": {"ridge": {"rmse": 20, "name": "Their ridge"}, "absent": {"rmse": 1}}}
    experiment = small(
        folder,
        description=TAGGED,
        models=["persistence", "ridge", "GATConv"],
        network={"epochs": 2, "width": 8},
        report={"explain_seconds": 3, "published": published, "published_for": "2019"},
    )
    board = Board(fit_all(experiment))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "gtb_platform.stages.explanation.run_all", lambda work, jobs, *_: [(j, work(j)) for j in jobs]
        )
        assert explain(board).notes == []
    return board


@pytest.fixture
def browse():
    """Opens a file and draws all its visible charts. Any console error or request fails the test."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Far from UTC, so that a chart that followed the browser's zone would show it.
        context = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]).new_context(
            viewport={"width": 1300, "height": 12_000}, timezone_id="Asia/Tokyo", offline=True
        )

        def open_file(file):
            page, faults = context.new_page(), []
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("request", lambda request: request.url != file.as_uri() and faults.append(request.url))
            page.goto(file.as_uri())
            drawn(page)
            return page, faults

        yield open_file


def drawn(page):
    page.locator(".chart:not([data-drawn]):visible").first.wait_for(state="detached", timeout=120_000)


def traces(page, section):
    chart = page.locator(f'section[data-title="{section}"] .chart:visible').first
    return {trace.get("name"): trace for trace in chart.evaluate("chart => chart.data")}


def test_the_report_opens_offline_and_draws_what_was_forecast(board, browse):
    page, faults = browse(report(board))
    titles = page.locator("section h2").all_inner_texts()
    assert titles[:3] == ["Summary", "Forecast", "Leaderboard"]
    assert {"Daily peak", "Weights", "Errors", "Coverage", "Maps", "Effects", "Edges", "Audit"} < set(titles)
    assert "observed" in page.inner_text("header") and "midnight" in page.inner_text("header")
    assert "NOT comparable" in page.inner_text('section[data-title="Published figures"]')
    assert traces(page, "Maps")[None]["text"].count(TAGGED) == 0
    assert TAGGED in page.locator('section[data-title="Maps"] svg text').all_text_contents()
    assert TAGGED in page.inner_text("header") and page.locator('a[*|href="x"]').count() == 0
    page.locator('section[data-title="Forecast"] select').select_option(label=TAGGED)
    drawn(page)
    shown = traces(page, "Forecast")
    rows = pl.concat(forecast_frames(board)).filter(model="final", node=TAGGED)
    assert (
        shown["final"]["x"]
        == rows["time"].dt.convert_time_zone("Europe/Paris").dt.strftime("%FT%T").to_list()
    )
    for name, column in {"final": "forecast", "actual": "actual", "90% band": "q95"}.items():
        np.testing.assert_allclose(shown[name]["y"], rows[column], atol=0.06)
    leaders = page.locator('section[data-title="Leaderboard"]')
    leaders.get_by_role("button", name="Model").click()
    names = leaders.locator("tbody td:first-child").all_inner_texts()
    assert names == sorted(names, key=str.lower)
    assert faults == []


def test_the_daily_page_shows_the_forecast_its_drivers_and_recent_scores(board, browse, tmp_path):
    experiment, fit = board.experiment, board.fits[1]
    final = pl.concat(forecast_frames(board)).filter(model="final")
    tomorrow = pl.col("origin") == pl.max("origin")
    changes = driver_frame(
        experiment, fit, trained(experiment, Task(experiment.windows[-1], fit)), int(board.origins[-1])
    )
    figures = {"mae": [2.0, 4.0], "rmse": 5.0, "mape": 1.0, "bias": 0.0, "coverage_90": 90.0}
    scores = pl.DataFrame(
        {"day": [date(2023, 3, 31), date(2023, 4, 1)], "target": "demand", "model": "final"} | figures
    )
    frames = final.filter(tomorrow), final.filter(~tomorrow), scores, changes
    (tmp_path / "day.html").write_text(
        daily_page(experiment, "Tomorrow", *frames, ["A feed is late."]), "utf-8"
    )
    page, faults = browse(tmp_path / "day.html")
    total = final.filter(tomorrow, node="total")
    np.testing.assert_allclose(
        traces(page, "Forecast")["forecast"]["y"][-len(total) :], total["forecast"], atol=0.06
    )
    (bars,) = traces(page, "What drives the change").values()
    assert sum(bars["x"]) == pytest.approx(changes["change"].sum() / len(total), rel=1e-3)
    assert "A feed is late." in page.inner_text("main")
    assert "3.00" in page.inner_text('section[data-title="Recent accuracy"] tbody')
    assert faults == []
    assert "No earlier forecast" in daily_page(experiment, "The first day", frames[0])


def test_a_rerun_builds_nothing_and_other_settings_are_kept_beside(board, monkeypatch):
    first = kept_report(board)
    content, experiment = first.read_bytes(), board.experiment
    other = Board(Experiment(experiment.study, experiment.store, only=("persistence",)))
    assert report(other).read_bytes() == kept_report(other).read_bytes() != content
    monkeypatch.setattr(stage, "_page", None)
    monkeypatch.setattr("gtb_platform.stages.explanation.run_all", lambda _, jobs, *__: [1 / 0 for _ in jobs])
    explain(board)
    assert report(board).read_bytes() == first.read_bytes() == content


def test_the_outline_beside_the_data_is_found_and_series_give_way_to_the_size_limit(board, monkeypatch):
    explained = explain(board)
    page = stage._page(board, explained)
    np.testing.assert_array_equal(page.outline[:5], SQUARE["coordinates"][0])
    monkeypatch.setattr(stage, "MOST_BYTES", len(page.html()) - 5_000)
    assert "of the 4 nodes are drawn" in stage._page(board, explained).html()


def test_a_failed_explanation_a_bad_outline_and_a_short_period_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "1")
    (tmp_path / "land.json").write_text("not a map")
    own = "gtb_platform_tests.stages.test_report:OnlyPlainViews"
    settings = {"outline": "land.json", "explain": ["OnlyPlainViews", "rigde"]}
    board = Board(
        fit_all(small(tmp_path, models=[own, "ridge"], test="2023-03-20..2023-03-26", report=settings))
    )
    failure, unknown = explain(board).notes
    assert "no changed views, please" in failure and "Did you mean 'ridge'?" in unknown
    text = report(board).read_text("utf-8")
    assert "no changed views, please" in text and "land.json cannot be drawn" in text
    assert "No claim of significance" in text and "significantly" not in text


def test_synthetic_data_is_labelled(board):
    final = pl.concat(forecast_frames(board)).filter(pl.col("origin") == pl.max("origin"), model="final")
    assert "Synthetic data" in daily_page(
        Experiment(load_study("demo"), board.experiment.store), "Tomorrow", final
    )
    assert "Synthetic data" not in daily_page(board.experiment, "Tomorrow", final)


def test_the_families_said_never_to_adapt_are_those_with_no_update():
    for name, spec in MODELS.items():
        if spec.runtime == "numpy" or spec.family == "window":
            assert (spec.load().update is Model.update) == (spec.family in NEVER_ADAPT), name


def test_a_long_leaderboard_prints_every_name_in_a_few_lines(capsys):
    names = [f"network{index}" for index in range(68)]
    rows = pl.DataFrame({"model": ["final", *names, "persistence"], "rmse": np.arange(70.0)})
    _print_leaders(rows.with_columns(on_graph=pl.col("model").is_in(names)), "A title")
    printed = capsys.readouterr().out
    assert set(rows["model"]) <= set(printed.split()) and len(printed.splitlines()) < 35


def test_a_period_with_no_outcome_yet_gets_its_forecast_and_no_score(tmp_path):
    experiment = small(tmp_path, models=["persistence"], test="2023-04-10..2023-04-10", weather="none")
    text = report(Board(fit_all(experiment))).read_text("utf-8")
    assert "nothing is scored" in text and 'data-title="Forecast"' in text


def test_the_command_prints_the_report_and_keeps_the_scores_if_it_fails(tmp_path, monkeypatch, capsys):
    experiment = fit_all(small(tmp_path, models=["persistence"]))
    monkeypatch.setenv("GTB_HOME", str(experiment.store.home))
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(stage, "_page", lambda *_: 1 / 0)
        run(str(tmp_path / "study.yaml"))
    printed = capsys.readouterr().out
    assert "persistence" in printed and "No report was written: ZeroDivisionError" in printed
    run(str(tmp_path / "study.yaml"))
    printed, index = capsys.readouterr().out, experiment.store.home / "reports" / "grid" / "index.html"
    assert f"Report: {index}" in printed and "Data quality:" in printed and index.is_file()
