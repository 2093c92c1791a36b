"""A study bound to a store and to its input folders: what every stage takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.sources.benchmarks.excerpt import on_excerpt
from gtb_platform.stages.data import Data
from gtb_platform.stages.feeds.issues import Issues
from gtb_platform.stages.feeds.outlooks import Outlooks
from gtb_platform.stages.feeds.runs import load_runs
from gtb_platform.stages.ingest import Ingested, Part, ingest
from gtb_platform.stages.plan import Fit, plan
from gtb_platform.stages.workers import get_ready
from gtb_platform.store import Store, file_digest
from gtb_platform.study.study import Study
from gtb_platform.view.weather import LAPSE
from gtb_platform.windows import Window


@dataclass(eq=False)
class Experiment:
    """It reads its files once: make a new one to see what has changed. It is cheap to send to a worker."""

    study: Study
    store: Store
    folders: tuple[Path, ...] = ()
    only: tuple[str, ...] = ()
    """Models to run instead of the study's."""
    _ingested: dict[str, Path] = field(default_factory=dict)
    """The entries read so far: `series`, `weather` and `runs`. With the study, they decide `data`."""
    moment: datetime | None = None
    """The data is as it was known then. None: the latest version of every value."""
    stored: bool = False
    """Its settings are those that a past run kept."""
    fits_follow: bool = False
    """New data will mean new fits, so the workers may load their libraries while it is being checked."""

    @classmethod
    def open(
        cls, study: Study, home: Path | None = None, folders: Sequence[Path] = (), only: Sequence[str] = ()
    ) -> Self:
        """Without `folders`, those last given for this study, so that a run from the UI finds the same data."""
        store = Store.open(home)
        for folder in folders:
            if not folder.exists():
                raise DataError(f"The input folder {folder} does not exist.")
        found = [folder.resolve() for folder in folders]
        if found:
            store.note("inputs", study.name, found)
        kept = tuple(found or map(Path, store.recall("inputs", study.name) or ()))
        return cls(on_excerpt(study, kept, store.home), store, kept, tuple(only))

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        return plan(self.study, self.only, strict=not self.stored)

    def as_of(self, moment: datetime) -> Self:
        """The same study on the data as known at `moment`, read afresh and with nothing downloaded.

        Archived values count from their arrival. One in a file arrives at its stamp plus the study's delay.
        """
        if moment.tzinfo is None:
            raise ValueError("as_of needs a moment with a time zone")
        return replace(self, _ingested={}, moment=moment.astimezone(UTC))

    def ingested(self, part: Part) -> Ingested:
        if part not in self._ingested:
            found = ingest(
                self.study, self.store, part, self.folders, self.moment, self._cut(part), self._get_ready
            )
            self._ingested[part] = found.folder
        return Ingested(self._ingested[part])

    @cached_property
    def outlooks(self) -> Outlooks:
        """The study's forecasts from Open-Meteo. Where its places are does not depend on the moment."""
        whole = replace(self, _ingested={}, moment=None) if self.moment else self
        return Outlooks.of(
            self.study, self.store, lambda: (whole.ingested("weather").panel, whole.ingested("series").panel)
        )

    @property
    def runs_folder(self) -> Path | None:
        """The entry of the weather forecasts as models get them, if they get any."""
        if self.study.weather_mode != "forecast" or not self.study.feeds.forecasts_weather:
            return None
        weather = self.ingested("weather")
        if "runs" not in self._ingested and weather.panel is not None:
            self._ingested["runs"] = self._issues.entry(weather.folder, weather.panel)
        return self._ingested.get("runs")

    @cached_property
    def data(self) -> Data:
        folders = self.ingested("series").folder, self.ingested("weather").folder, self.runs_folder
        events = self.study.events
        return _data(self.study.model_dump_json(exclude_unset=True), *folders, events and content_of(events))

    @cached_property
    def _issues(self) -> Issues:
        outlooks = self.outlooks if self.study.feeds.weather_forecasts else None
        return Issues(self.study, self.store, self.folders, self.moment, outlooks)

    def _get_ready(self) -> None:
        if self.fits_follow:
            needs = [[name for step in fit.recipe.chain for name in step.spec.libraries] for fit in self.fits]
            modules = sorted({name for own in needs for name in own})
            get_ready(
                [*modules, "gtb_platform.stages.fitting"], sum(map(bool, needs)) * len(self.study.schedule)
            )

    def _cut(self, part: Part) -> datetime | None:
        """Weather in files stays whole where it stands in for a forecast; the view then shows only that day."""
        if self.moment is None or (part == "weather" and self._stands_in(self.moment)):
            return None
        return self.moment - getattr(self.study.delays, part)

    def _stands_in(self, moment: datetime) -> bool:
        if self.study.weather_mode != "forecast":
            return self.study.weather_mode == "observed"
        rows = self._issues.rows
        return rows is None or not rows["issued"].is_between(moment - LAPSE.item(), moment, "left").any()

    def origins(self, window: Window) -> Array:
        """A test window that the calendar starts with next to no history behind it starts later."""
        origins = self.data.clock.origins(window.first, window.last)
        if window.first < self.study.test[0] <= window.last and len(origins) and origins[0] < self._ready:
            tested = self.data.clock.origins(self.study.test[0], window.last)
            first = tested[0] if len(tested) else origins[-1] + 1
            return origins[origins >= max(min(self._ready, first), first - _LEAST_WARMUP_HISTORY)]
        return origins

    @cached_property
    def _ready(self) -> int:
        """The first origin with enough history for a fit that is not asked for."""
        first = min(self.data.dataset(name).first_origin for name in self.study.data.variables)
        return first + self.data.holdout + _LEAST_WARMUP_HISTORY

    def walked(self, window: Window) -> Array:
        """The window's origins. The first also replays its validation span, to start weights and intervals."""
        origins = self.origins(window)
        if window != self.study.schedule[0] or not len(origins):
            return origins
        return np.arange(origins[0] - self.data.holdout, origins[-1] + 1)

    @cached_property
    def windows(self) -> tuple[Window, ...]:
        """Those of the schedule that have something to forecast: a short history has no room for a warm-up."""
        clock, series = self.data.clock, self.data.series
        tested = clock.origins(*self.study.test)
        first, last = np.datetime_as_string(series.times[[0, -1]], "D")
        span = f"The data runs from {first} to {last} (UTC)"
        if not len(tested) or clock.issued(tested[-1:])[0] <= series.start:
            raise DataError(f"{span}, and the test period has no forecast within it. Set `test` or --test.")
        if clock.issued(tested[:1])[0] > series.times[-1] + 2 * clock.seasons[1] * clock.step:
            raise DataError(f"{span}, which is too long before the test period. Set `test` or --test.")
        return tuple(
            window
            for window in self.study.schedule
            if len(origins := self.origins(window))
            and (origins[0] >= self._ready or window.last >= self.study.test[0])
        )

    def __getstate__(self) -> dict[str, Any]:
        left = ("data", "fits", "_issues", "fits_follow")
        return {name: value for name, value in vars(self).items() if name not in left}


_LEAST_WARMUP_HISTORY = 14
"""Origins. A warm-up window with less behind it is skipped."""


def content_of(path: Path) -> str:
    """The digest of a file that a study names."""
    if not path.is_file():
        raise DataError(f"The file {path} does not exist.")
    return file_digest(path)


@lru_cache(maxsize=2)
def _data(study: str, series: Path, weather: Path, runs: Path | None, events: str | None) -> Data:
    """Kept between a worker's tasks, and with it the features that they share."""
    panel = Ingested(series).panel
    assert panel is not None
    return Data(
        Study.model_validate_json(study), panel, Ingested(weather).panel, load_runs(runs) if runs else None
    )
