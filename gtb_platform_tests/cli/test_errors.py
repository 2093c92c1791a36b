import socket

import pytest

from gtb_platform.store import FORMAT, write_json
from gtb_platform_tests.grids import grid_frame, write_study


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run dmeo", "Did you mean 'demo'?"),
        ("run demo --models rigde", "Did you mean 'ridge'?"),
        ("run demo --set graph.methd=dtw", "Did you mean 'method'?"),
        ("run demo --test yesterday", "'yesterday' is not a date"),
        ("run demo --out f.xlsx", ".parquet or .csv"),
        ("run paper_load --input nowhere", "nowhere does not exist"),
        ("run paper_load --input empty", "No regional eCO2mix values"),
        ("run study.yaml --set data.path=gird.parquet", "Did you mean 'grid.parquet'?"),
        ("run study.yaml --test 2031", "The data runs from 2023-01-01"),
        ("inspect nowhere", "nowhere does not exist"),
        ("inspect empty", "holds no files"),
        ("inspect grid.parquet --set timzone=UTC", "Did you mean 'timezone'?"),
        ("inspect grid.parquet --out grid.parquet", "would overwrite"),
    ],
)
def test_a_mistake_gives_a_message_and_a_failing_status(gtb, tmp_path, monkeypatch, arguments, message):
    write_study(tmp_path, grid_frame(nodes=2, days=20))
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    status, printed = gtb(*arguments.split())
    assert status == 1 and message in printed and "Traceback" not in printed


def test_a_newer_store_is_refused(gtb, tmp_path):
    write_json(tmp_path / "home" / "store" / "format.json", {"format": FORMAT + 1})
    status, printed = gtb("run", "demo")
    assert status == 1 and "Upgrade" in printed


def test_a_port_in_use_is_named(gtb):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, printed = gtb("ui", "--port", taken.getsockname()[1])
    assert status == 1 and "--port" in printed
