"""A first study for a user's table: settings guessed from it, a test period from its span, and comments."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from gtb_platform.clock import DAY, to_local
from gtb_platform.errors import DataError, StudyError
from gtb_platform.models.protocol import MIN_ORIGINS
from gtb_platform.panel import Array, Panel
from gtb_platform.sources.tables.guess import guess
from gtb_platform.sources.tables.series import read_series, read_weather
from gtb_platform.sources.tables.table import fold, listing
from gtb_platform.study.data import DataSettings
from gtb_platform.study.loading import BUILTIN, changed, study_files, validated
from gtb_platform.study.study import Study

_ROLES = ("time", "node", "targets", "known_ahead", "past_only")
_TEST_DAYS = (365, 182, 91, 28, 14, 7, 3, 1)

_KEYS = {
    "path": ("A file, folder or pattern, relative to this file.", None),
    "time": ("The stamps.", None),
    "node": ("The column that names the series.", None),
    "layout": ("A row a day, with a column per hour.", None),
    "targets": ("What to forecast. With a column per node or hour, a name for the values.", "[load]"),
    "known_ahead": ("Models see these on the day forecast: the scores then assume perfect foresight.", "[temperature]"),
    "past_only": ("Models see these only up to the origin.", "[price]"),
    "weather": ("A table apart for known_ahead and past_only.", "{path: weather.csv, node: station}"),
    "coordinates": ("Node, latitude, longitude. Without them the graph comes from the series.", "places.csv"),
    "timezone": ("Of the calendar, and of stamps that carry no offset.", "Europe/Paris"),
    "country": ("ISO code, for public holidays.", "FR"),
}  # fmt: skip
"""Each `data` key's comment, and the example to show when it is not set."""

_OPTIONAL = """
# Only for steps over 5 minutes and under a day: issue at this time on the day before, not at midnight.
# origin: "10:00"
# How long after its stamp a value reaches you.
# delays: {series: 2h}
# See `gtb models`.
# models: [default, gam]
"""


@dataclass(frozen=True)
class Starter:
    text: str
    """The study file."""
    found: tuple[str, ...]
    checks: tuple[str, ...]
    """What a table cannot tell."""


def starter(table: Path, destination: Path, changes: Sequence[str]) -> Starter:
    """`changes` are `data.key=value`. The table is read in full, so that the study is known to read it."""
    for change in changes:
        if not change.startswith("data."):
            raise StudyError(f"'{change}' should start with 'data.'. Write other settings in the study file.")
    blank = Study.model_validate({"name": "blank", "data": {}, "test": date.today()})
    given = changed(blank, changes).data
    chosen = guess(table.absolute(), given) | given.model_dump(mode="json", exclude_unset=True)
    data = validated(DataSettings, chosen, "data")
    series, weather = read_series(data), read_weather(data)
    panel, (first, last) = series.panel, usual_test(series.panel, data.timezone)
    lines = [f"name: {_scalar(study_name(destination))}", "data:"]
    for key in _KEYS | chosen:
        comment, example = _KEYS.get(key, ("", None))
        if key in chosen or example:
            value = (
                _scalar(_relative(key, chosen[key], destination.absolute().parent))
                if key in chosen
                else example
            )
            lines += [f"  # {comment}"] * bool(comment) + [f"  {'# ' * (key not in chosen)}{key}: {value}"]
    lines += ["# The local dates to backtest, both included.", f"test: {first}..{last}"]
    start, end = _local_span(panel, data.timezone).tolist()
    found = [
        f"Nodes ({len(panel.nodes):,}): {listing(panel.nodes)}.",
        "Columns: " + "; ".join(f"{key} = {_scalar(chosen[key])}" for key in _ROLES if key in chosen) + ".",
        f"Values of {listing(data.variables)} every {panel.step.item()}, from {start} to {end}.",
        f"Test period: {first}..{last}.",
        *dict.fromkeys((*series.notes, *(weather.notes if weather else ()))),
    ]
    if len(series.conflicts):
        found.append(
            f"{len(series.conflicts):,} values are given twice and differ, so they count as missing."
        )
    return Starter("\n".join(lines) + "\n" + _OPTIONAL, tuple(found), _checks(data, panel))


def study_name(path: Path) -> str:
    """From a file's name. It is never a built-in study's, whose reports and inputs it would take over."""
    words = re.findall("[a-z0-9]+", fold(re.sub(r"(\.[A-Za-z]\w{1,6})+$", "", path.name)))
    name = "_".join(words)[:50] or "grid"
    return f"my_{name}" if name in study_files(BUILTIN) else name


def value_span(panel: Panel) -> Array:
    """In UTC, the start of the first step with a value and the end of the last. Rows of weather may run on."""
    present = np.logical_or.reduce([np.isfinite(grid).any(axis=1) for grid in panel.values.values()])
    return panel.start + (np.flatnonzero(present)[[0, -1]] + [0, 1]) * panel.step


def usual_test(panel: Panel, timezone: str) -> tuple[date, date]:
    """The last whole days of the data: up to a year, and at most a third of it."""
    start, end = _local_span(panel, timezone).astype("datetime64[D]").tolist()
    days, step = (end - start).days, max(int(panel.step // DAY), 1)
    fitting = [length for length in _TEST_DAYS if step <= length <= days / 3]
    if not fitting:
        raise DataError(
            f"The values run from {start} to {end}, which is too short to test on. Models need at least "
            f"{(MIN_ORIGINS + 2) * step} days of this data."
        )
    return end - timedelta(days=fitting[0]), end - timedelta(days=1)


def _local_span(panel: Panel, timezone: str) -> Array:
    return to_local(value_span(panel), timezone if panel.step < DAY else "UTC")


def _checks(data: DataSettings, panel: Panel) -> tuple[str, ...]:
    checks = {
        "timezone is not set, so days run from midnight UTC and stamps with no offset count as UTC.": (
            "timezone" not in data.model_fields_set and panel.step < DAY
        ),
        "country is not set, so public holidays are not known.": not data.country,
        f"known_ahead lists {listing(data.known_ahead)}. Unless you will have that for the day forecast, "
        "move it to past_only. Where it was measured rather than forecast, scores are optimistic.": data.known_ahead,
        "No weather was found. Temperature usually helps: see known_ahead and weather.": not data.covariates,
    }
    return tuple(text for text, applies in checks.items() if applies)


def _relative(key: str, value: Any, folder: Path) -> Any:
    """Paths as from the study's folder, where they lie under it or beside it."""
    if isinstance(value, dict):
        return {name: _relative(name, part, folder) for name, part in value.items()}
    if key not in ("path", "coordinates") or not value:
        return value
    if isinstance(value, list):
        return [_relative(key, part, folder) for part in value]
    path, folder = Path(value).parent.resolve() / Path(value).name, folder.resolve()
    return Path(os.path.relpath(path, folder) if path.is_relative_to(folder.parent) else path).as_posix()


def _scalar(value: Any) -> str:
    """One line of YAML. Text is quoted unless every reader takes it for text."""
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_scalar(part)}' for key, part in value.items())}}}"
    if value is None:
        return "null"
    if re.fullmatch(r"[A-Za-z][\w./-]*", value) and isinstance(yaml.safe_load(value.lower()), str):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip()
