"""Graphs by window, then trained models and their forecasts by window and model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import dagster as dg
import polars as pl

from gtb_platform.errors import GtbError
from gtb_platform.orchestration import pictures
from gtb_platform.orchestration.ingestion import ASSETS
from gtb_platform.orchestration.metadata import as_table, plain_failures
from gtb_platform.orchestration.scope import FITS_OF, STARTED_BY, Scope
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.graphs import graph, window_graphs
from gtb_platform.stages.sweep import Outcome, sweep
from gtb_platform.windows import Window

FITS = ("trained_models", "forecasts")

Made = Mapping[str, Sequence[dict[str, Any]]]
"""For each partition that was made, the metadata of each of the step's assets."""

_RUNTIME_KINDS = {"torch": "pytorch", "lightgbm": "lightgbm", "numpy": "numpy"}
_MOST_REASONS = 20


def graphs(scope: Scope) -> dg.AssetsDefinition:
    description = "The graphs that the window's networks use, built from the data before it."
    spec = scope.spec("graphs", description, tuple(ASSETS.values()), partitions=scope.windows)

    @dg.multi_asset(
        name=f"{scope.name}__graphs", specs=[spec], backfill_policy=dg.BackfillPolicy.single_run()
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        made = {}
        with plain_failures():
            experiment = scope.open()
            for key in context.partition_keys:
                found = window_graphs(experiment, scope.window(key))
                # Raising would stop every fit of the window. Those that need this graph fail by themselves.
                errors = [row["error"] for row in found if row["error"]]
                for error in errors:
                    context.log.warning(f"A graph from {key} cannot be built: {error}")
                metadata: dict[str, Any] = {"built": len(found) - len(errors), "not built": len(errors)}
                if found:
                    metadata["graphs"] = as_table(pl.DataFrame(found, infer_schema_length=None))
                made[key] = [metadata | (_picture(experiment, scope.window(key)) if found else {})]
        yield from _succeed(context, [spec], made)

    return build


def fits(scope: Scope, watch: Callable[[Outcome], None] | None = None) -> dg.AssetsDefinition:
    """One step takes any set of partitions and hands them to the workers: a process per fit costs seconds."""
    runtimes = {recipe.spec.runtime for fit in scope.fits for recipe in fit.recipe.chain}
    specs = [
        scope.spec(
            "trained_models",
            "Each model, fitted on all that was known before the window.",
            ("graphs",),
            tuple(kind for runtime, kind in _RUNTIME_KINDS.items() if runtime in runtimes)[:2],
            scope.tasks,
        ),
        scope.spec(
            "forecasts",
            "Each model's walk through the window, one origin at a time.",
            ("trained_models",),
            partitions=scope.tasks,
        ),
    ]

    @dg.multi_asset(name=f"{scope.name}__fits", specs=specs, backfill_policy=dg.BackfillPolicy.single_run())
    def fit(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        if STARTED_BY not in context.run.tags:
            context.instance.add_run_tags(context.run.run_id, {FITS_OF: scope.name})
        tasks = [scope.task(key) for key in context.partition_keys]
        made: dict[str, Sequence[dict[str, Any]]] = {}
        reasons = []
        try:
            with plain_failures(), closing(sweep(scope.open(), tasks)) as outcomes:  # type: ignore[type-var]
                for count, outcome in enumerate(outcomes, 1):
                    if outcome.error:
                        reasons.append(f"{outcome.task}: {outcome.error}")
                        context.log.error(reasons[-1])
                    else:
                        made[scope.partition(outcome.task)] = _metadata(outcome, scope.study.weather_mode)
                        if not outcome.reused:
                            context.log.info(f"{count}/{len(tasks)}: {outcome.task}")
                    if watch:
                        watch(outcome)
            if reasons:
                lines = [f"{len(reasons)} of {len(tasks)} fits failed.", *reasons[:_MOST_REASONS]]
                raise dg.Failure("\n".join(lines), allow_retries=False)
        except BaseException:
            # When the step raises, the partitions logged here stay green and the others turn red.
            for partition, described in made.items():
                for spec, metadata in zip(specs, described, strict=True):
                    context.log_event(dg.AssetMaterialization(spec.key, None, metadata, partition))
            raise
        yield from _succeed(context, specs, made)

    return fit


def _picture(experiment: Experiment, window: Window) -> dict[str, Any]:
    """Of the first network's graph, if it was built and is small enough to draw."""
    for fit in experiment.fits:
        if fit.recipe.graph and fit.level == "nodes":
            with suppress(GtbError):
                built = graph(experiment, fit.recipe.graph, fit.target, int(experiment.origins(window)[0]))
                if 0 < len(built.weights) <= pictures.MOST_EDGES:
                    return {
                        f"graph of {fit.key}": pictures.network(built, experiment.data.series.coordinates)
                    }
            break
    return {}


def _succeed(
    context: dg.AssetExecutionContext, specs: Sequence[dg.AssetSpec], made: Made
) -> Iterator[dg.MaterializeResult]:
    for partition, described in made.items():
        for spec, metadata in zip(specs, described, strict=True):
            context.add_asset_metadata(metadata, spec.key, partition)
    for spec in specs:
        yield dg.MaterializeResult(asset_key=spec.key)


def _metadata(outcome: Outcome, weather: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Of the trained model, and of its forecasts."""
    facts = outcome.facts
    if not facts:
        skipped = {"skipped": "This warm-up window has too little history before it."}
        return skipped, skipped
    scores = {name: float(f"{facts[name]:.5g}") for name in ("rmse", "mae") if name in facts}
    return (
        {
            "parameters": facts["parameters"],
            "CPU seconds": round(facts["fit_seconds"], 2),
            "reused": outcome.reused,
        },
        {f"{name.upper()} of the total": value for name, value in scores.items()}
        | {"weather mode": weather, "CPU seconds": round(facts["walk_seconds"], 2), "reused": outcome.reused},
    )
