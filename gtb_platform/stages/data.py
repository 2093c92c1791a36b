"""From ingested panels and a study's settings to the data sets that views are cut from."""

from dataclasses import dataclass, field, replace
from datetime import time
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.clock import DAY, EPOCH, HOUR, ZERO, Clock, to_utc, until_over, utc_offsets
from gtb_platform.errors import DataError, StudyError, suggest
from gtb_platform.features import stations
from gtb_platform.panel import TOTAL, Array, Panel
from gtb_platform.quality.verdict import unusable
from gtb_platform.sources.tables.events import read_events
from gtb_platform.stages.ingest import quality_kind
from gtb_platform.store import digest
from gtb_platform.study.study import Study
from gtb_platform.view import Dataset, Event, Runs, View, Weather

_DIRECTION = ("wind_east", "wind_north")


@dataclass(eq=False)
class Data:
    study: Study
    read: Panel
    """The targets that were read."""
    stations: Panel | None = None
    runs: Runs | None = None
    _made: dict[Any, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def clock(self) -> Clock:
        return _clock(self.study, self.read)

    @cached_property
    def series(self) -> Panel:
        """Every target, derived ones too, from the study's first date, with the masks that users overruled gone."""
        panel = self.read
        if self.study.since:
            start = to_utc(np.array([self.study.since], "datetime64[s]"), self.clock.timezone)[0]
            panel = panel.since(start)
            if not len(panel):
                raise DataError(f"The data ends before `since`, {self.study.since}.")
        values, flags = dict(panel.values), dict(panel.flags)
        for row in self._events.filter(pl.col("use") == "keep").iter_rows(named=True):
            first, stop = panel.rows_before(np.array([row["start"], row["end"]], "datetime64[s]"))
            for name in {row["target"]} & set(flags) if row["target"] else list(flags):
                flags[name] = flags[name].copy()
                flags[name][first:stop, self._nodes(row)] = 0
        for name, derived in self.study.derived.items():
            values[name] = np.sum([sign * values[term] for term, sign in derived.terms.items()], axis=0)
            flags[name] = _earliest(np.stack([flags[term] for term in derived.terms]), axis=0)
        return replace(panel, values=values, flags=flags)

    @cached_property
    def weather(self) -> Weather | None:
        study, panel = self.study, self.stations
        if panel is None:
            return None
        ahead = [
            part for name in study.data.ahead for part in (_DIRECTION if name == "wind_direction" else [name])
        ]
        for name in set(ahead) - set(panel.values) - set(_DIRECTION):
            raise StudyError(f"data.known_ahead: the weather has no '{name}'. {suggest(name, panel.values)}")
        if study.weather_mode == "forecast" and self.runs is None:
            raise StudyError(
                "weather: 'forecast' needs weather forecasts with their issue times, and none were found."
            )
        return Weather(
            panel,
            *stations.locate(self.series, panel),
            () if study.weather_mode == "none" else tuple(ahead),
            self.runs if study.weather_mode == "forecast" else None,
            np.timedelta64(study.delays.weather, "s") + until_over(panel.step, self._offset),
        )

    @property
    def _offset(self) -> np.timedelta64:
        """At a local midnight the day before must count as over, in either season; at 23:00 it must not."""
        least, most = utc_offsets(self.study.data.timezone)
        if self.clock.step >= DAY:
            return self.clock.notice
        return most if self.clock.day_ahead and self.study.origin.hour < 23 else least

    def dataset(self, target: str, level: str = "nodes") -> Dataset:
        if (target, level) not in self._made:
            series, weather, events = self.series.select([target]), self.weather, self._declared(target)
            if level == "total":
                series = _summed(series, target, self.study.kind(target) == "meter")
                events = tuple(replace(event, nodes=(0,)) for event in events)
                weather = weather and _pooled(weather)
            delay = np.timedelta64(self.study.delays.series, "s")
            self._made[target, level] = Dataset(
                series,
                target,
                self.study.kind(target),
                self.clock,
                delay,
                weather,
                self.study.data.country,
                events,
            )
        return self._made[target, level]

    def view(self, target: str, level: str, origin: int, lead: int = 0) -> View:
        """The view that a fit gets, with the study's validation span kept back."""
        return View(self.dataset(target, level), origin, lead, self.holdout)

    @property
    def holdout(self) -> int:
        return int(
            np.timedelta64(self.study.windows.validation, "s") // (self.clock.stride * self.clock.step)
        )

    def known_before(self, target: str, origin: int) -> Panel:
        dataset = self.dataset(target)
        return dataset.series.before(self.clock.issued(np.array([origin]))[0] - dataset.delay)

    def require_usable(self, target: str, origin: int) -> None:
        """Judged on what the origin knew, so that a bad day later on does not block a good one."""
        derived = self.study.derived.get(target)
        for name in derived.terms if derived else [target]:
            if reason := unusable(self.known_before(name, origin), name, quality_kind(self.study, name)):
                raise DataError(f"The data cannot be trained on: {reason}")

    def digest(self, target: str, origin: int, through: int) -> str:
        """Of all that `origin` knows of the target, and of the weather that origin `through` gets."""
        if (target, origin, through) not in self._made:
            clock, dataset = self.clock, self.dataset(target)
            issued = clock.issued(np.array([origin]))[0]
            parts = [_content(self.known_before(target, origin)), clock, dataset.kind, dataset.delay]
            parts += [dataset.country, dataset.events]
            if weather := dataset.weather:
                end = clock.edge(np.array([through * clock.stride + clock.leads * clock.width]))[0]
                parts += [_content(weather.panel.before(max(end, issued))), weather.ahead, weather.delay]
                if runs := weather.runs:
                    count = int(np.searchsorted(runs.issued, issued))
                    parts += [runs.issued[:count], {name: v[:count] for name, v in runs.values.items()}]
            self._made[target, origin, through] = digest(parts)
        return self._made[target, origin, through]

    def weather_modes(self, origins: Array) -> Array:
        """What each origin really got: before the first archived forecast, observed weather stands in."""
        if self.weather is None or not self.weather.ahead:
            return np.full(len(origins), "none", object)
        clock = self.clock
        until = clock.edge(origins * clock.stride + clock.leads * clock.width)
        return self.weather.modes(clock.issued(origins), until)

    @cached_property
    def _events(self) -> pl.DataFrame:
        if self.study.events is None:
            return pl.DataFrame(schema={"use": pl.String, "target": pl.String})
        events = read_events(self.study.events, self.study.data.timezone, self.read.nodes)
        for name in set(events["target"].drop_nulls()) - set(self.study.targets):
            raise DataError(
                f"{self.study.events.name}: no target '{name}'. {suggest(name, self.study.targets)}"
            )
        return events.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))

    def _nodes(self, event: dict[str, Any]) -> list[int]:
        name, nodes = event["node"], self.read.nodes
        return list(range(len(nodes))) if name is None else [nodes.index(name)]

    def _declared(self, target: str) -> tuple[Event, ...]:
        derived = self.study.derived.get(target)
        concerned = {None, target, *(derived.terms if derived else ())}
        return tuple(
            Event(
                row["name"],
                row["use"],
                np.datetime64(row["start"], "s"),
                np.datetime64(row["end"], "s"),
                tuple(self._nodes(row)),
                row["announced"] and np.datetime64(row["announced"], "s"),
            )
            for row in self._events.iter_rows(named=True)
            if row["use"] != "keep" and row["target"] in concerned
        )


def _clock(study: Study, panel: Panel) -> Clock:
    step, zone = panel.step, study.data.timezone if panel.step < DAY else "UTC"
    divides = step < DAY and DAY % step == ZERO
    if study.day_ahead and not divides:
        raise StudyError(f"day_ahead needs a step that divides a day, and the data's is {step}.")
    if divides and step > HOUR // 12 if study.day_ahead is None else study.day_ahead:
        if (days := study.horizon or 1) > 7:
            raise StudyError(
                f"horizon counts days here, up to 7, and is {days}. For steps, set day_ahead: false."
            )
        if study.stride:
            raise StudyError("stride is for forecasts of the next steps. Remove it, or set day_ahead: false.")
        issue = np.timedelta64(3600 * study.origin.hour + 60 * study.origin.minute, "s")
        return Clock(step, zone, True, int(DAY // step), int(DAY // step), days, (DAY - issue) % DAY)
    if study.origin != time():
        raise StudyError("origin is for day-ahead forecasts. For the next steps, set delays.series instead.")
    width = study.horizon or (12 if step < DAY else 1)
    stride = study.stride or (width if step < DAY else 1)
    if stride > width:
        raise StudyError(f"stride, {stride}, must not be longer than the horizon, {width}.")
    # Days are local but stamped midnight UTC, which east of Greenwich lies inside the day forecast.
    notice = max(utc_offsets(study.data.timezone)[1], ZERO) if step >= DAY else ZERO
    return Clock(step, zone, False, width, stride, notice=notice, phase=(panel.start - EPOCH) % step)


def _content(panel: Panel) -> list[Any]:
    return [panel.start, panel.step, panel.nodes, panel.values, panel.flags, panel.coordinates]


def _earliest(flags: Array, axis: int) -> Array:
    """A sum is faulty from the moment that any of its terms is known to be."""
    return ((flags - 1).astype(np.uint16).min(axis=axis) + 1).astype(np.int16)


def _summed(panel: Panel, target: str, may_start_late: bool) -> Panel:
    values = panel.values[target]
    if may_start_late:
        values = np.where(np.logical_or.accumulate(np.isfinite(values)), values, 0)
    centre = None if panel.coordinates is None else panel.coordinates.mean(axis=0, keepdims=True)
    flags = {target: _earliest(panel.flags[target], axis=1)[:, None]}
    return Panel(
        panel.start, panel.step, (TOTAL,), {target: values.sum(axis=1, keepdims=True)}, flags, centre
    )


def _pooled(weather: Weather) -> Weather:
    share = np.bincount(weather.near.ravel(), weather.share.ravel()) / len(weather.near)
    near = np.flatnonzero(share)
    return replace(weather, near=near[None], share=share[near][None].astype(np.float32))
