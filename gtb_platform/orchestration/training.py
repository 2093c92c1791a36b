"""Graphs by window, then trained models and their forecasts by window and model."""

from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg
import polars as pl

from gtb_platform.errors import GtbError
from gtb_platform.orchestration.ingestion import ASSETS
from gtb_platform.orchestration.metadata import as_table, plain_failures
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.graphs import window_graphs
from gtb_platform.stages.sweep import Outcome, sweep


def graphs(scope: Scope) -> dg.AssetsDefinition:
    description = "The graphs that the window's networks use, built from the data before it."

    @dg.multi_asset(
        name=f"{scope.name}__graphs",
        specs=[scope.spec("graphs", description, tuple(ASSETS.values()), partitions=scope.windows)],
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        with plain_failures():
            experiment = scope.open()
            for key in context.partition_keys:
                found = window_graphs(experiment, scope.window(key))
                # The fits that need a missing graph fail by themselves; the others must still run.
                if (
                    found
                    and all(row["error"] for row in found)
                    and all(fit.recipe.graph for fit in scope.fits)
                ):
                    raise GtbError(found[0]["error"])
                context.add_asset_metadata({"graphs": as_table(pl.DataFrame(found))}, partition_key=key)
        yield dg.MaterializeResult(asset_key=scope.key("graphs"))

    return build


def fits(scope: Scope, watch: Callable[[Outcome], None] | None = None) -> dg.AssetsDefinition:
    """One step takes any set of partitions and hands them to the workers: a process per fit costs seconds."""
    specs = [
        scope.spec(
            "trained_models",
            "Each model, fitted on all that was known before the window.",
            ("graphs", *ASSETS.values()),
            ("pytorch", "lightgbm"),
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
        tasks, outcomes = [scope.task(key) for key in context.partition_keys], []
        with plain_failures():
            for outcome in sweep(scope.open(), tasks):
                outcomes.append(outcome)
                if watch:
                    watch(outcome)
                if outcome.error:
                    context.log.error(f"{outcome.task} failed: {outcome.error}")
                elif not outcome.reused:
                    context.log.info(f"{len(outcomes)}/{len(tasks)}: {outcome.task}")
        failed = [outcome for outcome in outcomes if outcome.error]
        for outcome in outcomes:
            partition = scope.partition(outcome.task)
            for spec, metadata in zip(specs, _metadata(outcome), strict=True):
                if not failed:
                    context.add_asset_metadata(metadata, spec.key, partition)
                elif not outcome.error:
                    # When the step raises, the partitions logged here stay green and the others turn red.
                    context.log_event(
                        dg.AssetMaterialization(spec.key, partition=partition, metadata=metadata)
                    )
        if failed:
            reasons = "\n".join(f"{outcome.task}: {outcome.error}" for outcome in failed[:20])
            raise dg.Failure(f"{len(failed)} of {len(tasks)} fits failed.\n{reasons}", allow_retries=False)
        for spec in specs:
            yield dg.MaterializeResult(asset_key=spec.key)

    return fit


def _metadata(outcome: Outcome) -> tuple[dict[str, Any], dict[str, Any]]:
    """Of the trained model, and of its forecasts."""
    facts = outcome.facts
    if not facts:
        skipped = {"skipped": "This warm-up window has too little history before it."}
        return skipped, skipped
    scores = {name: facts[name] for name in ("rmse", "mae") if facts.get(name) is not None}
    return (
        {
            "parameters": facts["parameters"],
            "CPU seconds": round(facts["fit_seconds"], 2),
            "reused": outcome.reused,
        },
        {f"{name.upper()} of the total": value for name, value in scores.items()}
        | {"CPU seconds": round(facts["walk_seconds"], 2), "reused": outcome.reused},
    )
