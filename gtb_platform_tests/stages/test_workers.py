import multiprocessing
import os
import subprocess
import sys
import time

import psutil
import pytest

from gtb_platform.errors import StudyError
from gtb_platform.stages.workers import get_ready, run_all, worker_count


@pytest.fixture(autouse=True)
def one_local_worker(monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "1")
    monkeypatch.delenv("GTB_CLUSTER", raising=False)


def outcomes(work, items, timeout=None):
    return {item: error and type(error).__name__ for item, error in run_all(work, items, str, timeout)}


def test_an_item_that_raises_or_kills_its_worker_fails_alone():
    found = outcomes(lambda n: os._exit(1) if n == 1 else 1 / n, [2, 1, 0, 3])
    assert found == {2: None, 1: "TerminatedWorkerError", 0: "ZeroDivisionError", 3: None}


def test_the_time_limit_kills_what_is_unfinished_and_the_next_run_works(tmp_path):
    def work(seconds):
        (tmp_path / "pid").write_text(str(os.getpid()))
        time.sleep(seconds)

    assert outcomes(work, [0]) == {0: None}
    assert outcomes(work, [0, 600, 601], timeout=2) == {0: None, 600: "TimeoutError", 601: "TimeoutError"}
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
    assert outcomes(work, [0]) == {0: None}


def test_a_busy_worker_ends_when_its_parent_is_killed():
    script = (
        "import os, time; from gtb_platform.stages.workers import run_all;"
        "list(run_all(lambda _: (print(os.getpid(), flush=True), time.sleep(90)), [0], str))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert psutil.Process(int(parent.stdout.readline())).ppid() == parent.pid
        parent.kill()
        # The pipe closes only when the last process that inherited it has ended.
        assert parent.communicate(timeout=45)[0] == b""


def test_a_run_s_process_ends_without_waiting_for_its_idle_workers():
    work = (
        "from gtb_platform.stages import workers as w; w._IDLE_SECONDS = 900; list(w.run_all(abs, [1], str))"
    )
    run = multiprocessing.get_context("spawn").Process(target=exec, args=(work, {}))
    run.start()
    run.join(90)
    ended = run.exitcode
    run.kill()
    assert ended == 0


def test_a_smaller_batch_keeps_the_workers_and_their_imports(monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "2")
    outcomes(abs, [1, 2])
    before = set(multiprocessing.active_children())
    outcomes(abs, [1])
    assert len(before) == 2 and set(multiprocessing.active_children()) == before


def test_an_instant_item_gets_no_worker_of_its_own(monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "3")
    monkeypatch.setattr("gtb_platform.stages.workers._workers.most", 1)
    ended = list(run_all(abs, [0, 0, 1, 2], lambda _: "", instant=lambda item: not item))
    assert sorted(ended) == [(0, None), (0, None), (1, None), (2, None)]
    assert len(multiprocessing.active_children()) == 2


@pytest.mark.skipif(sys.platform == "darwin", reason="Each runtime has workers of its own there.")
def test_a_worker_made_ready_has_its_imports_and_survives_one_that_fails():
    get_ready(["wave", "no_such_module"], 1)
    assert outcomes(lambda name: sys.modules[name].__name__, ["wave", "sunau"]) == {
        "wave": None,
        "sunau": "KeyError",
    }


def test_a_wrong_worker_count_is_named(monkeypatch):
    monkeypatch.setenv("GTB_WORKERS", "all")
    with pytest.raises(StudyError, match=r"GTB_WORKERS.*'all'"):
        worker_count()
