"""Files to checked panels. The findings are stored with the data, so they hold in later runs too."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from gtb_platform import quality
from gtb_platform.features import stations
from gtb_platform.panel import Panel, Reading
from gtb_platform.sources import benchmarks, france, synthetic
from gtb_platform.sources.tables import series as tables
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


def _france(data: DataSettings, part: Part, folders: Sequence[Path]) -> Located:
    files = france.find_files([*data.path, *folders])[part]
    return files, lambda: (france.read_series if part == "series" else france.read_weather)(files)


def _synthetic(data: DataSettings, part: Part, folders: Sequence[Path]) -> Located:
    return (), synthetic.series if part == "series" else synthetic.weather


def _table(data: DataSettings, part: Part, folders: Sequence[Path]) -> Located:
    data = data.model_copy(update={"path": (*data.path, *folders)})
    return tables.files(data), lambda: (tables.read_series if part == "series" else tables.read_weather)(data)


SOURCES: dict[str, Callable[[DataSettings, Part, Sequence[Path]], Located]] = {
    "france": _france,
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
        """`files`, the reader's `notes`, and `checks`: each one's result by name."""
        return read_json(self.folder / "summary.json")

    def _load(self, name: str) -> Panel | None:
        return load_panel(self.folder / name) if (self.folder / name).is_dir() else None


def quality_kind(study: Study, target: str) -> str:
    """A net series may take any value, so it is checked as warily as a meter."""
    return "meter" if study.kind(target) == "net" else study.kind(target)


def ingest(study: Study, store: Store, part: Part, folders: Sequence[Path]) -> Ingested:
    files, read = SOURCES[study.data.source](study.data, part, folders)
    kinds = {name: quality_kind(study, name) for name in study.data.variables}
    # French and synthetic data are read alike whatever a study takes from them.
    reading = study.data.model_dump(exclude={"path": True, "weather": {"path"}, "country": True})
    key = digest(
        part,
        study.data.source if study.data.source in ("france", "synthetic") else reading,
        kinds if part == "series" else None,
        sorted((path.name, file_digest(path)) for path in files),
        code_version("panel", "sources", "quality", "features/stations", "stages/ingest"),
    )
    return Ingested(store.once("data", key, lambda folder: save(read(), part, kinds, files, folder)))


def save(
    reading: Reading | None, part: Part, kinds: dict[str, str], files: Sequence[Path], folder: Path
) -> None:
    """Check what was read, and write it as `Ingested` opens it."""
    results: tuple[quality.CheckResult, ...] = ()
    if reading:
        checked = quality.check(
            reading, kinds if part == "series" else dict.fromkeys(reading.panel.values, part)
        )
        results = checked.results
        panel = checked.panel.select(list(kinds)) if part == "series" else stations.prepare(checked.panel)
        save_panel(panel, folder / "panel")
        if reading.published:
            save_panel(reading.published, folder / "published")
    summary = {
        "files": [path.name for path in files],
        "notes": reading.notes if reading else (),
        "checks": {result.name: asdict(result) for result in results},
    }
    write_json(folder / "summary.json", summary)
