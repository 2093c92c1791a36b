"""Issued forecasts: plain Parquet, CSV and JSON files that are written once and never changed."""

import shutil
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from gtb_platform.errors import StoreError
from gtb_platform.panel import TOTAL
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.export import write_frames
from gtb_platform.stages.final import FINAL
from gtb_platform.store import read_json, replacing, write_json

FALLBACK = 0
"""The version of the persistence forecast that goes out before retraining starts."""
_COMPARED = ("model", "target", "node", "origin", "time", "forecast", "weather_mode", "q05", "q95")


@dataclass(frozen=True)
class Issue:
    folder: Path

    @property
    def day(self) -> date:
        return date.fromisoformat(self.folder.parent.name)

    @property
    def version(self) -> int:
        return int(self.folder.name[1:])

    @cached_property
    def record(self) -> dict[str, Any]:
        return read_json(self.folder / "record.json")

    @property
    def issued_at(self) -> datetime:
        return datetime.fromisoformat(self.record["issued_at"])

    @property
    def forecast(self) -> pl.DataFrame:
        """The rows of `final`."""
        return pl.read_parquet(self.folder / "forecast.parquet")

    @property
    def rows(self) -> pl.DataFrame:
        """The rows of every model and aggregate, and of `final`."""
        return pl.concat([pl.read_parquet(self.folder / "models.parquet"), self.forecast])

    @property
    def totals(self) -> pl.DataFrame:
        """The total of `final` and of `persistence`, which monitoring compares."""
        return pl.read_parquet(self.folder / "totals.parquet")

    @property
    def reasons(self) -> list[str]:
        """Why it is degraded."""
        return [found["reason"] for found in self.record["conditions"] if not found["provisional"]]

    def describe(self) -> list[str]:
        """A headline, then a line for each thing that its reader should know."""
        record = self.record
        marks = [record["timing"].replace("_", " "), f"weather {record['weather_mode']}"]
        marks += ["DEGRADED"] * bool(self.reasons) + ["SYNTHETIC data"] * record["synthetic"]
        return [
            f"{record['study']} {self.day} v{self.version}, issued {self.issued_at:%F %R} UTC: "
            + ", ".join(marks),
            *(f"  Reissued: {reason}" for reason in filter(None, [record["reissue"]])),
            *(
                f"  {'Provisional bands' if found['provisional'] else 'Degraded'}: {found['reason']}"
                for found in record["conditions"]
            ),
            *(f"  {note}" for note in record["notes"]),
        ]


def days(line: Line) -> list[date]:
    """Those with an issue, if only the fallback."""
    return sorted({Issue(folder).day for folder in line.published.glob("????-??-??/v*")})


def versions(line: Line, day: date) -> list[Issue]:
    found = map(Issue, (line.published / day.isoformat()).glob("v*"))
    return sorted(found, key=lambda issue: issue.version)


def covering(line: Line, day: date) -> list[Issue]:
    """The versions for this day, or for the weekly step that holds it."""
    start = max((other for other in days(line) if other <= day), default=day)
    return [issue for issue in versions(line, start) if day.isoformat() < issue.record["next_day"]]


def find(line: Line, day: date, version: int | None = None) -> Issue:
    """By default the newest version."""
    found = covering(line, day)
    if not found:
        known = days(line)
        span = f"Its forecasts run from {known[0]} to {known[-1]}." if known else "Run `gtb daily` first."
        raise StoreError(f"{line.name} has no forecast for {day}. {span}")
    for issue in reversed(found):
        if version in (None, issue.version):
            return issue
    raise StoreError(f"{day} has no version {version}, only {', '.join(str(i.version) for i in found)}.")


def publish(
    line: Line, rows: pl.DataFrame, naive: pl.DataFrame, record: dict[str, Any], timezone: str
) -> Issue:
    """The folder appears whole or not at all. Call it under the line's lock."""
    folder = line.published / record["day"] / f"v{record['version']}"
    local = pl.col("time").dt.convert_time_zone(timezone).dt.to_string("%FT%T%:z")
    rows = rows.with_columns(
        local_time=local,
        issued_at=pl.lit(datetime.fromisoformat(record["issued_at"])).cast(rows["time"].dtype),
        version=pl.lit(record["version"], pl.Int32),
        timing=pl.lit(record["timing"]),
    )
    draft, is_final = folder.with_name(".draft"), pl.col("model") == FINAL
    shutil.rmtree(draft, ignore_errors=True)
    write_frames([rows.filter(~is_final)], draft / "models.parquet")
    for name in ("forecast.parquet", "forecast.csv"):
        write_frames([rows.filter(is_final)], draft / name)
    compared = [rows.filter(is_final), naive.with_columns(model=pl.lit("persistence"))]
    totals = (part.filter(pl.col("node") == TOTAL).select(_COMPARED) for part in compared)
    write_frames([pl.concat(totals)], draft / "totals.parquet")
    write_json(draft / "record.json", record)
    draft.rename(folder)
    point_to_latest(line)
    return Issue(folder)


def point_to_latest(line: Line) -> None:
    """`latest.csv` and `latest.parquet` are copies of the last day's newest version.

    A day that was issued ahead of its origin gives way to an earlier one that has been issued since.
    """
    candidates = []
    for day in reversed(days(line)):
        candidates.append(versions(line, day)[-1])
        if candidates[-1].record["timing"] != "early":
            break
    newest = max(candidates, key=lambda issue: issue.issued_at)
    for suffix in (".csv", ".parquet"):
        content, copy = (newest.folder / f"forecast{suffix}").read_bytes(), line.published / f"latest{suffix}"
        if not copy.exists() or copy.read_bytes() != content:
            with replacing(copy) as draft:
                draft.write_bytes(content)
