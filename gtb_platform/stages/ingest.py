"""Files and the archive to checked panels. Findings are stored with the data, so they hold in later runs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from gtb_platform import quality
from gtb_platform.errors import DataError
from gtb_platform.features import stations
from gtb_platform.panel import Panel, Reading
from gtb_platform.sources import benchmarks, synthetic
from gtb_platform.sources.tables import series as tables
from gtb_platform.sources.tables.paths import series_files, weather_files
from gtb_platform.stages.feeds.french import FrenchData
from gtb_platform.stages.feeds.issues import table_files
from gtb_platform.store import (
    Store,
    code_version,
    digest,
    file_digest,
    load_panel,
    read_json,
    save_panel,
    write_json,
)
from gtb_platform.study.data import DataSettings
from gtb_platform.study.study import Study

Part = Literal["series", "weather"]

Located = tuple[Sequence[Path], Callable[[], Reading | None]]
"""The files of one part, and how to read them."""


def _synthetic(data: DataSettings, part: Part, folders: Sequence[Path], home: Path) -> Located:
    return (), synthetic.series if part == "series" else synthetic.weather


def _table(data: DataSettings, part: Part, folders: Sequence[Path], home: Path) -> Located:
    data = data.model_copy(update={"path": (*data.path, *folders)})
    return tables.files(data), lambda: (tables.read_series if part == "series" else tables.read_weather)(data)


SOURCES: dict[str, Callable[[DataSettings, Part, Sequence[Path], Path], Located]] = {
    "synthetic": _synthetic,
    "table": _table,
    "benchmark": benchmarks.locate,
}


@dataclass(frozen=True)
class Ingested:
    folder: Path

    @cached_property
    def panel(self) -> Panel | None:
        """The series with their faults flagged, or the weather made ready for models. None if there is none."""
        return self._load("panel")

    @cached_property
    def published(self) -> Panel | None:
        return self._load("published")

    @cached_property
    def summary(self) -> dict[str, Any]:
        """`files`, the reader's `notes`, `checks` (each one's result by name), and `version`.

        `version` has a `label` for scores to quote. For French data it also has the last `arrivals` by feed,
        and for its series the `target`, the span of each of the `natures` used, and any `level_gap`.
        """
        return read_json(self.folder / "summary.json")

    def _load(self, name: str) -> Panel | None:
        return load_panel(self.folder / name) if (self.folder / name).is_dir() else None


def quality_kind(study: Study, target: str) -> str:
    """A net series may take any value, so it is checked as warily as a meter. Benchmarks are never masked."""
    if study.data.source == "benchmark":
        return "benchmark"
    return "meter" if study.kind(target) == "net" else study.kind(target)


def ingest(
    study: Study,
    store: Store,
    part: Part,
    folders: Sequence[Path],
    moment: datetime | None = None,
    cut: datetime | None = None,
    on_new: Callable[[], None] = lambda: None,
) -> Ingested:
    """With `moment`, of the archive only what had arrived; with `cut`, of files only earlier stamps.

    `on_new` is called when data that the store lacks has been read, before it is checked.
    """
    targets = {name: quality_kind(study, name) for name in study.data.variables}
    # A user's weather may be in any unit, so SYNOP's ranges must not mask it.
    weather = "covariate" if study.data.source == "table" else "weather"
    kinds = targets if part == "series" else weather
    read: Callable[[], tuple[Reading | None, dict[str, Any]]]
    if study.data.source == "france":
        french = FrenchData(study, store, part, folders, moment, cut)
        files, read, identity = french.files, french.read, french.key
    else:
        found, whole = _locate(study, part, folders, store.home)
        # Synthetic data is read alike whatever a study takes from it.
        settings = study.data.model_dump(exclude={"path": True, "weather": {"path"}, "country": True})
        files, read = list(found), lambda: (_before(whole(), cut), {})
        identity = [study.synthetic or settings, cut]
    sources = {path: file_digest(path) for path in files}
    key = digest(
        part,
        identity,
        kinds,
        sorted((path.name, content) for path, content in sources.items()),
        code_version("panel", "sources", "quality", "features/stations", "stages/ingest", "stages/feeds"),
    )

    def build(folder: Path) -> None:
        reading, version = read()
        on_new()
        version |= {"cut": cut.isoformat()} if cut and (files or study.synthetic) else {}
        save(reading, kinds, files, folder, version)
        recorded = {"sources": {str(path): content for path, content in sources.items()}}
        write_json(folder / "summary.json", read_json(folder / "summary.json") | recorded)

    return Ingested(store.once("data", key, build))


def _locate(study: Study, part: Part, folders: Sequence[Path], home: Path) -> Located:
    """Forecasts that lie in the folder of a study's tables must not be read as observations."""
    locate = SOURCES[study.data.source]
    files, read = locate(study.data, part, folders, home)
    forecasts = set(table_files(study, folders))
    if study.data.source != "table" or not forecasts.intersection(files):
        return files, read
    data = study.data.model_copy(update={"path": (*study.data.path, *folders)})
    update: dict[str, Any] = {"path": tuple(path for path in series_files(data) if path not in forecasts)}
    if data.weather:
        observed = tuple(path for path in weather_files(data) if path not in forecasts)
        update["weather"] = data.weather.model_copy(update={"path": observed})
    return locate(data.model_copy(update=update), part, (), home)


def _before(reading: Reading | None, cut: datetime | None) -> Reading | None:
    if reading is None or cut is None:
        return reading
    stamp = np.datetime64(cut.replace(tzinfo=None), "s")
    if stamp <= reading.panel.start:
        raise DataError(f"The data starts at {reading.panel.start} UTC, so none was known by {stamp} UTC.")
    return replace(
        reading,
        panel=reading.panel.before(stamp),
        published=reading.published and reading.published.before(stamp),
        conflicts=reading.conflicts.filter(pl.col("time") < cut),
    )


def _label(version: dict[str, Any]) -> str:
    natures = [
        f"{name.replace('_', ' ')} {first[:10]} to {last[:10]}"
        for name, (first, last) in version.get("natures", {}).items()
    ]
    words = [", ".join(natures) or "as given"]
    if (gap := version.get("level_gap")) and gap["mean_mw"]:
        words.append(f"history moved by {gap['mean_mw']:+,.0f} MW to the level of real time")
    if arrivals := version.get("arrivals"):
        words.append(f"as arrived by {max(arrivals.values())[:16].replace('T', ' ')} UTC")
    if cut := version.get("cut"):
        words.append(f"files cut at {cut[:16].replace('T', ' ')} UTC")
    return "; ".join(words)


def save(
    reading: Reading | None,
    kinds: dict[str, str] | str,
    files: Sequence[Path],
    folder: Path,
    version: dict[str, Any],
) -> None:
    """Check what was read, and write it as `Ingested` opens it. `kinds` is by target, or one for all weather."""
    results: tuple[quality.CheckResult, ...] = ()
    if reading:
        checked = quality.check(
            reading, dict.fromkeys(reading.panel.values, kinds) if isinstance(kinds, str) else kinds
        )
        results = checked.results
        panel = (
            stations.prepare(checked.panel) if isinstance(kinds, str) else checked.panel.select(list(kinds))
        )
        save_panel(panel, folder / "panel")
        if reading.published:
            save_panel(reading.published, folder / "published")
    summary = {
        "files": [path.name for path in files],
        "notes": reading.notes if reading else (),
        "checks": {result.name: asdict(result) for result in results},
        "version": version | {"label": _label(version)},
    }
    write_json(folder / "summary.json", summary)
