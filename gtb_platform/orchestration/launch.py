"""Runs started from the command line: in this process, and recorded in the shared instance."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import dagster as dg

from gtb_platform.errors import GtbError
from gtb_platform.orchestration.instance import environment
from gtb_platform.orchestration.pipeline import JOBS, pipeline
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.sweep import Outcome
from gtb_platform.store import Store

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@contextmanager
def shared_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    variables = environment(store)
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = variables["DAGSTER_DISABLE_TELEMETRY"]
    # Two first runs must not both create the instance's tables.
    with store.lock("dagster"):
        instance = dg.DagsterInstance.from_config(variables["DAGSTER_HOME"])
        instance.get_runs(limit=1), instance.get_asset_keys(limit=1)
    with instance:
        yield instance


def execute(job: dg.JobDefinition, instance: dg.DagsterInstance, tags: Mapping[str, str]) -> str | None:
    """Run a job over all its partitions, and return why it failed, if it did."""
    if job.partitions_def:
        tags = {
            **tags,
            "dagster/asset_partition_range_start": str(job.partitions_def.get_first_partition_key()),
            "dagster/asset_partition_range_end": str(job.partitions_def.get_last_partition_key()),
        }
    result = job.execute_in_process(_QUIET, instance, raise_on_error=False, tags=tags)
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data:
            return failure.user_failure_data.description
        assert failure.error
        if failure.error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        cause = failure.error.cause or failure.error
        return f"{cause.message.strip()} (the trace is in run {result.run_id}: see `gtb ui`)"
    return None if result.success else f"Run {result.run_id} failed: see `gtb ui`."


def backtest(
    experiment: Experiment,
    variant: str = "",
    on_job: Callable[[str], None] = lambda _: None,
    on_fit: Callable[[Outcome], None] | None = None,
) -> None:
    """The study's jobs in order. Fits may fail: the results name them and go on with the rest."""
    scope = Scope(experiment.study, experiment.fits, lambda: experiment, variant)
    definitions = pipeline(scope, on_fit)
    tags = {"gtb/study": experiment.study.name, "gtb/started_by": "command"}
    with shared_instance(experiment.store) as instance:
        for name in JOBS:
            on_job(name)
            reason = execute(definitions.resolve_job_def(f"{scope.name}_{name}"), instance, tags)
            if reason and name != "fit":
                raise GtbError(reason)
