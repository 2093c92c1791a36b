import os
import pickle
import shutil
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from gtb_platform.stages import scoring
from gtb_platform.stages.board import Board
from gtb_platform.stages.daily import monitoring, pinning, polling, pruning, states, timing
from gtb_platform.stages.daily.reproducing import reproduce
from gtb_platform.stages.fitting import Task, model_key
from gtb_platform.windows import Window
from gtb_platform_tests.grids import fit_all, grid_frame
from gtb_platform_tests.made_up_france import sky
from gtb_platform_tests.services import FakeServices


def entries(store, kind):
    return {path.name for path in store.path(kind, "").glob("*")}


def age(store, days):
    then = time.time() - days * 86_400
    for path in store.home.rglob("*"):
        os.utime(path, (then, then))


def test_old_work_goes_and_recent_work_scores_pins_and_issues_stay(desk):
    desk.settings = {"models": ["ridge"]}
    issued, line, store = [desk.issue(day) for day in (20, 21, 22)], desk.line, desk.line.store
    pinning.pin(line, issued[0].day)
    tables = scoring.scoring(Board(fit_all(desk.open())))
    old = entries(store, "forecasts")
    age(store, 20)
    assert not pruning.clear_old(store, timedelta(10), dry=True)["model states of stopped daily runs"]
    age(store, 40)
    desk.settings = {"models": ["persistence"]}
    fit_all(desk.open())
    recent = entries(store, "forecasts") - old
    counted = pruning.clear_old(store, timedelta(30), dry=True)
    before = pruning.size(store.home)
    assert pruning.clear_old(store, timedelta(30)) == counted and all(counted.values())
    assert before - pruning.size(store.home) == sum(counted.values())
    assert entries(store, "forecasts") == recent and len(entries(store, "models")) == len(recent) == 3
    assert [path.parent.name for path in line.folder.rglob("*.pickle")] == list(line.pinned().values())
    assert (tables / "leaderboard.parquet").exists() and reproduce(line, issued[2]).difference == 0


def test_of_two_fits_of_one_window_the_newer_stays_and_a_dropped_model_keeps_none(desk):
    desk.settings = {"models": ["ridge"], "windows": {"length": "week", "warmup": "0d"}}
    for scale in (1, 1.01, 1.02, 1.03):
        desk.frame = grid_frame(2).with_columns(demand=scale * grid_frame(2)["demand"])
        desk.issue(20, "Revised.")
        known = desk.open().as_of(datetime(2023, 3, 19, 23, tzinfo=UTC))
        task = Task(Window(date(2023, 3, 20), date(2023, 3, 26)), known.fits[0])
        assert entries(known.store, "models") == {model_key(known, task)}
    desk.line.note("round", 50)
    pruning.prune(desk.line, known.study)
    assert not list(known.store.home.rglob("*.pickle"))


def test_data_read_by_a_repeated_run_is_pruned_too(desk):
    desk.settings = {"models": ["persistence"]}
    desk.issue(21)
    for update in range(7):
        desk.frame = grid_frame().with_columns(demand=update + 1 + grid_frame()["demand"])
        monitoring.rescore(desk.line, desk.open())
    desk.issue(22)
    assert len(entries(desk.line.store, "data")) <= 10


def test_days_and_hybrids_share_their_filters_covariance_and_a_damaged_one_is_made_again(desk, twin):
    hybrid = {"model": "persistence", "name": "hybrid", "residuals_of": "kalman"}
    desk.settings = twin.settings = {
        "models": ["kalman", hybrid],
        "windows": {"length": "week", "warmup": "0d"},
    }
    desk.frame = twin.frame = grid_frame(2)
    for day in (20, 21, 22, 23):
        desk.issue(day)
    line = desk.line
    kept = list(line.folder.rglob("*.pickle"))
    apart = sum(len(pickle.dumps(states.load(line, path))) for path in kept)
    assert len(kept) == 6 and pruning.size(line.folder) < apart / 3
    assert not states.unused(line, set())
    for path in (line.folder / "arrays").iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    assert desk.issue(24).rows["forecast"].equals(twin.issue(24).rows["forecast"])
    newest = max(line.folder.rglob("*.pickle"), key=lambda path: path.parent.name)
    assert states.load(line, newest)


def test_a_growing_table_with_live_weather_forecasts_leaves_no_entry_behind(desk, monkeypatch):
    grid = grid_frame(nodes=1, days=24, start=datetime(2025, 5, 21, tzinfo=UTC))
    warmth = sky(grid["time"].to_numpy(), np.array([[45.0, 3.0]]))["temperature_2m"][:, 0]
    with FakeServices(datetime(2025, 6, 10, 8, tzinfo=UTC)) as fake:
        monkeypatch.setattr(timing, "now", lambda: fake.now)
        desk.settings = {
            "feeds": fake.feeds | {"place": [45, 3]},
            "origin": "10:00",
            "models": ["persistence"],
        }
        for day in (11, 12, 13):
            desk.frame = grid.with_columns(temperature=warmth).filter(pl.col("time") < fake.now)
            polling.poll(desk.line, desk.open())
            assert desk.issue(date(2025, 6, day)).record["weather_mode"] == "forecast"
            fake.now += timedelta(1)
    stored = {f"{kind}/{name}" for kind in ("data", "runs") for name in entries(desk.line.store, kind)}
    assert stored == set(desk.line.recall("entries"))


def test_a_first_fit_whose_walk_did_not_end_is_kept_for_tomorrow(desk):
    desk.settings = {"models": ["ridge"]}
    desk.issue(20)
    [ledger] = desk.line.folder.glob("steps/*")
    for step in ledger.glob("[0-9]*"):
        shutil.rmtree(step)
    fits = entries(desk.line.store, "models")
    pruning.prune(desk.line, desk.open().study)
    assert len(fits) == 1 and entries(desk.line.store, "models") == fits
