"""French data as it was known at a moment, out of files and of the archive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import Reading
from gtb_platform.sources.france import eco2mix, find_files, synop
from gtb_platform.sources.france.versions import as_real_time
from gtb_platform.stages.feeds.archive import Archive, arrival, latest
from gtb_platform.stages.feeds.downloads import FEEDS, Fetch, new_year, notes, years_of
from gtb_platform.stages.feeds.polling import connect, is_downloaded
from gtb_platform.store import Store, code_version, digest, file_digest, read_json, write_json
from gtb_platform.study.study import Study

_READERS = {"series": eco2mix, "weather": synop}
_PUBLISHED_WITHIN = timedelta(days=2)
_REGIONAL_HISTORY, _REAL_TIME = "series_history", ("series", "national")


def by_hand(store: Store) -> Path:
    """Where users put the files that they fetch themselves."""
    return store.home / "downloads" / "france"


def tested(study: Study) -> tuple[datetime, datetime]:
    """The start and the end of the test period."""
    zone, (first, last) = ZoneInfo(study.data.timezone), study.test
    start, end = (datetime.combine(day, time(), zone).astimezone(UTC) for day in (first, last + timedelta(1)))
    return start, end


@dataclass(frozen=True)
class FrenchData:
    """One part of it. Values in files have no arrival time, so those stamped from `cut` on are left out."""

    study: Study
    store: Store
    part: str
    folders: Sequence[Path]
    moment: datetime | None
    cut: datetime | None

    @cached_property
    def files(self) -> list[Path]:
        own = [by_hand(self.store)] if self._downloaded and by_hand(self.store).is_dir() else []
        return find_files([*self.study.data.path, *self.folders, *own])[self.part]

    @cached_property
    def batches(self) -> dict[str, list[Path]]:
        """Of each feed that has any."""
        if not self._downloaded:
            return {}
        if self.moment is None and not self.files:
            self._download()
        feeds = (feed for feed in FEEDS if feed.part == self.part)
        found = {feed.name: Archive(self.store, feed.archive).batches(self.moment) for feed in feeds}
        if not self.files and not any(found.values()):
            known = f" had arrived by {self.moment:%Y-%m-%d %H:%M} UTC" if self.moment else " was found"
            raise self._lacking(f"No French {self.part} data{known}.")
        return {name: batches for name, batches in found.items() if batches}

    @property
    def key(self) -> list[Any]:
        names = {name: [batch.name for batch in batches] for name, batches in self.batches.items()}
        mixed = self._facts["real_time"] or any(name in names for name in _REAL_TIME)
        choice = (self.study.feeds.version, self.moment is None and tested(self.study))
        return [self._parsed.name, names, bool(self.files) and self.cut, mixed and choice]

    def read(self) -> tuple[Reading, dict[str, Any]]:
        """The reading, and which versions it is made of."""
        rows = pl.read_parquet(self._parsed / "rows.parquet", glob=False)
        rows = rows.filter(pl.col("time") < self.cut) if self.cut else rows
        if self.batches:
            kept = pl.concat(map(latest, self.batches.values()))
            rows = pl.concat(
                [rows.join(kept, on=[c for c in rows.columns if c != "value"], how="anti"), kept]
            )
        arrivals = {name: arrival(batches[-1]).isoformat() for name, batches in self.batches.items()}
        version: dict[str, Any] = {"arrivals": arrivals}
        empty = tuple(self._facts["empty"])
        if self.part == "weather":
            return synop.weather_of(rows, empty), version
        remarks = []
        if self._targets_real_time(rows):
            rows, gap, remark = as_real_time(rows, None if self.moment else tested(self.study)[0])
            version |= {"target": "real_time", "level_gap": gap}
            remarks.append(remark)
        else:
            rows = eco2mix.most_final(rows)
            version["target"] = "final"
        measured = eco2mix.spans(rows.filter(pl.col("variable") != "load_forecast"))
        version["natures"] = {name: [first.isoformat(), last.isoformat()] for name, first, last in measured}
        reading = eco2mix.series_of(rows, empty)
        return replace(reading, notes=(*reading.notes, *remarks)), version

    def _targets_real_time(self, rows: pl.DataFrame) -> bool:
        ends = {name: last for name, _, last in eco2mix.spans(rows.filter(pl.col("variable") == "load"))}
        live = ends.pop("real_time", None)
        if live is None or self.study.feeds.version:
            return live is not None and self.study.feeds.version == "real_time"
        reach = live if self.moment else min(live, tested(self.study)[1] - timedelta(hours=1))
        return all(end < reach for end in ends.values())

    @property
    def _downloaded(self) -> bool:
        return is_downloaded(self.study, self.folders)

    @cached_property
    def _parsed(self) -> Path:
        """The files' rows, parsed once for all the moments at which they are cut."""

        def parse(folder: Path) -> None:
            rows, empty = _READERS[self.part].read_rows(self.files)
            rows.write_parquet(folder / "rows.parquet", compression="lz4", statistics=False)
            live = self.part == "series" and (rows["nature"] == "real_time").any()
            write_json(folder / "facts.json", {"empty": empty, "real_time": live})

        contents = sorted((path.name, file_digest(path)) for path in self.files)
        return self.store.once("parsed", digest(self.part, contents, code_version("sources")), parse)

    @property
    def _facts(self) -> dict[str, Any]:
        return read_json(self._parsed / "facts.json")

    def _download(self) -> None:
        """What a backtest lacks. A feed is not asked twice in a day, nor once the test's data was all out."""
        now, store = datetime.now(UTC), self.store
        end = min(tested(self.study)[1], now)
        years, enough = years_of(self.study, now, end), min(end + _PUBLISHED_WITHIN, now - timedelta(days=1))
        services = connect(self.study, store)
        history = Archive(store, next(feed.archive for feed in FEEDS if feed.name == _REGIONAL_HISTORY))
        for feed in sorted((f for f in FEEDS if f.part == self.part), key=lambda f: f.name in _REAL_TIME):
            asked = {key: datetime.fromisoformat(own["asked"]) for key, own in notes(store, feed).items()}
            wanted = {str(year): min(enough, new_year(year + 1) + _PUBLISHED_WITHIN) for year in years}
            if feed.name in _REAL_TIME:
                newest = history.newest()
                wanted = {} if newest and newest + timedelta(hours=1) >= end else {"live": enough}
            if all(key in asked and asked[key] >= due for key, due in wanted.items()):
                continue
            try:
                feed.fetch(Fetch(feed, store, services, years, now))
            except DataError as error:
                # National figures are optional, and values already in hand beat a refusal.
                if not feed.name.startswith("national") and set(wanted) - set(notes(store, feed)):
                    raise self._lacking(
                        f"The French {self.part} data cannot be downloaded. {error}"
                    ) from None

    def _lacking(self, reason: str) -> DataError:
        now = self.moment or datetime.now(UTC)
        years = years_of(self.study, now, self.moment or min(tested(self.study)[1], now))
        return DataError(
            f"{reason}\nTo do without the network, fetch the years {years.start} to {years.stop - 1} by hand."
            f"\n- Load, wind and solar: {eco2mix.FETCH}\n- Weather: {synop.FETCH}\n"
            f"Put the files in {by_hand(self.store)}, or in a folder that you pass with --input."
        )
