"""`gtb run` stopped in the middle of a fit, in each way, and then run again."""

import os
import signal

import dagster as dg
import polars as pl
import psutil
import pytest

from gtb_platform.orchestration.instance import shared_instance
from gtb_platform.store import Store
from gtb_platform_tests.grids import grid_frame, write_study
from gtb_platform_tests.processes import GTB, eventually, is_gone, started


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopping")
    # The slowest fit starts first, so gam is done by the time that the other one waits.
    models = ["gam", "gtb_platform_tests.unruly_models:Waits"]
    write_study(folder, grid_frame(nodes=2), models=models, windows={"length": "once", "warmup": "0d"})
    return folder


@pytest.fixture(autouse=True)
def own_instance(monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)


def command(folder, name):
    arguments = [*GTB, "run", folder / "study.yaml", "--out", folder / f"{name}.parquet"]
    return started(arguments, folder / f"{name}.log", {"GTB_HOME": folder / "home", "GATE": folder})


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGTERM, 130), (os.kill, signal.SIGKILL, -9)],
    ids=["ctrl-c", "terminated", "killed"],
)
def test_a_stopped_run_leaves_no_worker_and_no_started_run(folder, send, number, status):
    (folder / "fitting").unlink(missing_ok=True)
    with command(folder, "stopped") as process:
        eventually(lambda: (folder / "fitting").exists() or process.poll() is not None, "the fit")
        assert process.poll() is None, (folder / "stopped.log").read_text()
        with shared_instance(Store.open(folder / "home")) as instance:
            assert instance.get_runs(limit=1)[0].status == dg.DagsterRunStatus.STARTED
        workers = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, number)
        assert process.wait(200) == status
        eventually(lambda: all(map(is_gone, workers)), "the workers to end", 60)
    assert workers and "Traceback" not in (folder / "stopped.log").read_text()
    with shared_instance(Store.open(folder / "home")) as instance:
        assert instance.get_runs(limit=1)[0].status == dg.DagsterRunStatus.FAILURE
        assert all(run.is_finished for run in instance.get_runs())
        assert "Waits|2023-03-20" not in instance.get_materialized_partitions(
            dg.AssetKey(["grid", "forecasts"])
        )


def test_two_runs_at_once_resume_and_share_the_work(folder):
    models = folder / "home" / "store" / "models"
    kept = {path: path.stat().st_mtime_ns for path in models.glob("*/models.pickle")}
    (folder / "fitting").unlink(missing_ok=True)
    with command(folder, "one") as one, command(folder, "two") as two:
        logs = [folder / "one.log", folder / "two.log"]
        eventually(lambda: all("Fitting" in log.read_text() for log in logs), "both runs to fit")
        (folder / "open").touch()
        assert (one.wait(300), two.wait(300)) == (0, 0), [log.read_text() for log in logs]
    assert len((folder / "fitting").read_text().split()) == 1
    assert len(list(models.glob("*/models.pickle"))) == 2
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    first, second = (pl.read_parquet(folder / f"{name}.parquet") for name in ("one", "two"))
    assert first.equals(second) and {"gam", "Waits", "final"} <= set(first["model"])
