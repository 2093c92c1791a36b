"""The run that the schedule of a study asks for at some moment, here or in a process that a test can kill."""

import sys
from datetime import datetime

import dagster as dg

from gtb_platform.orchestration.catalogue import load_definitions
from gtb_platform.stages.daily import timing


def scheduled_run(definitions, name, now, instance):
    """Evaluates the study's schedule at `now`, and runs what it asks for."""
    schedule = definitions.resolve_schedule_def(f"{name}_daily_schedule")
    context = dg.build_schedule_context(
        scheduled_execution_time=now, repository_def=definitions.get_repository_def()
    )
    (request,) = schedule.evaluate_tick(context).run_requests
    job = definitions.resolve_job_def(schedule.job_name)
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    return job.execute_in_process(quiet, instance, partition_key=request.partition_key, tags=request.tags)


if __name__ == "__main__":
    moment = datetime.fromisoformat(sys.argv[2])
    timing.now = lambda: moment
    scheduled_run(load_definitions(), sys.argv[1], moment, dg.DagsterInstance.ephemeral())
