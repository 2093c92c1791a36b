"""Runs started from the command line: in this process, and recorded in the shared instance."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import dagster as dg

from gtb_platform.errors import GtbError
from gtb_platform.orchestration.ingestion import ASSETS
from gtb_platform.orchestration.instance import owned_run, shared_instance
from gtb_platform.orchestration.pipeline import JOBS, pipeline
from gtb_platform.orchestration.scope import STARTED_BY, Scope
from gtb_platform.orchestration.training import FITS
from gtb_platform.sources.benchmarks.excerpt import on_excerpt
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.plan import plan
from gtb_platform.stages.sweep import Outcome
from gtb_platform.store import digest
from gtb_platform.study.loading import study_named

__all__ = ["backtest", "execute", "scope_of", "shared_instance", "why_failed"]

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INTERRUPTS = ("DagsterExecutionInterruptedError", "KeyboardInterrupt")


def execute(job: dg.JobDefinition, instance: dg.DagsterInstance, tags: Mapping[str, str]) -> str | None:
    """Run a job over all its partitions, and return why it failed, if it did."""
    tags = {**tags, STARTED_BY: "command"}
    if job.partitions_def:
        tags["dagster/asset_partition_range_start"] = str(job.partitions_def.get_first_partition_key())
        tags["dagster/asset_partition_range_end"] = str(job.partitions_def.get_last_partition_key())
    with owned_run(instance) as run_id:
        result = job.execute_in_process(_QUIET, instance, raise_on_error=False, tags=tags, run_id=run_id)
    return why_failed(result)


def why_failed(result: dg.ExecuteInProcessResult) -> str | None:
    """Dagster turns Ctrl-C into a failed run. It is raised again here, so that the command stops."""
    failures = [event.step_failure_data for event in result.get_step_failure_events()]
    errors = [failure.error for failure in failures]
    errors += [event.job_failure_data.error for event in result.all_events if event.is_job_failure]
    if any(error and error.cls_name in _INTERRUPTS for error in errors):
        raise KeyboardInterrupt
    for failure in failures:
        if failure.user_failure_data:
            return failure.user_failure_data.description
        if failure.error:
            cause = failure.error.cause or failure.error
            return f"{cause.message.strip()} (the trace is in run {result.run_id}: see `gtb ui`)"
    return None if result.success else f"Run {result.run_id} failed: see `gtb ui`."


def scope_of(experiment: Experiment, changed: bool = False) -> Scope:
    """The study's own assets count a run only for what it makes exactly as the UI would."""
    study = experiment.study
    scope = Scope(study, experiment.fits, lambda: experiment)
    listed = study_named(study.name, experiment.store.home / "studies")
    listed = listed and on_excerpt(listed, experiment.folders, experiment.store.home)
    variant = digest(study, sorted(experiment.only))[:6]
    if digest(listed) != digest(study) if listed else changed:
        return replace(scope, variant=variant)
    try:
        own = plan(study) if experiment.only else scope.fits
    except GtbError:
        own = ()
    if own == scope.fits:
        return scope
    among_own = all(fit in own for fit in scope.fits)
    return replace(scope, variant=variant, unchanged=(*ASSETS.values(), *(FITS if among_own else ())))


def backtest(
    experiment: Experiment,
    changes: str = "",
    on_job: Callable[[str], None] = lambda _: None,
    on_fit: Callable[[Outcome], None] | None = None,
) -> None:
    """The study's jobs in order. Fits may fail: the results name them and go on with the rest.

    `changes` says what was set for this run alone, and becomes a tag.
    """
    experiment.fits_follow = True
    scope = scope_of(experiment, bool(changes))
    outcomes: list[Outcome] = []

    def watch(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if on_fit:
            on_fit(outcome)

    definitions = pipeline(scope, watch)
    tags = {"gtb/study": experiment.study.name, "gtb/set": changes, "gtb/models": ",".join(experiment.only)}
    tags = {name: value[:500] for name, value in tags.items() if value}
    with shared_instance(experiment.store) as instance:
        for name in JOBS:
            on_job(name)
            reason = execute(definitions.resolve_job_def(f"{scope.name}_{name}"), instance, tags)
            all_tried = name == "fit" and len(outcomes) == len(scope.fits) * len(scope.study.schedule)
            if reason and not all_tried:
                raise GtbError(reason)
