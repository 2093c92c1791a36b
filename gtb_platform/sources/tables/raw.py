"""From a text file or a workbook, packed or not, to rows of text cells, within limits of size."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet
import fastexcel
import numpy as np
import polars as pl
from xopen import xopen

from gtb_platform.errors import DataError, suggest
from gtb_platform.panel import Array
from gtb_platform.sources.tables.table import CHUNK, as_text

MAX_BYTES = 1_000_000_000
"""Largest text file or workbook, once unpacked."""
MAX_TEXT_CELLS = 150_000_000
MAX_COLUMNS = 50_000

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""A table holds too few words to tell one code page from another, so any other must be named."""
SEPARATORS = "\t;|,"
"""The comma comes last, as it also turns up inside numbers."""
SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Rows:
    """The rows that are not blank lines. They may differ in length, so their cells lie end to end."""

    cells: pl.Series
    widths: Array
    lines: Array
    separator: str | None = None

    @property
    def starts(self) -> Array:
        return np.cumsum(self.widths) - self.widths


def too_large(name: str, what: str) -> DataError:
    return DataError(
        f"{name} is past the limit of {what}. Split it into several files, or save it as Parquet."
    )


def unpack(path: Path) -> bytes:
    """The bytes of a plain, gz, bz2, xz or zst file, or of the one file in a zip. A workbook stays whole."""
    with xopen(path, "rb", threads=0) as stream:
        data = b"" if path.stat().st_size > MAX_BYTES else stream.read(MAX_BYTES + 1)
    if max(len(data), path.stat().st_size) > MAX_BYTES:
        raise too_large(path.name, f"{MAX_BYTES:,} bytes unpacked")
    for _ in range(2):  # A zip may hold a workbook, which is a zip too.
        if not data.startswith(b"PK\x03\x04"):
            break
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise too_large(path.name, f"{MAX_BYTES:,} bytes unpacked")
            if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
                _check_extent(archive, path.name)
                break
            members = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
            if len(members) != 1:
                raise DataError(f"{path.name} holds {len(members)} files. Unpack it and name the table.")
            data = archive.read(members[0])
    return data


def _check_extent(workbook: zipfile.ZipFile, name: str) -> None:
    """One stray cell in a far corner makes the sheet reader allocate the whole rectangle."""
    for member in workbook.namelist():
        if member.startswith("xl/worksheets/"):
            corners = re.finditer(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>', workbook.read(member))
            letters, height = set(), 0
            for corner in corners:
                letters.add(corner[1])
                height = int(corner[2])
            width = max((sum((c - 64) * 26**i for i, c in enumerate(w[::-1])) for w in letters), default=0)
            if width * height > MAX_TEXT_CELLS:
                raise too_large(name, f"{MAX_TEXT_CELLS:,} cells (look for a stray cell far from the table)")


def text_rows(data: bytes, name: str, encoding: str | None = None) -> Rows:
    encoding = (
        encoding or chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    )
    if encoding is None:
        raise DataError(f"{name} is not a table. Save it as CSV, xlsx or Parquet.")

    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(data), encoding)

    separator = _separator([line for line in islice(lines(), SAMPLE_ROWS) if line.strip()])
    if data.count(separator.encode()) + data.count(b"\n") > MAX_TEXT_CELLS:
        raise too_large(name, f"{MAX_TEXT_CELLS:,} cells")
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    parts: list[tuple[pl.Series, Array, Array]] = []
    cells: list[str] = []
    widths: list[int] = []
    numbers: list[int] = []
    line, row = 1, [""]

    def flush() -> None:
        parts.append(
            (as_text(pl.Series(cells, dtype=pl.String)), np.array(widths, int), np.array(numbers, int))
        )
        cells.clear(), widths.clear(), numbers.clear()  # type: ignore[func-returns-value]

    try:
        for row in reader:
            if len(cells) > CHUNK:
                flush()
            if row:
                cells.extend(row)
                widths.append(len(row))
                numbers.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{name}, line {line}: {error}. Look for a quote that is never closed.") from error
    if row and "\n" in row[-1] and data.count(b'"') % 2:
        raise DataError(f"{name}, line {numbers[-1]}: a quote is never closed.")
    flush()
    texts, counts, places = zip(*parts, strict=True)
    return Rows(pl.concat(texts, rechunk=True), np.concatenate(counts), np.concatenate(places), separator)


def _separator(sample: list[str]) -> str:
    """The first that splits most lines, the header among them: `BZN|DE` is a name if only values have bars."""
    split = {
        separator: [
            line for line in sample if len(next(csv.reader([line[:10_000]], delimiter=separator))) > 1
        ]
        for separator in SEPARATORS
    }
    usual = [mark for mark in SEPARATORS if len(split[mark]) >= 0.8 * max(map(len, split.values()))]
    return max(
        usual, key=lambda mark: any(not re.search(r"\d[-/.:]\d\d?[-/.:]\d", line) for line in split[mark])
    )


def sheet_rows(data: bytes, name: str, sheet: str | None) -> Iterator[tuple[str, Rows]]:
    """The sheet of that name, or every visible one. Dates become ISO text."""
    workbook = fastexcel.read_excel(data)
    if sheet is not None and sheet not in workbook.sheet_names:
        raise DataError(f"{name} has no sheet '{sheet}'. {suggest(sheet, workbook.sheet_names)}")
    for title in workbook.sheet_names if sheet is None else [sheet]:
        loaded = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        if loaded.width and (sheet is not None or loaded.visible == "visible"):
            frame = loaded.to_polars()
            height, width = frame.shape
            by_row = np.arange(height * width).reshape(width, height).T.ravel()
            cells = as_text(pl.concat(frame.get_columns(), rechunk=True).gather(by_row))
            yield title, Rows(cells, np.full(height, width), np.arange(1, height + 1))
