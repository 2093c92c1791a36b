"""Reads one file, whatever its format, as a table with named columns."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import MAX_CELLS
from gtb_platform.sources.tables.header import find_table
from gtb_platform.sources.tables.raw import MAX_COLUMNS, sheet_rows, text_rows, unpack
from gtb_platform.sources.tables.table import Table, squeeze

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_cells(path: Path) -> pl.DataFrame:
    """Text and workbooks give trimmed String columns, null where empty. Parquet keeps its types."""
    return read_table(path).frame.cast({pl.Categorical: pl.String})


def read_table(path: Path, sheet: str | None = None, encoding: str | None = None) -> Table:
    """`read_cells` with each row's line. Parquet's text is Categorical here, a quarter of the memory."""
    try:
        with path.open("rb") as stream:
            if stream.read(4) == b"PAR1":
                return _parquet(path)
        data = unpack(path)
        if data.startswith(WORKBOOKS):
            return _workbook(data, path.name, sheet)
        return find_table(text_rows(data, path.name, encoding), path.name)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        kind = encoding or "Unicode or Western"
        raise DataError(f"{path.name} is not {kind} text. Save it as UTF-8, or set `encoding`.") from error
    except DataError, MemoryError:
        raise
    except Exception as error:
        # Each decompressor and reader has error types of its own, with no common base.
        raise DataError(f"{path.name} is damaged, locked or not a table: {error}") from error


def _parquet(path: Path) -> Table:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    width, height = len(scan.collect_schema()), scan.select(pl.len()).collect().item()
    if width > MAX_COLUMNS or width * height > MAX_CELLS:
        raise DataError(
            f"{path.name} has {height:,} rows x {width:,} columns, past the limit of {MAX_CELLS:,} cells or "
            f"{MAX_COLUMNS:,} columns. Split it, or drop columns."
        )
    return Table(scan.cast({pl.String: pl.Categorical}).collect(engine="streaming"), path.name)


def _workbook(data: bytes, name: str, sheet: str | None) -> Table:
    """The one sheet that holds a table; sheets of notes are passed over."""
    tables, failure = {}, DataError(f"{name} is empty.")
    for title, rows in sheet_rows(data, name, sheet):
        try:
            tables[title] = replace(find_table(rows, name), sheet=title)
        except DataError as error:
            failure = error
    if not tables:
        raise failure
    sizes = {title: table.frame.height * table.frame.width for title, table in tables.items()}
    largest = tables[max(sizes, key=sizes.__getitem__)]
    rivals = [
        title
        for title, table in tables.items()
        if table.frame.width > 1
        and (sizes[title] * 4 > max(sizes.values()) or _keys(table) == _keys(largest))
    ]
    if len(rivals) > 1:
        raise DataError(
            f"{name} has a table on several sheets: {', '.join(rivals)}. Name the ones to read in the "
            "`sheet` setting, with `node: <sheet>` if each is a node."
        )
    return largest


def _keys(table: Table) -> set[str]:
    return set(map(squeeze, table.frame.columns))
