"""Brings the archive of French data up to date, asking each service only for what the archive lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import partial
from http import HTTPStatus
from typing import Any

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.sources.services import Services
from gtb_platform.sources.services.quota import QuotaError
from gtb_platform.sources.services.web import RefusedError, UnreachableError
from gtb_platform.stages.feeds.archive import Archive, scan
from gtb_platform.store import Store
from gtb_platform.study.study import Study

FIRST_YEAR = 2013
SOUND_LOAD = (pl.col("variable") == "load") & (pl.col("value") > 0)

_REVISED_WITHIN = timedelta(days=3)
_REWRITTEN_EVERY = timedelta(days=30)
_OPEN_YEARS = 2
"""Consolidated values become definitive in the course of the next year."""


@dataclass(frozen=True)
class Feed:
    name: str
    part: str
    service: str
    archive: str
    fetch: Callable[[Fetch], None]
    essential: bool = False
    """A daily forecast is the worse for its being late."""


@dataclass(frozen=True)
class Fetch:
    """One feed's turn. Its note says when each year was last asked for, and is written after the rows."""

    feed: Feed
    store: Store
    services: Services
    years: range
    now: datetime

    @property
    def archive(self) -> Archive:
        return Archive(self.store, self.feed.archive)

    def noted(self, year: int | str) -> dict[str, Any]:
        return notes(self.store, self.feed).get(str(year), {})

    def keep(self, rows: pl.DataFrame | None, year: int | str, facts: dict[str, Any]) -> None:
        if rows is not None:
            self.archive.append(rows, self.now)
        with self.store.lock(f"feeds-{self.feed.archive}"):
            own = self.noted(year) | facts | {"asked": self.now.isoformat()}
            self.store.note("feeds", self.feed.archive, notes(self.store, self.feed) | {str(year): own})


def notes(store: Store, feed: Feed) -> dict[str, dict[str, Any]]:
    return store.recall("feeds", feed.archive) or {}


def new_year(year: int) -> datetime:
    return datetime(year, 1, 1, tzinfo=UTC)


def years_of(study: Study, now: datetime, end: datetime) -> range:
    """Whole UTC years, from the start of the history that the study asks for up to `end`."""
    start = min(datetime.combine(study.test[0], time(), UTC), now) - study.feeds.history
    return range(max(start.year, study.since.year if study.since else 0, FIRST_YEAR), end.year + 1)


def _each_year(ask: Callable[[Fetch, int], None], fetch: Fetch) -> None:
    """A year that fails keeps no other out, least of all the current one."""
    failures = []
    for year in fetch.years:
        try:
            ask(fetch, year)
        except UnreachableError, QuotaError:
            raise
        except DataError as error:
            failures.append(error)
    if failures:
        raise failures[-1]


def _history(dataset: str, fetch: Fetch, year: int) -> None:
    """An open year is asked for from its newest value on, and whole once a month."""
    start, stop, whole = new_year(year), new_year(year + 1), fetch.noted(year).get("whole")
    asked = whole and datetime.fromisoformat(whole)
    if asked and asked.year > year + _OPEN_YEARS:
        return
    if not asked or fetch.now - asked > _REWRITTEN_EVERY:
        rows = fetch.services.odre.export(dataset, start, stop)
        # Noted as fetched, an old year would never be asked for again.
        if rows.is_empty() and fetch.now.year >= year + _OPEN_YEARS:
            raise DataError(f"ODRE sent no values of {year} from {dataset}. Try again later.")
        fetch.keep(rows, year, {"whole": fetch.now.isoformat()})
    elif (since := max(_resume(fetch.archive) or start, start)) < stop:
        fetch.keep(fetch.services.odre.export(dataset, max(since - _REVISED_WITHIN, start), stop), year, {})


def _real_time(dataset: str, fetch: Fetch) -> None:
    since = _resume(fetch.archive)
    start = since - _REVISED_WITHIN if since else new_year(fetch.years.stop - 2)
    fetch.keep(fetch.services.odre.export(dataset, start), "live", {})


def _resume(archive: Archive) -> datetime | None:
    """The newest stamp of the node that is furthest behind, so that a stall is caught up."""
    if not (batches := archive.batches()):
        return None
    ends = scan(batches).filter(SOUND_LOAD).group_by("node").agg(pl.max("time"))
    return ends.select(pl.min("time")).collect().item()


def _synop(fetch: Fetch, year: int) -> None:
    """A year's file is done with once it was fetched a month after its end."""
    noted = fetch.noted(year)
    if noted and datetime.fromisoformat(noted["asked"]) > new_year(year + 1) + _REWRITTEN_EVERY:
        return
    try:
        rows, etag = fetch.services.synop.year(year, noted.get("etag"))
    except RefusedError as error:
        absent = error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN)
        if not absent or fetch.now > new_year(year) + timedelta(days=15):
            raise
        rows, etag = None, None
    fetch.keep(rows, year, {"etag": etag})


def _odre(name: str, dataset: str, essential: bool = False) -> Feed:
    live, past = partial(_real_time, dataset), partial(_each_year, partial(_history, dataset))
    return Feed(name, "series", "odre", dataset, live if dataset.endswith("-tr") else past, essential)


FEEDS = (
    _odre("series", "eco2mix-regional-tr", essential=True),
    _odre("series_history", "eco2mix-regional-cons-def"),
    _odre("national", "eco2mix-national-tr"),
    _odre("national_history", "eco2mix-national-cons-def"),
    Feed("weather", "weather", "synop", "synop", partial(_each_year, _synop), essential=True),
)
