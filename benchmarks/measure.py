"""Wall time and peak memory of a command and all of its descendants.

python benchmarks/measure.py -- gtb run demo
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

_INTERVAL_SECONDS = 0.1
_APPORTION_SECONDS = 2
"""Walking a process's pages holds it up, so that is done seldom, and only near the peak."""


@dataclass(frozen=True)
class Usage:
    status: int
    seconds: float
    peak_gb: float
    """Resident memory summed over the tree, sampled. A page that processes share counts once for each."""
    apportioned_gb: float
    """The same with a shared page counted once in all, where the system tells (Linux)."""

    def __str__(self) -> str:
        memory = f"{self.peak_gb:.2f} GB at peak ({self.apportioned_gb:.2f} with shared pages counted once)"
        return f"{self.seconds:.1f} s wall, {memory}, exit status {self.status}"


def measure(
    command: Sequence[str], environment: Mapping[str, str] | None = None, quiet: bool = False
) -> Usage:
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL if quiet else None) as process:

        def status() -> int | None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_INTERVAL_SECONDS)
            return process.returncode

        return watch(process.pid, status)


def watch(pid: int, status: Callable[[], int | None]) -> Usage:
    """Of a process and its descendants, until `status` gives one. It sets the pace, by waiting a moment."""
    started, peak, apportioned, root = time.monotonic(), 0, 0, psutil.Process(pid)
    due = started
    while (ended := status()) is None:
        resident = _summed(root, _resident)
        peak = max(peak, resident)
        if resident > 0.95 * peak and time.monotonic() >= due:
            apportioned = max(apportioned, _summed(root, _apportioned))
            due = time.monotonic() + _APPORTION_SECONDS
    return Usage(ended, time.monotonic() - started, peak / 1e9, apportioned / 1e9)


def _resident(process: psutil.Process) -> int:
    return process.memory_info().rss


def _apportioned(process: psutil.Process) -> int:
    return process.memory_full_info().pss if psutil.LINUX else _resident(process)


def _summed(root: psutil.Process, size: Callable[[psutil.Process], int]) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += size(process)
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", nargs="+")
    usage = measure(parser.parse_args().command)
    print(usage, file=sys.stderr)
    sys.exit(usage.status)
