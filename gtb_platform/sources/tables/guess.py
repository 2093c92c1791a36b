"""The `data` settings that a look at a table suggests."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.frames import named_zone
from gtb_platform.sources.tables.headings import time_columns
from gtb_platform.sources.tables.layouts import COVARIATE, is_bookkeeping
from gtb_platform.sources.tables.numbers import holds_numbers
from gtb_platform.sources.tables.paths import series_files
from gtb_platform.sources.tables.places import LATITUDE, LONGITUDE
from gtb_platform.sources.tables.table import NODE_NAMES, Table, fold
from gtb_platform.sources.tables.times import hour_columns
from gtb_platform.study.data import DataSettings

TARGET = re.compile(r"\b(load|demand|consumption|consommation|verbrauch|power|energy|value|y|[kmg]wh?)\b")
SAMPLE_ROWS = 1_000_000


def guess(path: Path, given: DataSettings | None = None) -> dict[str, Any]:
    """Plain strings and lists, fit for YAML and for `DataSettings`. A folder is judged by its largest table.

    Weather columns are proposed as known ahead and prices as past only. The time zone is proposed only where
    the table stores one by name. `given` may name the sheet, the time, the node and columns to ignore.
    """
    settings = (given or DataSettings()).model_copy(update={"path": (path,)})
    largest = max(series_files(settings), key=lambda file: file.stat().st_size)
    table = read_table(largest, next(iter(settings.sheet), None), settings.encoding)
    table = replace(table, block="data" if given else None)
    if not len(table.frame):
        raise DataError(f"{table.name} has column names but no rows.")
    time = time_columns(table, settings)
    taken = {*time, table.find(*LATITUDE), table.find(*LONGITUDE)}
    taken |= set(map(table.find, (*settings.ignore, *settings.targets, *settings.covariates)))
    rest = [name for name in table.frame.columns if name not in taken]
    hours = hour_columns(rest) if len(time) != 2 and _once_a_day(table, time) else None
    rest = [name for name in rest if not hours or name not in hours[0]]
    node = settings.node or _node(table, time, rest, daily=bool(hours))
    numeric = [
        n for n in rest if n != node and holds_numbers(table.frame[n]) and not is_bookkeeping(table, n)
    ]
    numeric = [name for name in numeric if table.frame[name].null_count() < len(table.frame)]
    variables = [] if node or hours else _variables(numeric)
    numeric = variables or numeric
    covariates = [name for name in numeric if COVARIATE.search(fold(name))]
    covariates = covariates if hours or len(covariates) < len(numeric) else []
    series = [] if hours else [name for name in numeric if name not in covariates]
    likely = [name for name in series if TARGET.search(fold(name))]
    suggested = {
        "path": str(path),
        "time": time[0] if len(time) == 1 else time,
        "node": node,
        "layout": "hours" if hours and not node else None,
        "targets": (likely or series[:1]) if node or variables else likely if len(series) == 1 else None,
        "known_ahead": [name for name in covariates if "price" not in fold(name)],
        "past_only": [name for name in covariates if "price" in fold(name)],
        "timezone": named_zone(table.frame),
    }
    return {key: value for key, value in suggested.items() if value}


def _variables(columns: list[str]) -> list[str]:
    """Those of headings such as `North_load, North_temp, South_load, South_temp`, or the other way round."""
    for pattern in (r"(?P<node>.+)[_ .-](?P<variable>.+)", r"(?P<variable>.+?)[_ .-](?P<node>.+)"):
        parts = [part for name in columns if (part := re.fullmatch(pattern, name))]
        nodes, variables = (list(dict.fromkeys(part[key] for part in parts)) for key in ("node", "variable"))
        whole = len(parts) == len(columns) == len(nodes) * len(variables)
        if whole and min(len(nodes), len(variables)) > 1 and any(TARGET.search(fold(v)) for v in variables):
            return variables
    return []


def _once_a_day(table: Table, time: list[str]) -> bool:
    clocks = table.frame[time[0]].head(1000).cast(pl.String).str.extract(r"(\d\d?:\d\d)")
    return len(time) <= 3 and clocks.n_unique() == 1


def _node(table: Table, time: list[str], names: list[str], daily: bool) -> str | None:
    """The column that tells apart rows with the same time: by its name, else text, else whole numbers."""
    sample = table.frame.head(SAMPLE_ROWS)
    named = table.find(*NODE_NAMES)
    named = named if named in names else None
    if sample.select(time).n_unique() * 1.5 > len(sample):
        return named if named and (daily or sample[named].n_unique() * 10 <= len(sample)) else None
    for name in sorted(names[:50], key=lambda name: (name != named, holds_numbers(sample[name]))):
        few = sample[name].n_unique() * 2 <= len(sample)
        if few and sample.select(*time, name).n_unique() * 1.1 > len(sample):
            return name
    return named
