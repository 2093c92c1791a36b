"""The daily job, its schedule, and the same job run once from the command line."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta

import dagster as dg

from gtb_platform.errors import DataError, GtbError
from gtb_platform.orchestration import monitoring
from gtb_platform.orchestration.launch import execute, shared_instance
from gtb_platform.orchestration.metadata import plain_failures
from gtb_platform.orchestration.resources import ServicesResource
from gtb_platform.orchestration.scope import Scope
from gtb_platform.sources.services import KEY_VARIABLE
from gtb_platform.stages.daily import health, pinning, timing
from gtb_platform.stages.daily.issues import Issue
from gtb_platform.stages.daily.issuing import issue_day
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.daily.polling import poll
from gtb_platform.study.study import Study

SERVICES = ServicesResource(key_variable=KEY_VARIABLE)
REISSUE = "gtb/reissue"
"""Tag of a run that issues a new version of its days. Its value is the reason."""
_PRIORITY = {"dagster/priority": "10"}
_BESIDE_RETRAINING = timedelta(hours=2)
"""Allowed for a first download, and for publishing, before Dagster ends a scheduled run."""
_MOST_FAILURES = 31
"""Days without data after which a range is given up: a mistyped year must not be tried day by day."""

Watch = Callable[[Issue], None]


def definitions(
    scope: Scope, days: tuple[date, date] | None = None, watch: Watch | None = None
) -> dg.Definitions:
    """Without `days`, a partition for each day from the test period up to tomorrow."""
    study = scope.study
    if not days and not _has_a_tomorrow(study):
        return dg.Definitions()
    if days:
        first, stop = days[0], str(days[1] + timedelta(days=1))
        ahead = max((days[1] - timing.now().date()).days + 3, 0)
    else:
        first, stop, ahead = min(study.test[0], timing.now().date() - timedelta(days=1)), None, 2
    partitions = dg.DailyPartitionsDefinition(
        start_date=str(first), end_date=stop, timezone=study.data.timezone, end_offset=ahead
    )
    assets = [_feeds(scope), _forecast(scope, partitions, watch), monitoring.monitor(scope)]
    job = dg.define_asset_job(
        f"{scope.name}_daily",
        dg.AssetSelection.assets(*assets),
        description="Fetch, check, retrain, forecast and publish one day, then score the past ones.",
        run_tags=_PRIORITY,
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(
        assets=assets,
        jobs=[job, _serve(scope)],
        schedules=[_schedule(scope, job.name)],
        sensors=[monitoring.crash_sensor(scope, job)],
        resources={"services": SERVICES},
    )


def run_daily(
    scope: Scope,
    days: tuple[date, date],
    reissue: str = "",
    given_input: bool = False,
    watch: Watch | None = None,
) -> None:
    """In this process, over both ends of `days`. `watch` is told of each issue as it goes out."""
    job = definitions(scope, days, watch).resolve_job_def(f"{scope.name}_daily")
    tags = {"gtb/study": scope.study.name, REISSUE: reissue, monitoring.INPUT: "given" * given_input}
    with shared_instance(scope.open().store) as instance:
        if reason := execute(job, instance, {name: value for name, value in tags.items() if value}):
            raise GtbError(reason)


def _has_a_tomorrow(study: Study) -> bool:
    """Not a benchmark, whose data has ended, nor a paper's French study: frozen models on the real weather."""
    source = study.data.source
    return not (
        source == "benchmark" or (source == "france" and study.weather_mode == "observed" and not study.adapt)
    )


def _cron(study: Study, after: timedelta = timedelta()) -> str:
    hour, minute = divmod(
        (study.origin.hour * 60 + study.origin.minute + after // timedelta(minutes=1)) % 1440, 60
    )
    return f"{minute} {hour} * * *"


def _fresh(spec: dg.AssetSpec, study: Study) -> dg.AssetSpec:
    """Made between the origin and the deadline, every day."""
    deadline = study.daily.deadline + timedelta(minutes=1)
    policy = dg.FreshnessPolicy.cron(_cron(study, deadline), deadline, study.data.timezone)
    return spec.replace_attributes(freshness_policy=policy)


def _schedule(scope: Scope, job: str) -> dg.ScheduleDefinition:
    study = scope.study

    def request(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        day = timing.upcoming(study, context.scheduled_execution_time).isoformat()
        seconds = (study.daily.deadline + _BESIDE_RETRAINING).total_seconds()
        tags = {"dagster/max_runtime": f"{seconds:.0f}", "dagster/max_retries": "2"}
        return dg.RunRequest(run_key=day, partition_key=day, tags=_PRIORITY | tags)

    return dg.ScheduleDefinition(
        name=f"{job}_schedule",
        job_name=job,
        cron_schedule=_cron(study),
        execution_timezone=study.data.timezone,
        execution_fn=request,
        description=f"Issues the forecast at {study.origin:%H:%M} every day.",
    )


def _feeds(scope: Scope) -> dg.AssetsDefinition:
    description = "What the feeds have published since the last run, archived with its time of arrival."
    spec = scope.spec("daily_feeds", description, kinds=("polars",), group="daily")

    @dg.multi_asset(name=f"{scope.name}__daily_feeds", specs=[_fresh(spec, scope.study)])
    def fetch(context: dg.AssetExecutionContext, services: ServicesResource) -> dg.MaterializeResult:
        with plain_failures():
            experiment, line, _ = monitoring.open_for(scope, context)
            states = poll(line, experiment, services.connect(experiment))
        found = {feed["name"]: f"up to {feed['latest']}. {feed['error'] or ''}" for feed in states}
        return dg.MaterializeResult(metadata=found or {"feeds": "None: the data is read from files."})

    return fetch


def _forecast(scope: Scope, days: dg.PartitionsDefinition, watch: Watch | None) -> dg.AssetsDefinition:
    description = (
        "Each day's forecast: a fallback at once, then that of the retrained models. It never changes."
    )
    spec = scope.spec("daily_forecast", description, ("daily_feeds",), partitions=days, group="daily")

    @dg.multi_asset(
        name=f"{scope.name}__daily_forecast",
        specs=[_fresh(spec, scope.study)],
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def forecast(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        keys, reason = sorted(context.partition_keys), context.run.tags.get(REISSUE, "")

        def mark(key: str, issue: Issue) -> None:
            context.log_event(dg.AssetMaterialization(spec.key, None, _metadata(issue), key))

        with plain_failures():
            experiment, line, _ = monitoring.open_for(scope, context)
            out, failed = {}, {}
            for key in keys:
                try:
                    out[key], *caught_up = issue_day(line, experiment, date.fromisoformat(key), reason)
                except Exception as error:
                    failed[key] = error
                    if len(failed) == 1:
                        health.alert_failure(line, scope.study, key, str(error))
                    # A gap in the data costs its own days alone. Anything else would only happen again.
                    if isinstance(error, DataError) and len(failed) < _MOST_FAILURES:
                        continue
                    break
                context.add_asset_metadata(_metadata(out[key]), partition_key=key)
                for issue in caught_up:
                    mark(str(issue.day), issue)
                for issue in (*caught_up, out[key]):
                    context.log.info("\n".join(issue.describe()))
                    if watch:
                        watch(issue)
            if failed:
                # A step that raises leaves green only the days that it has logged.
                for key, issue in out.items():
                    mark(key, issue)
                raise _summed_up(failed, len(out))
        yield dg.MaterializeResult(asset_key=spec.key)

    return forecast


def _summed_up(failed: dict[str, Exception], issued: int) -> Exception:
    days, errors = list(failed), list(failed.values())
    if len(days) + issued == 1 or not isinstance(errors[-1], DataError):
        return errors[-1]
    span = f"{days[0]} to {days[-1]}" if len(days) > 1 else days[0]
    rest = " Later days were not tried." * (len(days) == _MOST_FAILURES)
    return DataError(f"{issued} of the days are out, and {len(days)} not ({span}).{rest} {errors[0]}")


def _metadata(issue: Issue) -> dict[str, dg.MetadataValue]:
    return {
        "version": dg.MetadataValue.int(issue.version),
        "degraded": dg.MetadataValue.bool(bool(issue.reasons)),
        "summary": dg.MetadataValue.text(" ".join(text.strip() for text in issue.describe())),
        "weights": dg.MetadataValue.json(issue.record["combination"]),
        "files": dg.MetadataValue.path(issue.folder),
    }


class ServeConfig(dg.Config):
    pin: str = ""
    """The day, as YYYY-MM-DD, whose models serve from now on. Empty releases the pin."""


def _serve(scope: Scope) -> dg.JobDefinition:
    @dg.op(name=f"{scope.name}__serve")
    def serve(config: ServeConfig) -> None:
        with plain_failures():
            line = Line.of(scope.open(), scope.variant)
            if config.pin:
                pinning.pin(line, timing.read_day(config.pin))
            else:
                pinning.release(line)

    @dg.job(
        name=f"{scope.name}_serve",
        description="Pin or roll back the serving set, or release it.",
        run_tags=_PRIORITY,
    )
    def job() -> None:
        serve()

    return job
