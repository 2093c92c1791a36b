"""The daily job's last asset, with its checks, and the sensor that reports a run that died."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg
import polars as pl

from gtb_platform.errors import GtbError
from gtb_platform.orchestration.metadata import as_table, plain_failures
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.daily import health, monitoring, timing
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.daily.polling import current, source_for
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.final import FINAL

INPUT = "gtb/input"
"""Tag of a run that was given its input folders, and so downloads nothing."""

CHECKS = {
    "issued": "The day has a forecast besides the fallback.",
    "on_time": "It went out by the deadline.",
    "sound": "It is not degraded: series and weather were fresh, and every model served.",
    "feeds": "Every essential feed answered.",
    "drift": "The last week's error and bias are in line with the weeks before.",
    "skill": "The rolling error is no worse than persistence's.",
    "coverage": "The 90% band holds enough of the outcomes.",
}


def open_for(scope: Scope, context: dg.AssetExecutionContext) -> tuple[Experiment, Line, date | None]:
    """What a step of the daily job works on, and the last day that its run forecasts."""
    tags, experiment = context.run.tags, scope.open()
    key = tags.get("dagster/partition") or tags.get("dagster/asset_partition_range_end")
    day = date.fromisoformat(key) if key else None
    if INPUT not in tags:
        experiment = source_for(experiment, day or timing.upcoming(scope.study, timing.now()))
    return experiment, Line.of(experiment, scope.variant), day


def monitor(scope: Scope) -> dg.AssetsDefinition:
    description = (
        "Issued forecasts scored on the latest data, against persistence and the publisher's forecast."
    )
    spec = scope.spec("daily_scores", description, ("daily_forecast",), ("polars",), group="daily")

    @dg.multi_asset(
        name=f"{scope.name}__daily_scores",
        specs=[spec],
        check_specs=[
            dg.AssetCheckSpec(name, asset=spec.key, description=text) for name, text in CHECKS.items()
        ],
    )
    def score(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        with plain_failures():
            experiment, line, day = open_for(scope, context)
        try:
            monitoring.rescore(line, experiment)
        except GtbError as error:
            context.log.warning(f"The scores stay as they were. {error}")
        found = health.health(line, scope.study, day)
        if found.level and not (found.issue and found.issue.record["timing"] == "replay"):
            health.alert(line, scope.study, found.as_json(line))
        rolling = monitoring.summary(monitoring.scores(line))
        metadata: dict[str, dg.MetadataValue] = {"rolling scores": as_table(rolling)}
        for row in rolling.filter(pl.col("model") == FINAL).iter_rows(named=True):
            metadata[f"rolling RMSE of {row['target']}"] = dg.MetadataValue.float(row["rmse"])
            metadata[f"rolling coverage of {row['target']}"] = dg.MetadataValue.float(row["coverage_90"])
        try:
            from gtb_platform.stages.daily.page import write_page

            metadata["page"] = dg.MetadataValue.path(write_page(line, current(line, experiment)))
        except Exception as error:
            context.log.warning(f"The forecast is out, but its page is not. {type(error).__name__}: {error}")
        results = [
            dg.AssetCheckResult(
                check_name=name,
                passed=not found.problems[name],
                description=" ".join(found.problems[name]) or None,
                severity=dg.AssetCheckSeverity.ERROR if name == "issued" else dg.AssetCheckSeverity.WARN,
            )
            for name in CHECKS
        ]
        yield dg.MaterializeResult(asset_key=spec.key, metadata=metadata, check_results=results)

    return score


def crash_sensor(scope: Scope, job: Any) -> dg.SensorDefinition:
    """It starts on only where there is a webhook, so that the schedule is all that an operator turns on."""
    status = (
        dg.DefaultSensorStatus.RUNNING if health.webhook_of(scope.study) else dg.DefaultSensorStatus.STOPPED
    )

    @dg.run_failure_sensor(
        name=f"{scope.name}_daily_failure",
        description="Posts to the webhook when a daily run fails without having said so itself.",
        monitored_jobs=[job],
        default_status=status,
    )
    def report(context: dg.RunFailureSensorContext) -> None:
        if not any(
            event.step_key == f"{scope.name}__daily_forecast" for event in context.get_step_failure_events()
        ):
            day = context.dagster_run.tags.get("dagster/partition", "")
            line = Line.of(scope.open(), scope.variant)
            health.alert_failure(line, scope.study, day, context.failure_event.message or "The run failed.")

    return report
