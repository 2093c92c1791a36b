"""What is in some files, read and checked as a study would, with no study and no store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform import quality
from gtb_platform.errors import DataError, GtbError
from gtb_platform.panel import TOTAL, Panel, Reading
from gtb_platform.quality.results import runs
from gtb_platform.sources import france
from gtb_platform.sources.france import eco2mix, synop
from gtb_platform.sources.france.places import coordinates
from gtb_platform.sources.tables import series as tables
from gtb_platform.sources.tables.guess import guess
from gtb_platform.sources.tables.paths import MAX_FILES, TABLE_FILE
from gtb_platform.study.data import DEFAULT_TARGET, DataSettings
from gtb_platform.study.loading import changed, validated

_FORMATS = {
    "eco2mix": ("eCO2mix (RTE or ODRE)", eco2mix.STEP),
    "synop": ("SYNOP (Météo-France)", synop.STEP),
    "open_meteo": ("Open-Meteo", np.timedelta64(1, "h")),
}
_KINDS = {"load": "demand", "load_forecast": "meter", "wind": "wind", "solar": "solar"}


@dataclass(frozen=True)
class Part:
    """Variables that share a grid and nodes."""

    title: str
    panel: Panel
    checks: tuple[quality.CheckResult, ...]

    def variables(self) -> pl.DataFrame:
        """A row per variable. A gap lies between a node's first and last value."""
        rows = []
        for name, values in self.panel.values.items():
            present, sound = np.isfinite(values), self.panel.sound(name)
            if not present.any():
                continue
            column, row, length = runs(~present)
            inside = (row > 0) & (row + length < len(values))
            column, row, length = column[inside], row[inside], length[inside]
            first, last = self._stamps(np.flatnonzero(present.any(axis=1))[[0, -1]])
            longest = None
            if len(length):
                at = length.argmax()
                longest = f"{length[at]:,} from {self._stamps(row[[at]])[0]} ({self.panel.nodes[column[at]]})"
            rows.append(
                {
                    "variable": name,
                    "nodes": int(present.any(axis=0).sum()),
                    "first": first,
                    "last": last,
                    "values": int(present.sum()),
                    "faulty": int((present & ~np.isfinite(sound)).sum()),
                    "min": float(np.fmin.reduce(sound, axis=None)),
                    "max": float(np.fmax.reduce(sound, axis=None)),
                    "gaps": len(length),
                    "missing": int(length.sum()),
                    "longest": longest,
                }
            )
        return pl.DataFrame(rows)

    def _stamps(self, rows: np.ndarray) -> list[str]:
        return np.datetime_as_string(self.panel.start + rows * self.panel.step, "m").tolist()


@dataclass(frozen=True)
class Contents:
    """One table, or all the files of one publisher's format, which a study reads together."""

    format: str
    files: Sequence[Path]
    parts: Sequence[Part]
    notes: Sequence[str] = ()
    as_read: pl.DataFrame | None = None
    """Every row, where the grid leaves some out."""

    def frames(self, raw: bool) -> Iterator[pl.DataFrame]:
        """`variable, node, time (UTC), value`: the sound values on the grid or, if `raw`, all that were read."""
        if raw and self.as_read is not None:
            frames = iter([self.as_read.sort("variable", "node", "time")])
        else:
            frames = ((replace(p.panel, flags={}) if raw else p.panel).to_frame() for p in self.parts)
        columns = pl.col("variable", "node").cast(pl.String), "time", pl.col("value").cast(pl.Float32)
        return (frame.select(*columns) for frame in frames)


@dataclass
class Inspection:
    contents: list[Contents] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)
    """Why each other file gave nothing."""


def inspect(paths: Sequence[Path], changes: Sequence[str] = ()) -> Inspection:
    """`changes` are `KEY=VALUE` settings of a study's `data` block, over those guessed for each table."""
    changes = [change.strip().removeprefix("data.") for change in changes]
    changed(DataSettings(), changes)
    found, published = Inspection(), dict[str, dict[Path, pl.DataFrame]]()
    files = _files(paths)
    for path, named in files.items():
        try:
            if name := france.identify(path):
                if (frame := france.read_file(path)).is_empty():
                    raise DataError("It has the right columns and no values.")
                published.setdefault(name, {})[path] = frame
            elif TABLE_FILE.fullmatch(path.name) or (named and "json" not in path.suffix.lower()):
                found.contents.append(_table(path, changes, alone=len(files) == 1))
            else:
                raise DataError("It is not a table, nor a file from RTE, ODRE, SYNOP or Open-Meteo.")
        except (GtbError, OSError) as error:
            found.left_out[path] = str(error)
    for name, frames in published.items():
        try:
            found.contents.append(_published(name, frames))
        except DataError as error:
            found.left_out |= dict.fromkeys(frames, str(error))
    if not found.contents:
        reasons = [f"\n  {path.name}: {reason}" for path, reason in found.left_out.items()]
        raise DataError("No series could be read." + ("".join(reasons[:10]) or " The folder holds no files."))
    return found


def _files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file, and whether it was named."""
    found: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise DataError(f"{path} does not exist.")
        for file in path.rglob("*") if path.is_dir() else [path]:
            if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
                found[file.resolve()] = file == path or found.get(file.resolve(), False)
            if len(found) > MAX_FILES:
                raise DataError(f"There are more than {MAX_FILES:,} files. Name fewer.")
    return dict(sorted(found.items()))


def _checked(title: str, reading: Reading, kinds: dict[str, str]) -> Part:
    checked = quality.check(reading, kinds)
    applied = (r for r in checked.results if r.name != "national_total" or reading.published)
    return Part(title, checked.panel, tuple(applied))


def _table(path: Path, changes: Sequence[str], alone: bool) -> Contents:
    guessed = guess(path, changed(DataSettings(), changes))
    settings = changed(validated(DataSettings, guessed, path.name), changes)
    series, weather = tables.read_series(settings), tables.read_weather(settings)
    if not settings.targets and not alone:
        # Values with no column name of their own must not pass for those of the table beside them.
        values = {path.name.partition(".")[0]: series.panel.values[DEFAULT_TARGET]}
        conflicts = series.conflicts.with_columns(variable=pl.lit(next(iter(values))))
        series = replace(series, panel=replace(series.panel, values=values), conflicts=conflicts)
    parts = [_checked("series", series, dict.fromkeys(series.panel.values, "meter"))]
    if weather:
        parts.append(_checked("covariates", weather, dict.fromkeys(weather.panel.values, "weather")))
    given = settings.model_dump(mode="json", exclude_unset=True, exclude={"path"})
    used = "; ".join(
        f"{key}={', '.join(map(str, v)) if isinstance(v, list) else v}" for key, v in given.items()
    )
    notes = [f"Read with {used}.", *series.notes, *(weather.notes if weather else ())]
    if "timezone" not in given:
        notes.append("Stamps with no offset were taken as UTC. For local time, add --set timezone=ZONE.")
    return Contents("table", [path], parts, list(dict.fromkeys(notes)))


def _published(name: str, frames: dict[Path, pl.DataFrame]) -> Contents:
    title, step = _FORMATS[name]
    rows, notes = pl.concat(frames.values()), []
    if "nature" in rows.columns:
        natures = rows["nature"].unique().sort().cast(pl.String)
        notes.append(f"The values are {', '.join(natures).replace('_', '-')}.")
        if len(natures) > 1:
            rank = pl.col("nature").to_physical()
            rows = rows.filter(rank == rank.max().over("variable", "node", "time"))
    # Open-Meteo's hours are local ones, which in some zones fall between those of UTC.
    seconds, stamp = int(step / np.timedelta64(1, "s")), pl.col("time").dt.epoch("s")
    on_grid = rows.filter((stamp - (stamp.min() if name == "open_meteo" else 0)) % seconds == 0)
    if on_grid.is_empty():
        notes.append("Every value lies between the steps that a study reads.")
        on_grid, step = (
            rows,
            np.timedelta64(int(np.gcd.reduce(rows["time"].dt.epoch("s").to_numpy(), initial=seconds)), "s"),
        )
    if between := len(rows) - len(on_grid):
        notes.append(f"{between:,} values between the steps are left out, as in a study. --raw writes them.")
    national, local = (on_grid.filter((pl.col("node") == TOTAL) == wanted) for wanted in (True, False))
    total = Reading.from_frame(national, step) if len(national) else None
    readings = {"national": total} if total else {}
    if len(local) or not total:
        reading = replace(Reading.from_frame(local, step), published=total.panel if total else None)
        regions = {region.name: region for region in france.REGIONS}
        if name == "eco2mix":
            places = coordinates([regions[node] for node in reading.panel.nodes])
            whole = len(reading.panel.nodes) == len(regions)
            panel = replace(reading.panel, coordinates=places)
            reading = replace(reading, panel=panel, published=reading.published if whole else None)
        readings = {"regions" if name == "eco2mix" else "stations": reading} | readings
    parts = [
        _checked(
            label, reading, {variable: _KINDS.get(variable, "weather") for variable in reading.panel.values}
        )
        for label, reading in readings.items()
    ]
    return Contents(title, list(frames), parts, notes, rows)
