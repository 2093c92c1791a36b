import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from gtb_platform.errors import DataError
from gtb_platform.sources.services import KEY_VARIABLE, Services, quota, web
from gtb_platform.sources.services.forecasts import Question
from gtb_platform.study.feeds import FeedSettings
from gtb_platform_tests.services import FakeServices

NOW = datetime(2025, 6, 10, 8, tzinfo=UTC)
QUESTION = Question({"a": (48.0, 2.0), "b": (44.0, 5.0)}, ("temperature_2m", "wind_speed_10m"), 2)


@pytest.fixture
def fake():
    with FakeServices(NOW, days=10) as fake:
        yield fake


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr("time.sleep", slept.append)
    return slept


def connect(fake, folder, **settings):
    return Services.connect(FeedSettings(**fake.feeds | settings), folder)


def recent(services):
    return services.odre.export("eco2mix-regional-tr", NOW - timedelta(hours=3))


def test_passing_faults_are_retried_with_longer_waits(fake, tmp_path, waits):
    fake.fail("odre", 500, "broken", 503)
    rows = recent(connect(fake, tmp_path, backoff_seconds=2))
    assert len(rows) == 5 * 12 * 3
    assert [2 <= waits[0] <= 3, 4 <= waits[1] <= 5, 8 <= waits[2] <= 9] == [True] * 3


def test_the_wait_that_a_service_asks_for_is_kept(fake, tmp_path, waits):
    services = connect(fake, tmp_path)
    fake.fail("odre", 429, wait=17)
    fake.fail("open_meteo", 429, wait=23)
    recent(services), services.open_meteo.live(QUESTION)
    assert waits == [17, 23]


def test_a_long_wait_closes_the_service_to_later_processes_too(fake, tmp_path):
    fake.fail("odre", 429, wait=3600)
    with pytest.raises(DataError, match="60 minutes"):
        recent(connect(fake, tmp_path))
    with pytest.raises(DataError, match="not to be called before"):
        recent(connect(fake, tmp_path))
    assert len(fake.requests) == 1


def test_a_refusal_is_not_repeated_and_a_fault_not_for_ever(fake, tmp_path):
    fake.fail("odre", 400)
    with pytest.raises(DataError, match="answered 400"):
        recent(connect(fake, tmp_path))
    fake.down("odre", "broken")
    with pytest.raises(DataError, match="broken reply"):
        recent(connect(fake, tmp_path, attempts=3))
    assert len(fake.requests) == 1 + 3


def test_silence_and_a_closed_port_end_in_a_message(fake, tmp_path):
    fake.down("odre", "hang")
    with pytest.raises(web.UnreachableError, match="ODRE does not answer"):
        recent(connect(fake, tmp_path, timeout_seconds=0.05))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(web.UnreachableError):
            recent(connect(fake, tmp_path, odre=f"http://127.0.0.1:{unused.getsockname()[1]}"))


def test_a_reply_past_the_limit_is_refused(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(web, "MAX_BYTES", 100)
    with pytest.raises(DataError, match="limit of 100 bytes"):
        recent(connect(fake, tmp_path))


def test_each_place_counts_against_the_quota(fake, tmp_path, waits):
    client = connect(fake, tmp_path, calls_per_day=5).open_meteo
    client.live(QUESTION), client.live(QUESTION)
    with pytest.raises(DataError, match="quota of 5"):
        client.live(QUESTION)
    paced = quota.Quota(tmp_path / "paced.json", per_minute=100)
    for _ in range(3):
        with paced.turn("A service", 40):
            pass
    assert len(fake.requests) == 2
    assert len(waits) == 1 and 0 < waits[0] <= 60


def test_open_meteo_gets_one_request_at_a_time(fake, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: connect(fake, tmp_path).open_meteo.live(QUESTION), range(8)))
    assert {len(rows) for rows in replies} == {2 * 2 * 4 * 24}
    assert fake.most_at_once == 1


def test_the_key_is_sent_and_shown_nowhere(fake, tmp_path, monkeypatch, caplog):
    fake.key = "s3cr3t"
    monkeypatch.setenv(KEY_VARIABLE, fake.key)
    services = connect(fake, tmp_path)
    with caplog.at_level(logging.DEBUG), caplog.at_level(logging.DEBUG, "httpx"):
        services.open_meteo.live(QUESTION), recent(services)
        fake.down("open_meteo")
        with pytest.raises(DataError, match=r"\*\*\*") as failure:
            services.open_meteo.live(QUESTION)
    assert "apikey=***" in caplog.text
    assert fake.key not in caplog.text + str(failure.value) + "".join(map(str, map(vars, [services])))
    assert not any(fake.key.encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert all("apikey" not in query for service, _, query in fake.requests if service == "odre")


def test_offline_stops_a_request_before_it_is_sent(fake, tmp_path, monkeypatch):
    assert web.is_loopback("127.0.0.1") and not web.is_loopback(httpx.URL(FeedSettings().odre).host)
    monkeypatch.setattr(web, "is_loopback", lambda host: False)
    with pytest.raises(web.UnreachableError, match="GTB_OFFLINE"):
        recent(connect(fake, tmp_path))
    assert not fake.requests


@pytest.mark.parametrize(("day", "count"), [("2025-03-29T23:00Z", 46), ("2025-10-25T22:00Z", 48)])
def test_clock_changes_drop_the_filler_and_leave_the_absent_hour_out(tmp_path, day, count):
    start = datetime.fromisoformat(day)
    with FakeServices(start + timedelta(days=2), days=5) as fake:
        stop = start + timedelta(hours=23 if count == 46 else 25)
        rows = connect(fake, tmp_path).odre.export("eco2mix-regional-tr", start, stop)
    rows = rows.filter(variable="load", node="Bretagne").sort("time")
    assert len(rows) == count
    assert (rows["value"].to_numpy() == fake.load(rows["time"].to_numpy())[:, 7]).all()


def test_the_hours_quota_is_kept_and_comes_back(fake, tmp_path, monkeypatch):
    client = connect(fake, tmp_path, calls_per_hour=3).open_meteo
    client.live(QUESTION)
    with pytest.raises(DataError, match="quota of 3 calls an hour"):
        client.live(QUESTION)
    later = time.time() + 3601
    monkeypatch.setattr("time.time", lambda: later)
    assert len(client.live(QUESTION)) and len(fake.requests) == 2


@pytest.mark.parametrize(("spent", "until"), [("Hourly", "2025-06-10 09:00"), ("Daily", "2025-06-11 00:00")])
def test_a_429_that_only_names_the_quota_is_waited_out(fake, tmp_path, waits, monkeypatch, spent, until):
    monkeypatch.setattr("time.time", lambda: NOW.timestamp() + 600)
    client = connect(fake, tmp_path).open_meteo
    fake.fail("open_meteo", "Minutely", spent)
    with pytest.raises(quota.QuotaError, match=spent):
        client.live(QUESTION)
    with pytest.raises(quota.QuotaError, match=f"before {until} UTC"):
        client.live(QUESTION)
    assert waits == [60] and len(fake.requests) == 2


@pytest.mark.parametrize("places", [1, 2])
def test_a_run_that_the_service_lacks_is_empty_and_other_refusals_are_errors(fake, tmp_path, places):
    client, run = connect(fake, tmp_path).open_meteo, datetime(2025, 6, 8, tzinfo=UTC)
    question = replace(QUESTION, places=dict(list(QUESTION.places.items())[:places]))
    fake.lost_runs = {run}
    assert client.run(question, run).is_empty() and len(fake.requests) == 1
    fake.fail("open_meteo_runs", 400)
    with pytest.raises(web.RefusedError):
        client.run(question, run)


def test_a_variable_that_the_model_lacks_costs_no_other(fake, tmp_path):
    fake.lacking = {"wind_speed_10m"}
    assert set(connect(fake, tmp_path).open_meteo.live(QUESTION)["variable"]) == {"temperature"}
