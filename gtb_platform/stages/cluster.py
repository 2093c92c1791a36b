"""Fits on a `dask.distributed` cluster. Only settings travel: data and results go through a shared store."""

import os
import platform
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gtb_platform.errors import GtbError
from gtb_platform.store import Store, code_version, write_json

if TYPE_CHECKING:
    from distributed import Client, Future, Worker


ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
TOO_LATE = "stopped at the time limit"
CONNECT_SECONDS = 10.0
WORKER_SECONDS = 120.0
"""How long a cluster may be without any worker, as when they are starting."""

_LIBRARIES = (
    *("numpy", "scipy", "polars", "torch", "torch-geometric", "torch-geometric-temporal", "lightgbm"),
    *("chronos-forecasting", "statsmodels", "statsforecast", "holidays", "vacances-scolaires-france"),
)
"""Every library in a fit's key among them: a worker that differs would store its fits where no one looks."""


class ClusterError(GtbError):
    """The cluster cannot be reached, or one of its workers cannot do this run's fits."""


@dataclass(frozen=True)
class _Terms:
    """What a worker must share with the process that sends it work."""

    token: Path
    """A file made for this run, so that a copy of the store does not pass for the store."""
    code: dict[str, str]

    def fault(self, worker: Worker) -> str | None:
        who = f"The Dask worker {worker.address} on {platform.node()}"
        if worker.state.nthreads != 1:
            return (
                f"{who} has {worker.state.nthreads} threads, and fits need one. Start it with --nthreads 1."
            )
        own = _code()
        if others := [name for name, version in self.code.items() if own.get(name) != version]:
            return (
                f"{who} runs other code than this machine: {', '.join(others)}. Install the same versions "
                "there, leave out what is not installed here, and restart it."
            )
        if not (self.token.exists() and os.access(self.token.parent, os.W_OK)):
            return (
                f"{who} cannot see or write the store in {self.token.parents[2]}. GTB_HOME must be a shared "
                "folder with the same path on every machine."
            )
        return None


def run_on_cluster[Item](
    address: str, store: Store, work: Callable[[Item], Any], items: Sequence[Item], deadline: float | None
) -> Iterator[tuple[Item, BaseException | None]]:
    """As `workers.run_all`. A fault of the cluster is the error of every item that it leaves undone."""
    waiting, terms = dict(enumerate(items)), _Terms(store.path("cluster", uuid.uuid4().hex), _code())
    with ExitStack() as stack:
        write_json(terms.token, address)
        stack.callback(terms.token.unlink, missing_ok=True)
        try:
            client = stack.enter_context(_connect(address))
            _check_workers(client, terms)
            futures = {
                index: client.submit(_guarded, terms, _Call(work, item), pure=False, priority=-index)
                for index, item in waiting.items()
            }
            stack.callback(_stop, client, futures)
            for index, error in _as_ended(client, futures, deadline):
                yield waiting.pop(index), error
            return
        except (ClusterError, TimeoutError) as error:
            failure = error
    yield from ((item, failure) for item in waiting.values())


class _Call:
    """Opaque to Dask, which would take a tuple or a dataclass apart in search of other tasks."""

    def __init__[Item](self, work: Callable[[Item], Any], item: Item) -> None:
        self.run = lambda: work(item)


def _guarded(terms: _Terms, call: _Call) -> None:
    """Checks the terms again, for a worker that joined later."""
    from distributed import get_worker
    from threadpoolctl import threadpool_limits

    if fault := terms.fault(get_worker()):
        raise ClusterError(fault)
    os.environ.update(ONE_THREAD)
    with threadpool_limits(1):
        call.run()


def _code() -> dict[str, str]:
    ours = {"Python": ".".join(platform.python_version_tuple()[:2]), "gtb-platform": code_version(".")}
    return ours | {name: code_version(libraries=(name,)) for name in _LIBRARIES}


def _connect(address: str) -> Client:
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError("GTB_CLUSTER is set, and needs Dask: pip install 'dask[distributed]'.") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise ClusterError(
            f"No Dask scheduler can be reached at GTB_CLUSTER={address} ({error}). Start one with "
            "`dask scheduler`, or unset GTB_CLUSTER to fit on this machine."
        ) from None


def _check_workers(client: Client, terms: _Terms) -> None:
    faults = client.run(lambda dask_worker: terms.fault(dask_worker), on_error="return")
    for worker, fault in faults.items():
        # A worker that cannot be reached is the scheduler's to drop.
        if isinstance(fault, Exception) and not isinstance(fault, OSError):
            fault = f"The Dask worker {worker} cannot run this code ({fault!r}). Install gtb-platform there."
        if isinstance(fault, str):
            raise ClusterError(fault)


def _as_ended(
    client: Client, futures: dict[int, Future], deadline: float | None
) -> Iterator[tuple[int, BaseException | None]]:
    """Takes each future out of `futures` as it ends. Dask itself gives a dead worker's fit to another."""
    staffed = time.monotonic()
    while futures:
        time.sleep(0.1)
        for index in [index for index, future in futures.items() if future.status in ("finished", "error")]:
            future = futures.pop(index)
            yield index, future.exception() if future.status == "error" else None
        if futures and deadline and time.monotonic() > deadline:
            raise TimeoutError(TOO_LATE)
        if client.status != "running" or any(future.cancelled() for future in futures.values()):
            raise ClusterError("The Dask scheduler was lost. Run again: finished fits are kept.")
        with suppress(OSError):
            staffed = time.monotonic() if client.nthreads() else staffed
        if time.monotonic() - staffed > WORKER_SECONDS:
            raise ClusterError(
                f"The Dask cluster has had no worker for {WORKER_SECONDS:.0f} s. Start some with `dask worker`."
            )


def _stop(client: Client, futures: dict[int, Future]) -> None:
    """A thread cannot be stopped, so a worker still at one of these fits is restarted, if it has a nanny."""
    if futures and client.status == "running":
        with suppress(OSError, ValueError):
            keys = {future.key for future in futures.values()}
            busy = client.run(lambda dask_worker: dask_worker.active_keys, on_error="ignore")
            client.cancel(list(futures.values()))
            if workers := [worker for worker, active in busy.items() if keys & active]:
                client.restart_workers(workers, raise_for_error=False)
