"""Results follow the fits that were started from the UI or by a backfill.

One sensor serves every study, with one indexed query each. An automation condition would have the daemon go
over every window x model partition at each tick, and would fire between the runs of one backfill.
"""

import json
import math
from collections.abc import Sequence

import dagster as dg

from gtb_platform.orchestration.instance import close_abandoned_runs
from gtb_platform.orchestration.results import RESULTS
from gtb_platform.orchestration.scope import FITS_OF, Scope

SENSOR = "results_after_fits"

_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]


def definitions(scopes: Sequence[Scope]) -> dg.Definitions:
    if not scopes:
        return dg.Definitions()
    results = {scope.name: [scope.key(name) for name in RESULTS] for scope in scopes}

    @dg.sensor(
        name=SENSOR,
        description="Combines, scores and reports a study when its fits have ended, even if some failed.",
        asset_selection=[key for keys in results.values() for key in keys],
        minimum_interval_seconds=4,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def follow(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        instance, followed, requests = context.instance, json.loads(context.cursor or "{}"), []
        close_abandoned_runs(instance)
        for name, keys in results.items():
            ended = dg.RunsFilter(tags={FITS_OF: name}, statuses=_ENDED)
            for record in instance.get_run_records(ended, limit=1, order_by="update_timestamp"):
                run = record.dagster_run
                if followed.get(name) == run.run_id or _backfill_goes_on(instance, run):
                    continue
                followed[name] = run.run_id
                # A backfill of the whole group has made the results itself, unless a fit failed.
                events, end = instance.get_latest_materialization_events(keys), record.end_time or math.inf
                if not all((event := events.get(key)) and event.timestamp > end for key in keys):
                    requests.append(dg.RunRequest(run.run_id, asset_selection=keys, tags={"gtb/study": name}))
        return dg.SensorResult(requests, None if requests else "No fits have ended.", json.dumps(followed))

    return dg.Definitions(sensors=[follow])


def _backfill_goes_on(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    name = run.tags.get("dagster/backfill")
    backfill = instance.get_backfill(name) if name else None
    return backfill is not None and backfill.status.value == "REQUESTED"
