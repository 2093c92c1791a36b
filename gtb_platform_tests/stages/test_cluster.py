"""A real scheduler and real workers, as processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from gtb_platform.stages import cluster, fitting
from gtb_platform.stages.board import Board
from gtb_platform.stages.export import forecast_frames
from gtb_platform.stages.sweep import all_tasks, sweep
from gtb_platform.stages.workers import run_all
from gtb_platform.store import Store
from gtb_platform_tests.grids import experiment_in

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

STALLS_ONCE = """
import os, pathlib, time
from gtb_platform.models.protocol import Model

class Stalls(Model):
    def fit(self, view):
        bait = pathlib.Path(self.options.arguments["bait"])
        try:
            bait.rename(bait.with_name(f"caught-{os.getpid()}"))
        except FileNotFoundError:
            return
        time.sleep(300)

    def predict(self, view):
        return view.history(view.clock.width)[0]
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def dask(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            for own in (process, *children):
                own.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def scheduler(folder):
    file = folder / "scheduler.json"
    with dask(folder, "scheduler", "--port", "0", "--scheduler-file", str(file)):
        address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
        with distributed.Client(address, set_as_default=False) as client:
            yield client


@pytest.fixture
def worker(folder, scheduler, monkeypatch):
    monkeypatch.setenv("GTB_CLUSTER", scheduler.scheduler.address)
    until(lambda: not scheduler.nthreads())

    @contextmanager
    def start(threads=1, nanny="--no-nanny"):
        count = len(scheduler.nthreads())
        options = ["--nthreads", str(threads), nanny, "--memory-limit", "0", "--local-directory", str(folder)]
        with dask(folder, "worker", scheduler.scheduler.address, *options) as process:
            until(lambda: len(scheduler.nthreads()) > count)
            yield process

    return start


def errors(tmp_path, work=abs, items=(1, 2), timeout=None):
    return {item: str(e or "") for item, e in run_all(work, items, str, timeout, Store.open(tmp_path))}


def test_a_sweep_that_loses_a_worker_in_mid_fit_gives_the_local_forecasts(
    tmp_path, folder, worker, monkeypatch
):
    (folder / "stalling.py").write_text(STALLS_ONCE)
    monkeypatch.syspath_prepend(folder)
    (tmp_path / "bait").touch()
    stalls = {"model": "stalling:Stalls", "options": {"arguments": {"bait": str(tmp_path / "bait")}}}
    remote = experiment_in(tmp_path, models=[stalls, "ridge", "persistence"])
    with worker() as first, worker() as second:
        outcomes = sweep(remote, all_tasks(remote))
        done = [next(outcomes)]
        assert done[0].error is None
        caught = until(lambda: next(tmp_path.glob("caught-*"), None)).name
        {f"caught-{process.pid}": process for process in (first, second)}[caught].kill()
        done += outcomes
    assert [(outcome.error, outcome.reused) for outcome in done] == [(None, False)] * 9

    monkeypatch.delenv("GTB_CLUSTER")
    monkeypatch.setenv("GTB_WORKERS", "1")
    local = replace(remote, store=Store.open(tmp_path / "local"), _ingested={})
    assert not any(outcome.error or outcome.reused for outcome in sweep(local, all_tasks(local)))
    assert_frame_equal(*(pl.concat(forecast_frames(Board(run))) for run in (remote, local)), check_exact=True)


def test_a_worker_is_checked_before_it_gets_work_and_a_hung_one_is_restarted(tmp_path, worker, monkeypatch):
    with worker(nanny="--nanny"):
        assert errors(tmp_path, lambda n: 1 / n, (0, 1)) == {0: "division by zero", 1: ""}
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "_LIBRARIES", ("pytest",))
            assert "runs other code than this machine: pytest." in errors(tmp_path)[1]
        with monkeypatch.context() as patch:
            # The token lands in a folder that is not the one that the worker looks in.
            patch.setattr(cluster, "write_json", lambda path, _: (tmp_path / "elsewhere").touch())
            assert f"cannot see or write the store in {tmp_path}" in errors(tmp_path)[2]
        assert errors(tmp_path, time.sleep, (0, 300), timeout=3) == {0: "", 300: cluster.TOO_LATE}
        assert errors(tmp_path, timeout=100) == {1: "", 2: ""}


def test_workers_are_checked_for_every_library_in_a_fits_key():
    assert set(fitting._LIBRARIES) <= set(cluster._LIBRARIES)


def test_a_cluster_with_no_worker_or_a_threaded_one_says_so(tmp_path, worker, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    assert "no worker" in errors(tmp_path)[1]
    with worker(threads=2):
        assert "--nthreads 1" in errors(tmp_path)[1]


def test_a_cluster_out_of_reach_or_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GTB_CLUSTER", address := f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        assert f"reached at GTB_CLUSTER={address}" in errors(tmp_path)[1]
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "dask[distributed]" in errors(tmp_path)[1]
