"""The search for a network's settings, as an asset and a job."""

from collections.abc import Callable, Iterator

import dagster as dg

from gtb_platform.errors import GtbError
from gtb_platform.orchestration.ingestion import ASSETS
from gtb_platform.orchestration.instance import shared_instance
from gtb_platform.orchestration.launch import execute, scope_of
from gtb_platform.orchestration.metadata import as_table, plain_failures
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.tuning import Trial, Tuned, tune


def definitions(
    scope: Scope,
    on_trial: Callable[[Trial], None] = lambda _: None,
    on_end: Callable[[Tuned], None] = lambda _: None,
) -> dg.Definitions:
    description = "A network's settings, searched on data before the test period, as a study file."
    spec = scope.spec(
        "tuned_settings", description, tuple(ASSETS.values()), ("optuna", "pytorch"), group="tuning"
    )

    @dg.multi_asset(name=f"{scope.name}__tuned_settings", specs=[spec])
    def settings(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        def watch(trial: Trial) -> None:
            context.log.info(f"Trial {trial.number} {trial.state}: {trial.reason or trial.error}")
            on_trial(trial)

        with plain_failures():
            tuned = tune(scope.open(), watch)
        on_end(tuned)
        metadata = {
            "study": dg.MetadataValue.path(tuned.path),
            "entry": dg.MetadataValue.json(tuned.entry),
            "validation error": tuned.best.error,
            "validated on": "..".join(tuned.span),
            "trials": as_table(tuned.table),
        }
        yield dg.MaterializeResult(asset_key=spec.key, metadata=metadata)

    job = dg.define_asset_job(
        f"{scope.name}_tune", [spec.key], description=description, executor_def=dg.in_process_executor
    )
    return dg.Definitions(assets=[settings], jobs=[job])


def search(experiment: Experiment, changed: bool, on_trial: Callable[[Trial], None]) -> Tuned:
    """Runs the job in this process, recorded in the shared instance."""
    experiment.fits_follow = True
    scope, ended = scope_of(experiment, changed), list[Tuned]()
    job = definitions(scope, on_trial, ended.append).resolve_job_def(f"{scope.name}_tune")
    with shared_instance(experiment.store) as instance:
        if reason := execute(job, instance, {"gtb/study": experiment.study.name}):
            raise GtbError(reason)
    return ended[0]
