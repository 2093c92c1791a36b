import pickle
import shutil
import socket
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import DataError
from gtb_platform.orchestration.resources import ServicesResource
from gtb_platform.sources.france.places import STATIONS, coordinates
from gtb_platform.stages import feeds
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.feeds.archive import Archive, scan
from gtb_platform.study.study import Study
from gtb_platform_tests.made_up_france import sky
from gtb_platform_tests.services import DAY, HOUR, FakeServices

NOW = datetime(2025, 6, 10, 7, 50, tzinfo=UTC)
"""Ten minutes before the origin."""


@pytest.fixture
def fake():
    with FakeServices(NOW, days=40, consolidation=8 * DAY) as fake:
        yield fake


def opened(fake, home, **settings):
    return Experiment.open(Study.model_validate(fake.study(**settings)), home)


def plain(fake, home, **settings):
    return opened(fake, home, feeds={"weather_forecasts": None} | settings.pop("feeds", {}), **settings)


def refreshed(experiment, fake):
    return {state.name: state for state in feeds.refresh(experiment, fake.now)}


def archived(experiment):
    return sorted((experiment.store.home / "store" / "archive").rglob("*.parquet"))


def tomorrow(known):
    """The label and [slot, station] temperature that the next origin gets, and the truth."""
    origin = np.array([np.datetime64(known.moment.date() + DAY).astype(int)])
    cuts = known.data.view("load", "nodes", origin[0]).cuts(origin)
    truth = sky(cuts.times(cuts.block)[0], coordinates(STATIONS))["temperature_2m"]
    return known.data.weather_modes(origin)[0], cuts.stations("temperature", cuts.block)[0], truth


def test_a_repeat_stores_nothing_and_a_new_day_asks_for_little(fake, tmp_path):
    experiment = opened(fake, tmp_path, feeds={"past_runs": "2d"})
    fake.fail("odre", 429, 500, "broken")
    fake.fail("open_meteo", "broken")
    states = feeds.refresh(experiment, NOW, ServicesResource().connect(experiment))
    assert [state.error for state in states] == [None] * 6
    assert states[0].latest == datetime(2025, 6, 10, 6, 30, tzinfo=UTC)
    before = archived(experiment)
    fake.now += timedelta(minutes=1)
    fake.requests.clear()
    assert feeds.refresh(experiment, fake.now) == states
    assert archived(experiment) == before
    asked = [query["where"] for service, _, query in fake.requests if service == "odre"]
    assert len(asked) == 4 and all("2025-05-29" in where or "2025-06-07" in where for where in asked)
    assert "open_meteo_runs" not in [request[0] for request in fake.requests]


def test_every_version_is_kept_and_the_past_is_rebuilt_from_the_archive_alone(fake, tmp_path):
    experiment = plain(fake, tmp_path)
    stamp = datetime(2025, 6, 9, 12, tzinfo=UTC)
    refreshed(experiment, fake)
    then = experiment.as_of(NOW).ingested("series")
    values, row = np.array(then.panel.values["load"]), then.panel.rows_before(np.datetime64("2025-06-09T12"))
    fake.now += DAY
    fake.revise(stamp, stamp + HOUR / 2, 1.01, region=0)
    fake.revise(stamp + DAY, stamp + DAY + HOUR, 0, region=1)
    refreshed(experiment, fake)
    versions = scan(Archive(experiment.store, "eco2mix-regional-tr").batches())
    versions = versions.filter(variable="load", node="Île-de-France", time=stamp).collect()
    assert versions["arrived"].to_list() == [NOW, NOW + DAY]

    now = experiment.as_of(fake.now).ingested("series")
    assert now.panel.values["load"][row, 0] == round(values[row, 0] * 1.01)
    assert np.isnan(now.panel.sound("load")[row + 48 : row + 50, 1]).all()
    assert "as arrived by 2025-06-11 07:50 UTC" in now.summary["version"]["label"]
    assert "load_forecast" in now.published.values

    assert then.folder in feeds.caches(experiment.store)
    for folder in feeds.caches(experiment.store):
        shutil.rmtree(folder)
    fake.requests.clear()
    again = pickle.loads(pickle.dumps(experiment.as_of(NOW + HOUR))).ingested("series")
    assert again.folder == then.folder and not fake.requests
    np.testing.assert_array_equal(again.panel.values["load"], values)


def test_an_arrival_cannot_be_dated_into_the_past(tmp_path, fake):
    archive = Archive(plain(fake, tmp_path).store, "feed")
    rows = pl.DataFrame({"time": [NOW, NOW + HOUR, NOW + HOUR], "value": [1.0, 2.0, 3.0]})
    assert archive.append(rows, NOW) == 1
    assert archive.append(rows[:1].with_columns(value=5.0), NOW - DAY) == 1
    assert archive.append(rows[:1], NOW + DAY) == 1
    assert [len(archive.batches(moment)) for moment in (NOW - HOUR, NOW, None)] == [0, 2, 3]


def test_a_stall_shows_in_the_state_and_is_caught_up_and_a_dead_service_stops_no_other(fake, tmp_path):
    experiment = plain(fake, tmp_path)
    first = refreshed(experiment, fake)
    fake.stall("odre")
    fake.now += 5 * DAY
    fake.down("synop")
    stalled = refreshed(experiment, fake)
    assert stalled["series"] == first["series"]
    assert stalled["weather"].latest == first["weather"].latest and "500" in stalled["weather"].error
    fake.stall("odre", False)
    assert refreshed(experiment, fake)["series"].latest == first["series"].latest + 5 * DAY
    assert np.isfinite(experiment.as_of(fake.now).ingested("series").panel.values["load"]).all()


def test_the_new_years_file_may_be_missing(tmp_path):
    with FakeServices(datetime(2026, 1, 1, 9, tzinfo=UTC), days=5) as fake:
        state = refreshed(plain(fake, tmp_path), fake)["weather"]
    assert (state.latest, state.error) == (datetime(2025, 12, 31, 6, tzinfo=UTC), None)


def test_history_is_brought_to_the_level_of_real_time(fake, tmp_path):
    fake.offset = 1000
    experiment = plain(fake, tmp_path)

    def error(known):
        series = known.ingested("series")
        gap = (series.panel.values["load"] - fake.load(series.panel.times)).sum(axis=1)
        return series.summary, gap

    refreshed(experiment, fake)
    summary, gap = error(experiment.as_of(NOW))
    assert summary["version"]["level_gap"]["method"] == "seam"
    assert -700 < gap[:960].mean() < 0 and not gap[-7 * 48 :].any()
    fake.now += 4 * DAY
    refreshed(experiment, fake)
    summary, gap = error(experiment.as_of(fake.now))
    assert summary["version"]["level_gap"]["method"] == "overlap"
    assert np.abs(gap).max() < 15 and not gap[-11 * 48 :].any()
    assert summary["checks"]["national_total"]["passed"]
    assert error(experiment.as_of(NOW))[0]["version"]["level_gap"]["method"] == "seam"

    earlier = plain(fake, tmp_path, test="2025-05-20..2025-05-25")
    summary, gap = error(earlier)
    assert summary["version"]["target"] == "final" and gap[:960].mean() == pytest.approx(-1000, abs=5)


def test_forecasts_are_corrected_towards_the_stations(fake, tmp_path):
    fake.forecast_bias = 3
    experiment = opened(
        fake, tmp_path, feeds={"past_runs": "7d"}, data={"known_ahead": ["temperature", "wind_direction"]}
    )
    refreshed(experiment, fake)
    known = experiment.as_of(NOW)
    mode, corrected, truth = tomorrow(known)
    raw = tomorrow(opened(fake, tmp_path, feeds={"correction": 0}).as_of(NOW))[1]
    assert mode == "forecast"
    assert np.abs(raw - truth).mean() > 1.2 and np.abs(corrected - truth).mean() < 0.45
    assert list(known.data.runs.values) == ["temperature", "wind_east", "wind_north"]
    assert known.data.runs.issued[-2:].tolist() == [datetime(2025, 6, 10, 6), datetime(2025, 6, 10, 7, 50)]


def test_weather_stays_sound_and_truly_labelled_as_feeds_fail(fake, tmp_path):
    experiment = opened(fake, tmp_path, feeds={"past_runs": 0})
    found = []
    for days, down in [
        (0, ["open_meteo"]),
        (1, []),
        (1, ["open_meteo", "synop"]),
        (9, ["open_meteo", "synop"]),
    ]:
        fake.now += days * DAY
        for service in ("open_meteo", "synop"):
            fake.down(service, 500 if service in down else None)
        assert bool(refreshed(experiment, fake)["weather_forecast"].error) == bool(down)
        mode, given, truth = tomorrow(experiment.as_of(fake.now))
        last_day = experiment.as_of(fake.now).data.stations.values["temperature"][-8:]
        if mode == "forecast":
            assert np.abs(given - truth).mean() < 1
        else:
            assert last_day.mean(1).min() < given.mean() < last_day.mean(1).max()
        assert np.ptp(given, axis=0).min() > 3
        found.append(mode)
    assert found == ["none", "forecast", "forecast", "none"]


def test_a_backtest_downloads_what_it_lacks_once(fake, tmp_path):
    settings = {
        "test": "2025-06-02..2025-06-03",
        "windows": {"length": "once", "warmup": 0},
        "feeds": {"correction": "1d"},
    }
    experiment = opened(fake, tmp_path, **settings)
    origins = experiment.data.clock.origins(*experiment.study.test)
    assert experiment.data.weather_modes(origins).tolist() == ["forecast"] * 2
    assert len(experiment.data.series) > 39 * 48
    fake.requests.clear()
    assert opened(fake, tmp_path, **settings).data is experiment.data
    assert not fake.requests

    # Hours after the test period, its last day of observations was not out yet.
    experiment.store.note("feeds", "synop", {"2025": {"asked": "2025-06-04T06:00:00+00:00"}})
    opened(fake, tmp_path, **settings).ingested("weather")
    assert [request[0] for request in fake.requests] == ["synop"]


def test_with_no_network_it_says_what_to_fetch_and_then_reads_it(fake, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = {"odre": f"http://127.0.0.1:{unused.getsockname()[1]}"}
        with pytest.raises(
            DataError, match=r"(?s)2025 to 2025.*eco2mix-regional-cons-def.*synop_"
        ) as failure:
            plain(fake, tmp_path, feeds=closed).ingested("series")
        folder = tmp_path / "downloads" / "france"
        assert str(folder) in str(failure.value)
        folder.mkdir(parents=True)
        body = fake.answer("odre", "catalog/datasets/eco2mix-regional-cons-def/exports/parquet", {}, {})[1]
        (folder / "export.parquet").write_bytes(body)
        assert len(plain(fake, tmp_path, feeds=closed).ingested("series").panel) == 32 * 48


def test_files_arrive_at_their_stamp_plus_the_delay_and_nothing_is_fetched(fake, tmp_path):
    folder = tmp_path / "input"
    folder.mkdir()
    for name, service, path in [
        ("load.parquet", "odre", "catalog/datasets/eco2mix-regional-cons-def/exports/parquet"),
        ("synop_2025.csv.gz", "synop", "synop_2025.csv.gz"),
    ]:
        (folder / name).write_bytes(fake.answer(service, path, {}, {})[1])
    fake.requests.clear()
    experiment = Experiment.open(Study.model_validate(fake.study()), tmp_path / "home", [folder])
    moment = datetime(2025, 5, 25, 8, tzinfo=UTC)
    assert [(state.name, state.latest, state.error) for state in feeds.refresh(experiment, moment)] == [
        ("series", moment - 1.5 * HOUR, None),
        ("weather", moment - 29 * HOUR, None),
        ("weather_forecast", None, None),
    ]
    known = experiment.as_of(moment)
    mode, given, truth = tomorrow(known)
    assert known.data.series.times[-1] == np.datetime64("2025-05-25T06:30")
    assert mode == "observed" and np.abs(given - truth).mean() < 0.25
    assert not fake.requests

    assert known.ingested("series").folder in feeds.caches(experiment.store)
    (folder / "load.parquet").unlink()
    assert known.ingested("series").folder not in feeds.caches(experiment.store)


def test_a_past_run_that_is_null_or_lost_does_not_keep_older_ones_out(fake, tmp_path):
    fake.null_runs = {datetime(2025, 6, 7, tzinfo=UTC)}
    fake.lost_runs = {datetime(2025, 6, 9, tzinfo=UTC)}
    experiment = opened(fake, tmp_path, feeds={"past_runs": "5d"})
    assert refreshed(experiment, fake)["weather_forecast"].error is None
    kept = (
        scan([path for path in archived(experiment) if "open-meteo" in str(path)]).filter("exact").collect()
    )
    assert sorted(kept["run"].dt.day().unique()) == [6, 8, 10]


def test_the_quota_held_back_from_older_runs_serves_todays(fake, tmp_path):
    experiment = opened(fake, tmp_path, feeds={"calls_per_day": 4 * len(STATIONS)})
    refreshed(experiment, fake)
    assert [query["run"] for _, _, query in fake.requests if "run" in query] == ["2025-06-10T00:00"]
    assert fake.requests[0][0] == "open_meteo"


def test_an_old_year_that_fails_or_is_empty_is_asked_again_and_keeps_no_other_out(fake, tmp_path):
    experiment = plain(fake, tmp_path, since="2023-12-01", feeds={"history": "600d"})
    for _ in range(2):
        fake.requests.clear()
        states = refreshed(experiment, fake)
        assert "no values of 2023" in states["series_history"].error and "404" in states["weather"].error
        assert states["series_history"].latest == datetime(2025, 6, 1, 23, 30, tzinfo=UTC)
        assert states["weather"].latest == datetime(2025, 6, 9, 6, tzinfo=UTC)
