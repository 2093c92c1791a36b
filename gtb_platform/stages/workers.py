"""A pool of single-threaded worker processes. Small fits gain far more from this than from threads."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from typing import Any, TypeVar

import loky

from gtb_platform.errors import StudyError

Item = TypeVar("Item")

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
_IDLE_SECONDS = 20


def worker_count() -> int:
    """`GTB_WORKERS`, by default one per core."""
    given = os.environ.get("GTB_WORKERS", "")
    if given and not (given.isdigit() and int(given) > 0):
        raise StudyError(f"GTB_WORKERS should be a whole number from 1 up, and is '{given}'.")
    return int(given or loky.cpu_count())


def run_all(
    work: Callable[[Item], Any], items: Sequence[Item], runtime: Callable[[Item], str]
) -> Iterator[tuple[Item, BaseException | None]]:
    """Yields each item as it ends, with its error if it failed. No failure costs another item its result."""
    # torch and LightGBM each bring an OpenMP runtime, and on macOS the two crash one process.
    apart = sys.platform == "darwin"
    for name in dict.fromkeys(runtime(item) if apart else "" for item in items):
        group = [item for item in items if not apart or runtime(item) == name]
        lost = []
        for item, error in _submit(_pool(name), work, group):
            if isinstance(error, BrokenExecutor):
                lost.append(item)
            else:
                yield item, error
        # A worker that dies takes the pool with it. One at a time, the culprit can only fail itself.
        for item in lost:
            yield from _submit(_pool(name), work, [item])


def _pool(name: str) -> Executor:
    environment = dict.fromkeys(_THREAD_SETTINGS, "1") | {"GTB_RUNTIME": name}
    return loky.get_reusable_executor(worker_count(), timeout=_IDLE_SECONDS, env=environment)


def _submit(
    pool: Executor, work: Callable[[Item], Any], items: Sequence[Item]
) -> Iterator[tuple[Item, BaseException | None]]:
    futures: dict[Future[Any], Item] = {pool.submit(work, item): item for item in items}
    try:
        for future in as_completed(futures):
            yield futures[future], future.exception()
    finally:
        if not all(future.done() for future in futures):
            pool.shutdown(wait=False, kill_workers=True)  # type: ignore[call-arg]
