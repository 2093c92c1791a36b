"""A study's weather forecasts from Open-Meteo: what is asked, and the archive of what came."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Self

import polars as pl

from gtb_platform.errors import StudyError, suggest
from gtb_platform.panel import Panel
from gtb_platform.sources.france.places import STATIONS
from gtb_platform.sources.open_meteo import VARIABLES
from gtb_platform.sources.services import Services
from gtb_platform.sources.services.forecasts import FIRST_RUN, PAST_DAYS, Question
from gtb_platform.sources.tables.table import squeeze
from gtb_platform.stages.feeds.archive import Archive, arrival, scan
from gtb_platform.store import Store, digest
from gtb_platform.study.study import Study

MAX_PLACES = 500
_MOST_DAYS = 15
_KEPT_FOR_LIVE = 4
"""Forecasts' worth of the quota that older runs leave for the live forecast and for today's run."""
_DAY = timedelta(days=1)
_UTC = pl.Datetime("us", "UTC")


def days_ahead(study: Study) -> int:
    """From the start of the day of issue, with two to spare for an outage."""
    return min((study.horizon or 1) + 4, _MOST_DAYS)


def conversions(study: Study) -> dict[str, tuple[str, float, float]]:
    """For each known-ahead variable: Open-Meteo's name, and the factor and offset from its unit to ours."""
    spellings = {squeeze(key): name for name, (ours, _) in VARIABLES.items() for key in (name, ours)}
    feeds, found = study.feeds, {}
    for column in {*feeds.variables, *feeds.units} - set(study.data.known_ahead):
        raise StudyError(f"feeds: '{column}' is not known ahead. {suggest(column, study.data.known_ahead)}")
    for column, variable in zip(study.data.known_ahead, study.data.ahead, strict=True):
        given = feeds.variables.get(column, variable)
        if (name := spellings.get(squeeze(given))) is None:
            raise StudyError(
                f"Open-Meteo has no '{given}'. Set feeds.variables.{column}, or move it to data.past_only. "
                + suggest(given, VARIABLES)
            )
        units = {unit.strip("°").lower(): way for unit, way in VARIABLES[name][1].items()}
        unit = feeds.units.get(column)
        if unit and unit.strip("°").lower() not in units:
            raise StudyError(f"feeds.units.{column}: choose from {', '.join(VARIABLES[name][1])}.")
        factor, shift = units[unit.strip("°").lower()] if unit else (1.0, 0.0)
        found[variable] = (name, factor, shift)
    return found


@dataclass(frozen=True)
class Outlooks:
    study: Study
    question: Question
    archive: Archive
    """Rows also have `run`, the start of an exact run, or the arrival of a live forecast; and `exact`."""

    @classmethod
    def of(cls, study: Study, store: Store, panels: Callable[[], tuple[Panel | None, Panel | None]]) -> Self:
        """`panels` opens the study's weather and series. French stations are known without them."""
        if study.data.source == "france":
            places = {station.name: (station.latitude, station.longitude) for station in STATIONS}
            # All of them, so that every French study shares one archive.
            variables = tuple(VARIABLES)
        else:
            places = _places(study, *panels())
            variables = tuple(sorted({name for name, _, _ in conversions(study).values()}))
        name = f"open-meteo-{digest(places, variables, study.feeds.model, days_ahead(study))[:12]}"
        return cls(study, Question(places, variables, days_ahead(study)), Archive(store, name))

    def fetch_live(self, services: Services, now: datetime) -> None:
        """A forecast that says what the last one said is not a new one."""
        rows, batches = services.open_meteo.live(self.question), self.archive.batches()
        if batches:
            recent = pl.col("run") > now - (self.question.days + PAST_DAYS) * _DAY
            live = scan(batches).filter(~pl.col("exact"), recent).collect()
            last = live.filter(pl.col("run") == pl.max("run"))
            if rows.join(last, on=rows.columns, how="anti").is_empty():
                return
        now = max([now, *map(arrival, batches[-1:])])
        self.archive.append(rows.with_columns(run=pl.lit(now, _UTC), exact=False), now)

    def fetch_runs(self, services: Services, first: datetime, last: datetime, now: datetime) -> bool:
        """Each day's 00 UTC run that is out and not yet kept, newest first. False if the quota cut it short.

        Runs that the service does not have are noted, and not asked for again once they are two days old.
        """
        store, batches = self.archive.store, self.archive.batches()
        absent = store.recall("feeds", self.archive.name) or []
        kept = scan(batches).filter("exact").select("run").unique().collect()["run"] if batches else ()
        done = {*kept, *map(datetime.fromisoformat, absent)}
        newest = datetime.combine(min(last, now - self.study.feeds.run_delay).date(), time(), UTC)
        days = math.floor((newest - max(first, FIRST_RUN)) / _DAY) + 1 if self.study.feeds.past_runs else 0
        for run in (run for age in range(days) if (run := newest - age * _DAY) not in done):
            quota, calls = services.open_meteo.web.quota, len(self.question.places)
            if quota.left() < calls * (1 if now - run < _DAY else 1 + _KEPT_FOR_LIVE):
                return False
            rows = services.open_meteo.run(self.question, run)
            if len(rows):
                self.archive.append(rows.with_columns(run=pl.lit(run, _UTC), exact=True), now)
            elif now - run > 2 * _DAY:
                store.note("feeds", self.archive.name, absent := [*absent, run.isoformat()])
        return True

    def latest(self) -> datetime | None:
        batches = self.archive.batches()
        return scan(batches).select(self._issued.max()).collect().item() if batches else None

    def rows(self, batches: list[Path]) -> pl.DataFrame:
        """`variable, node, issued, time, value`, under the study's names and in its units."""
        wanted = conversions(self.study)
        if "wind_direction" in wanted:
            wanted.setdefault("wind_speed", ("wind_speed_10m", 1, 0))
        rows = scan(batches).with_columns(issued=self._issued)
        if self.study.data.source == "france":
            # Years of runs are read each morning, and the stations' grid needs a third of their hours.
            rows = rows.filter(pl.col("time").dt.hour() % 3 == 0)
        parts = [
            rows.filter(pl.col("variable") == VARIABLES[name][0]).select(
                pl.lit(variable, pl.Enum(list(wanted))).alias("variable"),
                pl.col("node").cast(pl.Enum(list(self.question.places))),
                "issued",
                "time",
                (pl.col("value") - shift) / factor,
            )
            for variable, (name, factor, shift) in wanted.items()
        ]
        return pl.concat(parts).collect()

    @property
    def _issued(self) -> pl.Expr:
        """A past run was not received at the time, so it counts from when it had surely come out."""
        return pl.when("exact").then(pl.col("run") + self.study.feeds.run_delay).otherwise("run")


def _places(study: Study, weather: Panel | None, series: Panel | None) -> dict[str, tuple[float, float]]:
    if weather is None or series is None:
        raise StudyError("feeds.weather_forecasts needs variables in data.known_ahead.")
    coordinates = weather.coordinates
    known = {} if series.coordinates is None else dict(zip(series.nodes, series.coordinates, strict=True))
    if len(weather.nodes) == 1 and study.feeds.place:
        return {weather.nodes[0]: study.feeds.place}
    if coordinates is None and set(weather.nodes) <= set(known):
        places = [known[node] for node in weather.nodes]
    elif coordinates is None and len(weather.nodes) == 1 and series.coordinates is not None:
        places = [series.coordinates.mean(axis=0).round(2)]
    elif coordinates is not None:
        places = list(coordinates)
    else:
        raise StudyError(
            "Open-Meteo needs to know where the weather is. Set data.coordinates, data.weather.coordinates, "
            "or feeds.place for weather that all nodes share."
        )
    if len(places) > MAX_PLACES:
        raise StudyError(
            f"Weather at {len(places):,} places is past the limit of {MAX_PLACES} for Open-Meteo. Give "
            "data.weather a table of fewer stations, with their coordinates."
        )
    return {node: (float(lat), float(lon)) for node, (lat, lon) in zip(weather.nodes, places, strict=True)}
