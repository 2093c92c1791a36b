"""Chosen columns of one French file, whatever its container: text, zip, gzip, JSON, Parquet or xlsx.

Text as the publishers write it takes a short path that parses only the columns needed. Other spellings go to
the general readers of `sources.tables`.
"""

import json
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

from gtb_platform.errors import DataError
from gtb_platform.sources.tables.cells import WORKBOOKS, read_table
from gtb_platform.sources.tables.numbers import parse_numbers
from gtb_platform.sources.tables.raw import MAX_BYTES, SEPARATORS, too_large, unpack
from gtb_platform.sources.tables.table import Table

HEAD_BYTES = 16_384
MISSING = ("ND", "-", "mq")


@dataclass(frozen=True)
class Layout:
    """How to recognise a publisher's columns."""

    columns: Mapping[str, Sequence[str]]
    """Our name -> the publisher's spellings."""
    required: Sequence[set[str]]
    """A header holds at least one column of each set."""
    key: Callable[[str], str]
    """Two spellings with the same key are the same name."""

    @cached_property
    def _names(self) -> dict[str, str]:
        return {self.key(spelling): name for name, known in self.columns.items() for spelling in known}

    def match(self, header: Sequence[str]) -> dict[str, int]:
        """Our name -> its position in `header`; empty if this is not the publisher's header."""
        found: dict[str, int] = {}
        for position, cell in enumerate(header):
            if name := self._names.get(self.key(cell)):
                found.setdefault(name, position)
        return found if all(group & found.keys() for group in self.required) else {}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError, MemoryError:
        raise
    except Exception as error:
        # Each decompressor has an error type of its own.
        reason = str(error).partition("\n")[0]
        raise DataError(f"{path} cannot be read ({reason}). Download it again, or remove it.") from error


def _contents(path: Path, size: int) -> Iterator[bytes]:
    """The first `size` bytes of the file, or of each file in it."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if not member.is_dir() and not member.filename.startswith("__MACOSX"):
                    with archive.open(member) as stream:
                        yield stream.read(min(size, member.file_size))
    else:
        with xopen(path, "rb", threads=0) as file:
            yield file.read(size)


def _find_header(data: bytes, layout: Layout) -> tuple[int, str, dict[str, int]] | None:
    """Offset, separator and column positions of the header, which may stand under a title."""
    offset = 0
    for line in data[:HEAD_BYTES].splitlines(keepends=True)[:20]:
        text = line.decode(errors="replace")
        separator = max(SEPARATORS, key=text.count)
        if found := layout.match(text.split(separator)):
            return offset, separator, found
        offset += len(line)
    return None


def json_keys(path: Path) -> list[str]:
    """The keys near the start of a JSON file, at any depth."""
    with _reading(path):
        return re.findall(r'"(\w+)"\s*:', next(_contents(path, HEAD_BYTES)).decode(errors="replace"))


def has_header(path: Path, layout: Layout) -> bool:
    """Whether the file has the layout's columns, judged from its first bytes unless it is a workbook."""
    with _reading(path):
        if path.suffix.lower() == ".parquet":
            return bool(layout.match(list(pl.read_parquet_schema(path))))
        if path.suffix.lower() == ".json":
            return bool(layout.match(json_keys(path)))
        return any(
            layout.match(read_table(path).frame.columns)
            if head.startswith(WORKBOOKS)
            else _find_header(head, layout)
            for head in _contents(path, HEAD_BYTES)
        )


def _from_text(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    for data in _contents(path, MAX_BYTES):
        if len(data) == MAX_BYTES:
            raise too_large(str(path), f"{MAX_BYTES:,} bytes unpacked")
        head = data[:HEAD_BYTES]
        if b"\0" in head or b"\n" not in head:
            table = read_table(path)
            for frame in _named(table.frame, layout):
                yield frame.with_columns(line=pl.Series(table.lines, dtype=pl.UInt32))
        elif header := _find_header(head, layout):
            offset, separator, found = header
            # By position, as rows can be wider than the header.
            frame = pl.read_csv(
                data[offset:],
                separator=separator,
                columns=sorted(found.values()),
                infer_schema=False,
                truncate_ragged_lines=True,
                encoding="utf8-lossy",
            )
            frame = frame.rename(dict(zip(frame.columns, found, strict=True)))
            yield frame.with_row_index("line", head.count(b"\n", 0, offset) + 2)


def _named(table: pl.DataFrame, layout: Layout) -> Iterator[pl.DataFrame]:
    if found := layout.match(table.columns):
        yield table.select(pl.nth(position).cast(pl.String).alias(name) for name, position in found.items())


def _from_parquet(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    header = list(pl.read_parquet_schema(path))
    wanted = [header[position] for position in layout.match(header).values()]
    yield from _named(pl.read_parquet(path, columns=wanted), layout)


def _from_json(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    reply = json.loads(unpack(path))
    if isinstance(reply, dict) and (error := reply.get("error_code") or reply.get("error")):
        raise DataError(
            f"{path} is an error reply, not data ({error}: {reply.get('message', 'no message')}). "
            "Download it again, or remove it."
        )
    records = reply.get("results") if isinstance(reply, dict) else reply
    if records == []:
        yield pl.DataFrame(schema=dict.fromkeys(layout.columns, pl.String))
    elif isinstance(records, list) and all(isinstance(record, dict) for record in records):
        keys = list({key: None for record in records for key in record})
        cells = {key: [record.get(key) for record in records] for key in keys}
        yield from _named(pl.DataFrame(cells, schema=dict.fromkeys(keys, pl.String), strict=False), layout)


READERS = {".parquet": _from_parquet, ".json": _from_json}


def read_columns(path: Path, layout: Layout) -> pl.DataFrame:
    """The layout's columns that the file holds, as text, under our names; for a text file, `line` too."""
    with _reading(path):
        parts = list(READERS.get(path.suffix.lower(), _from_text)(path, layout))
    if not parts:
        needs = "; ".join(
            " or ".join(layout.columns[name][0] for name in sorted(group)) for group in layout.required
        )
        raise DataError(f"{path} has no header with these columns: {needs}. Download it again, or remove it.")
    return pl.concat(parts, how="diagonal")


def read_all(
    files: Sequence[Path], read: Callable[[Path], pl.DataFrame], schema: pl.Schema
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The rows of all the files, and the files that held none."""
    parts = {str(path): read(path) for path in files}
    empty = tuple(name for name, part in parts.items() if part.is_empty())
    return pl.concat([pl.DataFrame(schema=schema), *parts.values()]), empty


def as_table(frame: pl.DataFrame, path: Path) -> Table:
    """For the general parsers, whose errors name the line. French files hint at a decimal comma."""
    return Table(frame, str(path), frame["line"].to_numpy() if "line" in frame.columns else None, ";")


def with_numbers(
    frame: pl.DataFrame, columns: Sequence[str], usual: type[pl.DataType], path: Path
) -> pl.DataFrame:
    """These columns as Float64, null where missing. `usual` is the type that the publisher writes."""
    plain = frame.select(pl.col(columns).cast(usual, strict=False).cast(pl.Float64))
    numbers = plain.select(pl.all().is_finite().sum())
    if numbers.equals(frame.select(pl.col(columns).is_in(MISSING).not_().sum())):
        return frame.with_columns(plain)
    values = parse_numbers(as_table(frame, path), columns, missing=MISSING, dtype=np.float64)
    return frame.with_columns(pl.DataFrame(values, schema=list(columns), orient="row").fill_nan(None))
