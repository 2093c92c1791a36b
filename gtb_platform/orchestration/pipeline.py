"""One study's assets and jobs."""

from collections.abc import Callable

import dagster as dg

from gtb_platform.orchestration import training
from gtb_platform.orchestration.ingestion import ASSETS, ingestion
from gtb_platform.orchestration.results import RESULTS, results
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.sweep import Outcome

JOBS = {
    "prepare": ("Read and check the data, and build each window's graphs.", (*ASSETS.values(), "graphs")),
    "fit": ("Train the models and forecast, by window and model.", training.FITS),
    "results": ("Aggregate, reconcile and score the forecasts that are stored.", tuple(RESULTS)),
}
"""In running order. One job cannot mix assets by window with assets by window and model."""


def pipeline(scope: Scope, watch: Callable[[Outcome], None] | None = None) -> dg.Definitions:
    assets = [
        *(ingestion(scope, part) for part in ASSETS),
        training.graphs(scope),
        training.fits(scope, watch),
    ]
    jobs = [
        dg.define_asset_job(
            f"{scope.name}_{job}",
            [scope.key(name) for name in names],
            description=description,
            executor_def=dg.in_process_executor,
        )
        for job, (description, names) in JOBS.items()
    ]
    return dg.Definitions(assets=[*assets, *results(scope)], jobs=jobs)
