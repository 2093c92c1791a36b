import json
import os
import signal
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from zoneinfo import ZoneInfo

import dagster as dg
import numpy as np
import polars as pl
import pytest
import yaml

from gtb_platform.orchestration.catalogue import load_definitions
from gtb_platform.orchestration.launch import why_failed
from gtb_platform.stages.daily import issues, monitoring, polling, timing
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.daily.reproducing import reproduce
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.feeds import refresh
from gtb_platform.store import Store
from gtb_platform.study.loading import validated
from gtb_platform.study.study import Study
from gtb_platform_tests.grids import grid_frame, write_study
from gtb_platform_tests.moody import moody
from gtb_platform_tests.mornings import scheduled_run
from gtb_platform_tests.processes import eventually, started
from gtb_platform_tests.services import FakeServices

PARIS = ZoneInfo("Europe/Paris")
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


@pytest.fixture(scope="module")
def builtin(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GTB_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("GTB_STUDIES", "france_live,demo")
        return load_definitions()


@pytest.mark.parametrize("day", ["2026-01-15", "2026-07-15", "2026-03-28", "2026-03-29", "2026-10-25"])
@pytest.mark.parametrize("clock", ["00:30", "10:00"])
def test_tomorrows_partition_exists_and_is_the_one_requested(builtin, day, clock):
    now = datetime.fromisoformat(f"{day}T{clock}").replace(tzinfo=PARIS)
    tomorrow = str(now.date() + DAY)
    assert builtin.resolve_job_def("france_live_daily").partitions_def.get_partition_keys(now)[-1] == tomorrow
    context = dg.build_schedule_context(
        scheduled_execution_time=now, repository_def=builtin.get_repository_def()
    )
    (request,) = (
        builtin.resolve_schedule_def("france_live_daily_schedule").evaluate_tick(context).run_requests
    )
    assert request.partition_key == tomorrow and int(request.tags["dagster/priority"]) > 0


def test_schedules_fire_at_the_origin_and_are_off_until_turned_on(builtin):
    for name, cron, deadline in (
        ("france_live", "0 10 * * *", "1 11 * * *"),
        ("demo", "0 0 * * *", "1 1 * * *"),
    ):
        schedule = builtin.resolve_schedule_def(f"{name}_daily_schedule")
        assert (schedule.cron_schedule, schedule.execution_timezone) == (cron, "Europe/Paris")
        assert schedule.default_status == dg.DefaultScheduleStatus.STOPPED
        key = dg.AssetKey([name, "daily_forecast"])
        assert builtin.resolve_assets_def(key).specs_by_key[key].freshness_policy.deadline_cron == deadline


@contextmanager
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret", received
        server.shutdown()


class Operation:
    """A live study under its schedule, against the imitated services."""

    def __init__(self, home, fake, alerts):
        self.home, self.fake, self.alerts = home, fake, alerts
        self.line, self.instance = Line(Store.open(home), "live"), dg.DagsterInstance.ephemeral()
        self.frozen = {}

    def configure(self, **settings):
        self.study = getattr(self, "study", None) or self.fake.study(models=["ridge", moody(self.home)])
        (self.home / "studies").mkdir(exist_ok=True)
        (self.home / "studies" / "live.yaml").write_text(yaml.safe_dump(self.study | settings))

    def run(self, days_later=1):
        """The issue, and the checks that failed. Nothing that was issued before may have changed."""
        self.fake.now += days_later * DAY
        result = scheduled_run(load_definitions(), "live", self.fake.now, self.instance)
        files = self.issued_files()
        assert self.frozen.items() <= files.items()
        self.frozen = files
        failed = {check.check_name for check in result.get_asset_check_evaluations() if not check.passed}
        return issues.find(self.line, self.fake.now.date() + DAY), failed

    def truth(self, rows):
        return self.fake.load(rows["time"].dt.replace_time_zone(None).to_numpy()).sum(axis=1)

    def issued_files(self):
        return {path: path.read_bytes() for path in self.line.published.glob("*/v*/*")}

    def assert_every_day_is_out(self, first, rows):
        days = [first + DAY * index for index in range(len(rows))]
        assert issues.days(self.line) == days
        for day, count in zip(days, rows, strict=True):
            issue = issues.find(self.line, day)
            csv = pl.read_csv(issue.folder / "forecast.csv")
            assert issue.version == 1 and len(csv) == len(csv.unique(["node", "time"])) == 13 * count
            assert csv["local_time"].str.starts_with(str(day)).all()
            assert (csv["q05"] < csv["q95"]).all()
            total = issue.forecast.filter(node="total")
            assert np.abs(total["forecast"].to_numpy() / self.truth(total) - 1).mean() < 0.08


@pytest.fixture
def operate(tmp_path, monkeypatch):
    @contextmanager
    def operation(now):
        services = FakeServices(now.replace(tzinfo=PARIS), days=50, consolidation=30 * DAY)
        with services as fake, webhook() as (address, alerts):
            for name, value in {"GTB_HOME": tmp_path, "GTB_STUDIES": "", "GTB_WEBHOOK": address}.items():
                monkeypatch.setenv(name, str(value))
            monkeypatch.setattr(timing, "now", lambda: fake.now)
            found = Operation(tmp_path, fake, alerts)
            found.configure()
            yield found

    return operation


def test_spring_with_failing_services_false_zeros_a_revision_and_a_kill(operate):
    with operate(datetime(2026, 3, 26, 10)) as live:
        fake = live.fake
        fake.fail("odre", 429, 500)
        fake.fail("open_meteo", "broken", 429)
        first, failed = live.run(0)
        assert not failed and first.record["timing"] == "on_time"
        assert first.forecast["provisional"].all() and set(first.forecast["weather_mode"]) == {"forecast"}

        noon = fake.now.astimezone(UTC) + 2 * HOUR
        fake.revise(noon, noon + HOUR, 0)
        fake.fail("odre", "broken")
        fake.fail("synop", 500)
        assert not live.run()[1]
        scored = monitoring.scores(live.line)
        assert (scored["mape"] < 10).all() and set(scored["model"]) == {"final", "persistence", "published"}

        (live.home / "mood").write_text("hang")
        fake.now += DAY
        command = [sys.executable, "-m", "gtb_platform_tests.mornings", "live", fake.now.isoformat()]
        with started(command, live.home / "log", {}) as process:
            eventually(lambda: (live.home / "hanging").exists() or process.poll() is not None, "retraining")
            os.kill(process.pid, signal.SIGKILL)
            process.wait()
        assert [issue.version for issue in issues.versions(live.line, date(2026, 3, 29))] == [issues.FALLBACK]
        assert len(pl.read_csv(live.line.published / "latest.csv")) == 13 * 46
        (live.home / "mood").unlink()
        assert not live.run(0)[1]

        revised = noon + 16 * HOUR, noon + 20 * HOUR
        fake.revise(*revised, 1.02)
        last, failed = live.run()
        total = issues.find(live.line, date(2026, 3, 27)).forecast.filter(node="total")
        truth = live.truth(total) * np.where(total["time"].is_between(*revised, "left"), 1.02, 1)
        bias = monitoring.scores(live.line).filter(day=date(2026, 3, 27), model="final")["bias"].item()
        assert not failed and bias == pytest.approx(np.mean(total["forecast"].to_numpy() - truth), abs=3)

        def stored():
            return (
                live.issued_files(),
                set(live.line.folder.glob("steps/*/*")),
                monitoring.scores(live.line).rows(),
            )

        before = stored()
        live.run(0)
        assert stored() == before
        live.assert_every_day_is_out(date(2026, 3, 27), [48, 48, 46, 48])
        assert reproduce(live.line, issues.find(live.line, date(2026, 3, 29))).matches
        assert not live.alerts and "secret" not in json.dumps(last.record)
        assert (live.line.published / "index.html").exists()


def test_autumn_with_a_two_day_stall_a_missed_morning_and_a_hung_fit(operate):
    with operate(datetime(2026, 10, 21, 10)) as live:
        # A replay has left its folder behind, which must not keep the schedule from the feeds.
        (live.home / "replayed").mkdir()
        live.line.store.note("inputs", "live", [live.home / "replayed"])
        live.run(0)
        live.fake.stall("odre")
        for hours in (23.5, 47.5):
            issue, failed = live.run()
            assert failed == {"sound"} and f"last {hours} h of load" in issue.reasons[0]
        live.fake.stall("odre", False)

        # Sunday's run is the first of a new window. Saturday's never started.
        live.configure(daily={"deadline": "1min"})
        (live.home / "mood").write_text("hang")
        issue, _ = live.run(2)
        assert any(
            "Moody serves an earlier model" in reason and "time limit" in reason for reason in issue.reasons
        )
        assert set(issue.record["models"]) == {"ridge", "Moody"}
        assert issues.find(live.line, date(2026, 10, 25)).record["timing"] == "late"

        live.configure()
        (live.home / "mood").unlink()
        assert not live.run()[1]
        live.assert_every_day_is_out(date(2026, 10, 22), [48, 48, 48, 50, 48, 48])
        assert [(alert["day"], alert["status"]) for alert in live.alerts] == [
            (f"2026-10-{day}", "warning") for day in (23, 24, 26)
        ]


def test_a_run_that_fails_or_dies_is_reported_once(tmp_path, monkeypatch):
    with webhook() as (address, alerts):
        write_study(tmp_path / "studies", daily={"webhook": address})
        monkeypatch.setenv("GTB_HOME", str(tmp_path))
        monkeypatch.setenv("GTB_STUDIES", "")
        definitions, instance = load_definitions(), dg.DagsterInstance.ephemeral()
        job, sensor = (
            definitions.resolve_job_def("grid_daily"),
            definitions.resolve_sensor_def("grid_daily_failure"),
        )
        assert sensor.default_status == dg.DefaultSensorStatus.RUNNING
        failed = job.execute_in_process(instance=instance, partition_key="2024-01-01", raise_on_error=False)
        died = instance.create_run_for_job(job, tags={"dagster/partition": "2024-01-02"})
        events = failed.get_run_failure_event(), instance.report_run_failed(died, "It ran too long.")
        for run, event in zip((failed.dagster_run, died) * 2, events * 2, strict=True):
            sensor(dg.build_run_status_sensor_context(sensor.name, event, instance, run).for_run_failure())
    assert [(alert["day"], alert["status"]) for alert in alerts] == [
        ("2024-01-01", "failed"),
        ("2024-01-02", "failed"),
    ]
    assert "cannot be forecast" in alerts[0]["text"] and "too long" in alerts[1]["text"]


def test_a_gap_in_the_data_costs_a_backfill_only_its_own_days(tmp_path, monkeypatch):
    gap = pl.col("time").is_between(
        datetime(2023, 2, 28, 23, tzinfo=UTC), datetime(2023, 3, 16, 22, tzinfo=UTC)
    )
    write_study(
        tmp_path / "studies",
        grid_frame(2).filter(~gap),
        models=["persistence"],
        test="2023-03-13..2023-03-26",
    )
    monkeypatch.setenv("GTB_HOME", str(tmp_path))
    monkeypatch.setenv("GTB_STUDIES", "")
    instance, job = dg.DagsterInstance.ephemeral(), load_definitions().resolve_job_def("grid_daily")
    tags = {
        "dagster/asset_partition_range_start": "2023-03-14",
        "dagster/asset_partition_range_end": "2023-03-19",
    }
    result = job.execute_in_process(instance=instance, tags=tags, raise_on_error=False)
    out = [str(day) for day in issues.days(Line(Store.open(tmp_path), "grid"))]
    assert out == ["2023-03-14", "2023-03-18", "2023-03-19"]
    assert instance.get_materialized_partitions(dg.AssetKey(["grid", "daily_forecast"])) == set(out)
    assert "3 not (2023-03-15 to 2023-03-17)" in why_failed(result)


def test_benchmarks_and_the_papers_studies_have_nothing_daily(tmp_path, monkeypatch):
    monkeypatch.setenv("GTB_HOME", str(tmp_path))
    monkeypatch.setenv("GTB_STUDIES", "chickenpox,paper_load,paper_netload,france")
    found = load_definitions()
    names = [part.name for part in (*found.schedules, *found.sensors, *found.resolve_all_job_defs())]
    names += [spec.group_name for spec in found.resolve_all_asset_specs()]
    assert {name.partition("_daily")[0] for name in names if "_daily" in name} == {"france"}


def test_what_another_study_archives_during_the_poll_is_seen(tmp_path, monkeypatch):
    with FakeServices(datetime(2026, 3, 10, 9, tzinfo=UTC), days=20) as fake:
        monkeypatch.setattr(timing, "now", lambda: fake.now)
        experiment = Experiment.open(validated(Study, fake.study(), "live"), tmp_path)
        line = Line.of(experiment)
        polling.poll(line, experiment)
        fake.now += DAY

        def overtaken(experiment, now, services):
            fake.now += timedelta(seconds=1)
            refresh(experiment, fake.now)
            return refresh(experiment, now, services)

        monkeypatch.setattr(polling, "refresh", overtaken)
        polling.poll(line, experiment)
    assert polling.current(line, experiment).data.series.times[-1] > np.datetime64("2026-03-11T06:00")
