"""Which files a study's `path` entries stand for."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from gtb_platform.errors import DataError, suggest
from gtb_platform.study.data import DataSettings

TABLE_FILE = re.compile(r"[^.~].*\.(csv|tsv|xlsx|xlsm|xls|ods|parquet|pq|zip)(\.(gz|bz2|xz|zst))?", re.I)
MAX_FILES = 20_000


def files(settings: DataSettings) -> list[Path]:
    """Every file that `read_series` and `read_weather` open."""
    return list(dict.fromkeys([*series_files(settings), *weather_files(settings), *_coordinates(settings)]))


def series_files(settings: DataSettings) -> dict[Path, bool]:
    """Each file, and whether it was asked for. One that merely lies in a folder may be some other table."""
    if not settings.path:
        raise DataError("The study names no table. Set data.path.")
    others = {path.name for path in (*weather_files(settings), *_coordinates(settings))}
    found = expand(settings.path, settings)
    chosen = {path: named for path, named in found.items() if named or path.name not in others}
    return chosen or found


def weather_files(settings: DataSettings) -> dict[Path, bool]:
    return expand(settings.weather.path, settings) if settings.weather else {}


def _coordinates(settings: DataSettings) -> list[Path]:
    given = [block.coordinates for block in (settings, settings.weather) if block and block.coordinates]
    return list(expand(given, settings))


def expand(entries: Sequence[Path], settings: DataSettings) -> dict[Path, bool]:
    """A file or pattern that is not where the study says is looked for, by name, in the folders of `path`."""
    found: dict[Path, bool] = {}
    for entry in entries:
        if entry.is_dir():
            found = dict.fromkeys(_tables_in(entry), False) | found
            continue
        matches = [entry] if entry.is_file() else _matches(entry)
        folders = [] if matches else filter(Path.is_dir, settings.path)
        matches += [path for folder in folders for path in _tables_in(folder) if path.match(entry.name)]
        if not matches:
            nearby = [path.name for path in entry.parent.glob("*") if TABLE_FILE.fullmatch(path.name)]
            raise DataError(
                f"There is no file {entry}. {suggest(entry.name, nearby) if nearby else ''}".strip()
            )
        found |= dict.fromkeys((path.absolute() for path in matches), True)
    if entries and not found:
        raise DataError(f"There is no CSV, xlsx or Parquet file in {entries[0]}.")
    if len(found) > MAX_FILES:
        raise DataError(
            f"{len(found):,} files are past the limit of {MAX_FILES:,}. Join them, or name fewer."
        )
    return dict(sorted(found.items()))


def _matches(pattern: Path) -> list[Path]:
    """The part of the pattern that exists is taken as it is, brackets and all."""
    root = next(parent for parent in pattern.absolute().parents if parent.is_dir())
    names = glob.glob(str(pattern.absolute().relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / name for name in names if (root / name).is_file() and not Path(name).name.startswith("~$")]


def _tables_in(folder: Path) -> list[Path]:
    return [
        path.absolute()
        for path in folder.rglob("*")
        if TABLE_FILE.fullmatch(path.name)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
