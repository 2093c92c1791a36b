"""The first thing that a daily run does: ask the feeds, and note how they answered."""

from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from gtb_platform.errors import DataError
from gtb_platform.sources.services import Services
from gtb_platform.stages.daily import timing
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.feeds import refresh
from gtb_platform.stages.feeds.polling import is_downloaded

_SAME_RUN = timedelta(hours=1)


def is_live(experiment: Experiment) -> bool:
    """Whether anything is fetched. If not, a run replays its day from files."""
    study, folders = experiment.study, experiment.folders
    return is_downloaded(study, folders) or bool(study.feeds.weather_forecasts and not folders)


def out_of_reach(experiment: Experiment, origin: int) -> bool:
    """Not even persistence has anything to go on."""
    series, clock = experiment.data.series, experiment.data.clock
    issued = clock.issued(np.array([origin]))[0]
    return not series.start < issued <= series.times[-1] + 2 * clock.seasons[1] * clock.step


def source_for(experiment: Experiment, day: date) -> Experiment:
    """Input folders are remembered from the last replay, and must not keep today's run from its feeds."""
    without = replace(experiment, folders=(), _ingested={})
    if (
        not experiment.folders
        or not is_live(without)
        or day < timing.last_due(experiment.study, timing.now())
    ):
        return experiment
    with suppress(DataError):
        if not out_of_reach(experiment, timing.origin_of(experiment.data.clock, day)):
            return experiment
    return without


def poll(line: Line, experiment: Experiment, services: Services | None = None) -> list[dict[str, Any]]:
    """Each feed's `name`, `latest` content, `error` and whether it is `essential`."""
    if not is_live(experiment):
        return []
    states = [asdict(state) for state in refresh(experiment, timing.now(), services)]
    # Dated at its end: a study that shares the archive may have stored today's values while this one waited.
    line.note("feeds", {"at": timing.now(), "states": states})
    return last_poll(line, experiment)[1]


def last_poll(line: Line, experiment: Experiment) -> tuple[datetime | None, list[dict[str, Any]]]:
    found = line.recall("feeds") if is_live(experiment) else None
    return (datetime.fromisoformat(found["at"]), found["states"]) if found else (None, [])


def current(line: Line, experiment: Experiment) -> Experiment:
    """With all that is in: the whole of the files, or what has arrived. The steps of a run share one moment."""
    if not is_live(experiment):
        return experiment
    polled, now = last_poll(line, experiment)[0], timing.now()
    return experiment.as_of(polled if polled and now - polled < _SAME_RUN else now)
