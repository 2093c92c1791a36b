"""Commands in a process group of their own, which ends with the test whatever they do with signals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
GTB = (sys.executable, "-m", "gtb_platform.cli")


@contextmanager
def started(command, log, variables):
    """Output goes to the file `log`."""
    inherited = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    variables = inherited | {"GTB_WORKERS": "1", "PYTHONPATH": str(ROOT)} | variables
    with log.open("w") as output:
        process = subprocess.Popen(
            [*map(str, command)],
            cwd=ROOT,
            env={name: str(value) for name, value in variables.items()},
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def eventually(find, what, patience=400):
    """The first true value of `find`. The patience, in seconds, only keeps a failure from hanging."""
    deadline = time.monotonic() + patience
    while not (found := find()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.5)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
