"""The audit of a study's data, and the experiments that it asks for, as assets with a job each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dagster as dg
import polars as pl

from gtb_platform.orchestration.ingestion import ASSETS
from gtb_platform.orchestration.metadata import as_table, plain_failures
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.audit.diagnose import diagnosis, write_page
from gtb_platform.stages.audit.experiments import TRIALS
from gtb_platform.stages.experiment import Experiment
from gtb_platform.study.audit import Trial

_AUDIT = "Seasonality, memory, what neighbours add, and whether the data looks differenced."


def definitions(scope: Scope) -> dg.Definitions:
    trials = (
        _asset(scope, f"{name}_experiment", f"{TRIALS[name].title}.", partial(_trial, name))
        for name in dict.fromkeys(scope.study.audit.experiments)
    )
    return dg.Definitions.merge(dg.Definitions(), _asset(scope, "audit", _AUDIT, _audit), *trials)


def _audit(experiment: Experiment) -> dict[str, Any]:
    rows = [(target, text) for target, found in diagnosis(experiment).items() for text in found["verdict"]]
    return {
        "verdict": as_table(pl.DataFrame(rows, ["target", "finding"], orient="row")),
        "page": dg.MetadataValue.path(write_page(experiment, {})),
    }


def _trial(name: Trial, experiment: Experiment) -> dict[str, Any]:
    return {"results": as_table(TRIALS[name].run(experiment))}


def _asset(
    scope: Scope, name: str, text: str, make: Callable[[Experiment], dict[str, Any]]
) -> dg.Definitions:
    spec = scope.spec(name, text, (ASSETS["series"],), group="audit")

    @dg.multi_asset(name=f"{scope.name}__{name}", specs=[spec])
    def asset() -> dg.MaterializeResult:
        with plain_failures():
            return dg.MaterializeResult(metadata=make(scope.open()))

    job = dg.define_asset_job(f"{scope.name}_{name}", [spec.key], description=text)
    return dg.Definitions(assets=[asset], jobs=[job])
