"""Which of a user's files are French series or weather."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.sources import open_meteo
from gtb_platform.sources.france import eco2mix, synop
from gtb_platform.sources.france.records import has_header, json_keys

SUFFIXES = {".zip", ".gz", ".xls", ".xlsx", ".csv", ".tsv", ".txt", ".json", ".parquet"}


class Format(NamedTuple):
    role: str | None
    """The key of `find_files` under which such files are listed."""
    recognise: Callable[[Path], bool]
    read: Callable[[Path], pl.DataFrame]
    file_name: str | None = None
    """Publishers' own names. A damaged file that bears one is reported when read, not passed over."""


def _is_odre_error(path: Path) -> bool:
    return path.suffix.lower() == ".json" and bool({"error_code", "errorcode"} & set(json_keys(path)[:3]))


FORMATS = {
    "eco2mix": Format(
        "series",
        partial(has_header, layout=eco2mix.LAYOUT),
        eco2mix.read_series_file,
        r"eco2mix_rte_(.+_)?(annuel-definitif|en-cours)|eco2mix-(regional|national)-(cons-def|tr)",
    ),
    "synop": Format(
        "weather", partial(has_header, layout=synop.LAYOUT), synop.read_weather_file, r"synop[._]\d{4}"
    ),
    "open_meteo": Format(None, open_meteo.is_open_meteo, open_meteo.read_open_meteo_file),
    "odre_error": Format(None, _is_odre_error, eco2mix.read_series_file),
}


def identify(path: Path) -> str | None:
    """The file's key in `FORMATS`, or None for any other file. `eco2mix` covers RTE's files and ODRE's."""
    if path.suffix.lower() not in SUFFIXES or path.name.startswith((".", "~$")):
        return None
    for name, spec in FORMATS.items():
        if spec.file_name and re.match(spec.file_name, path.name, re.IGNORECASE):
            return name
    try:
        return next((name for name, spec in FORMATS.items() if spec.recognise(path)), None)
    except DataError:
        return None


def read_file(path: Path) -> pl.DataFrame:
    """`variable, node, time (UTC), value` of a file that `identify` knows, and what its reader adds."""
    name = identify(path)
    if name is None:
        raise DataError(f"{path} is not a file from RTE, ODRE, Météo-France's SYNOP or Open-Meteo.")
    return FORMATS[name].read(path)


def find_files(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """The `series` and the `weather` files under these folders, sorted, each once. Others are ignored."""
    paths: set[Path] = set()
    for folder in folders:
        if not folder.exists():
            raise DataError(f"{folder} does not exist. Check the path given with --input.")
        paths.update(folder.resolve().rglob("*") if folder.is_dir() else [folder.resolve()])
    found: dict[str, list[Path]] = {"series": [], "weather": []}
    for path in sorted(paths):
        if path.is_file() and (name := identify(path)) and (role := FORMATS[name].role):
            found[role].append(path)
    return found
