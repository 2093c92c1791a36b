"""The daily look at a study's feeds. One that fails is reported, and stops no other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gtb_platform.errors import worded
from gtb_platform.sources.services import KEY_VARIABLE, Services
from gtb_platform.sources.services.web import UnreachableError
from gtb_platform.stages.feeds.archive import Archive
from gtb_platform.stages.feeds.downloads import FEEDS, SOUND_LOAD, Fetch, years_of
from gtb_platform.store import Store
from gtb_platform.study.study import Study

if TYPE_CHECKING:
    from gtb_platform.stages.experiment import Experiment
    from gtb_platform.stages.ingest import Part


@dataclass(frozen=True)
class FeedState:
    name: str
    latest: datetime | None
    """The newest stamp with content, in UTC. For weather forecasts, the newest time of issue."""
    error: str | None = None
    essential: bool = True
    """False for consolidated history and national figures, which a forecast can do without for days."""


def is_downloaded(study: Study, folders: Sequence[Path]) -> bool:
    return study.data.source == "france" and not study.data.path and not folders


def connect(study: Study, store: Store, key_variable: str = KEY_VARIABLE) -> Services:
    return Services.connect(study.feeds, store.home / "store" / "quotas", key_variable)


def refresh(experiment: Experiment, now: datetime, services: Services | None = None) -> tuple[FeedState, ...]:
    """Fetches what is new and archives it as having arrived at `now`. Files are only looked at.

    `experiment` itself may have read its data already: ask `experiment.as_of(now)` for what came.
    """
    study, now = experiment.study, now.astimezone(UTC)
    services = services or connect(study, experiment.store)
    known = experiment.as_of(now)
    # First, as a live forecast counts as issued at `now`, and other feeds can take long.
    forecasts = [_forecasts(known, now, services)] if study.weather_mode == "forecast" else []
    if is_downloaded(study, experiment.folders):
        states = list(_french(known, now, services))
    else:
        parts: list[Part] = ["series", "weather"] if study.data.covariates else ["series"]
        states = [_state(part, partial(_newest_value, known, part)) for part in parts]
    return (*states, *forecasts)


def _french(known: Experiment, now: datetime, services: Services) -> Iterator[FeedState]:
    silent: dict[str, str] = {}
    for feed in FEEDS:
        error = silent.get(feed.service)
        try:
            if not error:
                feed.fetch(Fetch(feed, known.store, services, years_of(known.study, now, now), now))
        except Exception as failure:
            error = worded(failure)
            if isinstance(failure, UnreachableError):
                silent[feed.service] = error
        content = [SOUND_LOAD] if feed.part == "series" else []
        state = _state(feed.name, partial(Archive(known.store, feed.archive).newest, "time", *content))
        yield replace(state, error=error or state.error, essential=feed.essential)


def _forecasts(known: Experiment, now: datetime, services: Services) -> FeedState:
    def newest_in_table() -> datetime | None:
        runs = known.data.runs
        return _moment(runs.issued[-1]) if runs and len(runs.issued) else None

    if not known.study.feeds.weather_forecasts:
        return _state("weather_forecast", newest_in_table)
    errors = []
    if not known.folders:
        for fetch in (
            lambda: known.outlooks.fetch_live(services, now),
            lambda: known.outlooks.fetch_runs(services, now - known.study.feeds.past_runs, now, now),
        ):
            try:
                fetch()
            except Exception as failure:
                errors.append(worded(failure))
    state = _state("weather_forecast", lambda: known.outlooks.latest())
    return replace(state, error=next(iter(errors), state.error))


def _newest_value(known: Experiment, part: Part) -> datetime | None:
    """Observed weather that stands in for a forecast runs past the moment, and is not counted that far."""
    panel = known.ingested(part).panel
    if panel is None or known.moment is None:
        return None
    filled = np.logical_or.reduce([np.isfinite(panel.sound(name)).any(axis=1) for name in panel.values])
    cut = known.moment - getattr(known.study.delays, part)
    rows = np.flatnonzero(filled[: panel.rows_before(np.datetime64(cut.replace(tzinfo=None), "s"))])
    return _moment(panel.start + rows[-1] * panel.step) if len(rows) else None


def _state(name: str, newest: Callable[[], datetime | None]) -> FeedState:
    try:
        return FeedState(name, newest())
    except Exception as failure:
        return FeedState(name, None, worded(failure))


def _moment(stamp: np.datetime64) -> datetime:
    return datetime.fromtimestamp(int(stamp.astype("datetime64[s]").astype(int)), UTC)
