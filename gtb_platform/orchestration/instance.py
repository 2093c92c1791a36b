"""The Dagster instance that the commands and the UI share, so that each shows the other's runs."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from gtb_platform.store import Store, replacing

_OWN_TERMINAL = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
"""Capturing a command's output takes four processes a run, and the terminal from its progress bar."""


def environment(store: Store) -> dict[str, str]:
    """Variables that point Dagster at this store's instance, unless `DAGSTER_HOME` names another."""
    home = Path(os.environ.get("DAGSTER_HOME") or store.home / "dagster").expanduser().resolve()
    if not (home / "dagster.yaml").exists():
        with replacing(home / "dagster.yaml") as draft:
            shutil.copyfile(Path(__file__).with_name("dagster.yaml"), draft)
    return {"GTB_HOME": str(store.home), "DAGSTER_HOME": str(home), "DAGSTER_DISABLE_TELEMETRY": "1"}


@contextmanager
def shared_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    variables = environment(store)
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = variables["DAGSTER_DISABLE_TELEMETRY"]
    # Two first runs must not both create the instance's tables.
    with store.lock("dagster"):
        instance = dg.DagsterInstance.local_temp(variables["DAGSTER_HOME"], _OWN_TERMINAL)
        instance.get_runs(limit=1), instance.get_asset_keys(limit=1)
        close_abandoned_runs(instance)
    with instance:
        yield instance


@contextmanager
def owned_run(instance: dg.DagsterInstance) -> Iterator[str]:
    """The id for a run in this process, which does not stay "started" however the process ends.

    Dagster cannot see that such a run has died, and it would hold a place in the run queue for good.
    """
    path = _owners(instance) / str(uuid.uuid4())
    with FileLock(path):
        try:
            yield path.name
        finally:
            _close(instance, path)


def close_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """Mark as failed the runs of commands that were killed: the system has let go of their locks."""
    for path in _owners(instance).glob("*"):
        with suppress(Timeout), FileLock(path, timeout=0):
            _close(instance, path)


def _owners(instance: dg.DagsterInstance) -> Path:
    return Path(instance.root_directory) / "commands"


def _close(instance: dg.DagsterInstance, path: Path) -> None:
    run = instance.get_run_by_id(path.name)
    if run and not run.is_finished:
        instance.report_run_failed(run, "The command was stopped. Run it again: finished fits are kept.")
    with suppress(OSError):
        path.unlink()
