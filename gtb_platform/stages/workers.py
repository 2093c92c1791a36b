"""A pool of single-threaded worker processes. Small fits gain far more from this than from threads."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed, wait
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

import loky

from gtb_platform.errors import StudyError
from gtb_platform.garbage import collect_seldom
from gtb_platform.stages.cluster import ONE_THREAD, TOO_LATE, run_on_cluster
from gtb_platform.store import Store, digest

_KEEP_WORKERS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
"""Loky takes 300 MB of growth for a leak, and would restart every worker that has imported torch."""
_IDLE_SECONDS = 20
_APART = sys.platform == "darwin"
"""torch and LightGBM each bring an OpenMP runtime, and on macOS the two crash one process."""


@dataclass
class _Workers:
    pool: loky.ProcessPoolExecutor | None = None
    most: int = 1
    importing: list[Future[None]] = field(default_factory=list)

    def stop(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)


_workers = _Workers()
# Dagster's runs are children of `multiprocessing`, which at their end would wait for idle workers to leave.
Finalize(None, _workers.stop, exitpriority=100)


def worker_count() -> int:
    """`GTB_WORKERS`, by default one per core."""
    given = os.environ.get("GTB_WORKERS", "")
    if given and not (given.isdigit() and int(given) > 0):
        raise StudyError(f"GTB_WORKERS should be a whole number from 1 up, and is '{given}'.")
    return int(given or loky.cpu_count())


def get_ready(modules: Sequence[str], items: int) -> None:
    """Start workers for the items to come, to import these while the caller goes on. An item reports any error."""
    if items and not (_workers.importing or _APART or os.environ.get("GTB_CLUSTER")):
        pool = _pool("", items)
        _workers.importing.extend(pool.submit(_import, modules) for _ in range(min(worker_count(), items)))


def run_all[Item](
    work: Callable[[Item], Any],
    items: Sequence[Item],
    runtime: Callable[[Item], str],
    timeout: float | None = None,
    store: Store | None = None,
    instant: Callable[[Item], bool] = lambda _: False,
) -> Iterator[tuple[Item, BaseException | None]]:
    """Yields each item as it ends, with its error if it failed. No failure costs another item its result.

    `timeout` is in seconds, for all the items together. Those still running or waiting then are killed, and
    yielded with a `TimeoutError`. Work that leaves its results in a `store` goes to the Dask cluster that
    `GTB_CLUSTER` names, if it names one. No worker is started for an `instant` item: later work could land on
    that worker, which would import torch a second time.
    """
    deadline = None if timeout is None else time.monotonic() + timeout
    if store and items and (address := os.environ.get("GTB_CLUSTER")):
        yield from run_on_cluster(address, store, work, items, deadline)
        return
    for name in dict.fromkeys(runtime(item) if _APART else "" for item in items):
        group = [item for item in items if not _APART or runtime(item) == name]
        lost, slow = [], sum(not instant(item) for item in group)
        for item, error in _submit(name, work, group, deadline, slow):
            if isinstance(error, BrokenExecutor):
                lost.append(item)
            else:
                yield item, error
        # A worker that dies takes the pool with it. One at a time, the culprit can only fail itself.
        for item in lost:
            yield from _submit(name, work, [item], deadline)


def _submit[Item](
    name: str, work: Callable[[Item], Any], items: Sequence[Item], deadline: float | None, workers: int = 1
) -> Iterator[tuple[Item, BaseException | None]]:
    wait(_workers.importing)
    _workers.importing.clear()
    pool = _pool(name, workers)
    futures: dict[Future[Any], Item] = {pool.submit(work, item): item for item in items}
    try:
        for future in as_completed(futures, deadline and deadline - time.monotonic()):
            yield futures.pop(future), future.exception()
    except TimeoutError:
        pass
    finally:
        unfinished = {future for future in futures if not future.done()}
        if unfinished:
            pool.shutdown(kill_workers=True)
    for future, item in futures.items():
        yield item, TimeoutError(TOO_LATE) if future in unfinished else future.exception()


def _pool(name: str, items: int) -> loky.ProcessPoolExecutor:
    # It grows with the need and does not shrink, since a new worker spends seconds on imports. Idle ones leave.
    _workers.most = min(worker_count(), max(items, _workers.most))
    _workers.pool = loky.get_reusable_executor(
        _workers.most,
        timeout=_IDLE_SECONDS,
        # Workers are replaced when this changes, so a module that a notebook has just put in reach is found.
        env=ONE_THREAD | {"GTB_RUNTIME": name, **_KEEP_WORKERS, "GTB_IMPORTS": digest(sys.path, Path.cwd())},
        initializer=_start,
        initargs=(os.getpid(),),
    )
    return _workers.pool


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def _start(parent: int) -> None:
    collect_seldom()

    def watch() -> None:
        """A parent that is killed outright cannot stop its workers, which would hold the store's locks."""
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
