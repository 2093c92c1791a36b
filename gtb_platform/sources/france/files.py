"""Which of a user's files are French series or weather."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gtb_platform.errors import DataError
from gtb_platform.sources.france import eco2mix, synop
from gtb_platform.sources.france.records import Layout, has_header

SUFFIXES = {".zip", ".gz", ".xls", ".xlsx", ".csv", ".tsv", ".txt", ".json", ".parquet"}


class Format(NamedTuple):
    role: str
    layout: Layout
    file_name: str
    """Publishers' own names. A damaged file that bears one is reported when read, not passed over."""


FORMATS = {
    "eco2mix": Format(
        "series",
        eco2mix.LAYOUT,
        r"eco2mix_rte_(.+_)?(annuel-definitif|en-cours)|eco2mix-(regional|national)-(cons-def|tr)",
    ),
    "synop": Format("weather", synop.LAYOUT, r"synop[._]\d{4}"),
}


def identify(path: Path) -> str | None:
    """`eco2mix` (RTE's or ODRE's files), `synop`, or None for any other file."""
    if path.suffix.lower() not in SUFFIXES or path.name.startswith((".", "~$")):
        return None
    for name, spec in FORMATS.items():
        if re.match(spec.file_name, path.name, re.IGNORECASE):
            return name
    try:
        return next((name for name, spec in FORMATS.items() if has_header(path, spec.layout)), None)
    except DataError:
        return None


def find_files(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """The `series` and the `weather` files under these folders, sorted, each once. Others are ignored."""
    paths: set[Path] = set()
    for folder in folders:
        if not folder.exists():
            raise DataError(f"{folder} does not exist. Check the path given with --input.")
        paths.update(folder.resolve().rglob("*") if folder.is_dir() else [folder.resolve()])
    found: dict[str, list[Path]] = {spec.role: [] for spec in FORMATS.values()}
    for path in sorted(paths):
        if path.is_file() and (name := identify(path)):
            found[FORMATS[name].role].append(path)
    return found
