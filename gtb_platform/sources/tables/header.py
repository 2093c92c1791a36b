"""Finds the table among a file's rows: past titles, comments and units, and short of totals and footnotes."""

import re
from collections import Counter
from itertools import takewhile

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.sources.tables.raw import MAX_COLUMNS, SAMPLE_ROWS, Rows
from gtb_platform.sources.tables.table import Table, fold

Row = list[str | None]

DATE = re.compile(
    r"(?!1899-|190[04]-01-01)(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}(?![\d,.])|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4})"
)
"""The start of a cell that holds a date. A workbook's bare times of day fall on the days left out."""
NUMBER = re.compile(r"[-+]?[\d.,' \xa0]+([eE][-+]?\d+)?")
UNIT = re.compile(
    r"[-%]|[\[(].*[\])]|[kmg]?(wh?|va|varh?)|(°|deg ?)[cf]|celsius|utc|units?|[km]?m/[sh]", re.I
)
SUMMARY = re.compile(r"(grand )?(totals?|totaux|sum|summe|somme|gesamt|average|mean|min|max|count)\b")
HEADING = re.compile(r"time|date|day|start|node|zone")
FOOTER_ROWS = 20
SAMPLE_COLUMNS = 300


def find_table(rows: Rows, name: str) -> Table:
    starts, filled = rows.starts, rows.cells.is_not_null().to_numpy()
    counts = np.add.reduceat(filled, starts, dtype=np.int32) if len(starts) else starts
    if not counts.any():
        raise DataError(f"{name} is empty.")
    if rows.widths.max() > MAX_COLUMNS:
        raise DataError(f"{name} is past the limit of {MAX_COLUMNS:,} columns.")
    remarks = rows.cells.gather(starts).str.contains("^(#|```)").fill_null(False).to_numpy() & (counts == 1)
    kept = np.flatnonzero((counts > 0) & ~remarks)

    def row(index: np.intp) -> Row:
        return rows.cells.slice(starts[index], rows.widths[index]).to_list()

    def ends(index: np.intp) -> Row:
        cells = row(index)
        return cells if len(cells) <= SAMPLE_COLUMNS else cells[: SAMPLE_COLUMNS - 10] + cells[-10:]

    head = _header([ends(index) for index in kept[:SAMPLE_ROWS]])
    if head is None:
        raise DataError(f"{name} has no row of column names above its values. Add one.")
    header, body = row(kept[head]), kept[head + 1 :]
    leading = rows.cells.gather(starts[body[:SAMPLE_ROWS]])
    timed = sum(bool(DATE.match(cell)) for cell in leading.drop_nulls()) > FOOTER_ROWS
    captions = list(takewhile(lambda cells: _is_caption(cells, timed), map(row, body[:FOOTER_ROWS])))
    body = body[len(captions) :]
    last = [row(index) for index in body[-FOOTER_ROWS:]]
    body = body[: len(body) - _footer(last, sum(map(bool, header)), timed)]
    first = next(index for index, cell in enumerate(header) if cell)
    echoes = body[
        (_column(rows, starts[body], rows.widths[body], first) == header[first]).arg_true().to_numpy()
    ]
    body = np.setdiff1d(body, [index for index in echoes if row(index) == header], assume_unique=True)

    for index in body[rows.widths[body] > len(header)]:
        if extra := next(filter(None, row(index)[len(header) :]), None):
            raise DataError(
                f"{name}, line {rows.lines[index]}: '{extra}' lies past the last column name. "
                f"Put quotes around values that hold '{rows.separator}'."
            )
    columns: dict[str, pl.Series] = {}
    unnamed, repeated, places, widths = set(), set(), starts[body], rows.widths[body]
    for index, heading in enumerate(header):
        column = _column(rows, places, widths, index)
        if heading is None:
            if column.null_count() == len(column):
                continue
            unnamed.add(heading := f"column {index + 1}")
        if heading in columns:
            repeated.add(heading)
            heading = f"{heading} (column {index + 1})"
        columns[heading] = column
    frame = pl.DataFrame(columns)
    under = {
        key: cell for cells in captions for key, cell in zip(header, cells, strict=False) if key and cell
    }
    return Table(
        frame, name, rows.lines[body], rows.separator, frozenset(unnamed), frozenset(repeated), under
    )


def _is_caption(row: Row, timed: bool) -> bool:
    """Units or, in a series whose rows are `timed` (start with a date), a row that starts with a word."""
    cells = list(filter(None, row))
    worded = not any(map(str.isdigit, row[0] or "".join(cells)))
    return (timed and worded) or all(map(UNIT.fullmatch, cells))


def _column(rows: Rows, starts: Array, widths: Array, index: int) -> pl.Series:
    places = pl.Series(starts + index)
    short = np.flatnonzero(widths <= index)
    return rows.cells.gather(places.scatter(short, None) if len(short) else places)


def _header(sample: list[Row]) -> int | None:
    """The fullest row above the first run of dates; with no dates, the first row as full as the rest."""
    dated = [{index for index, cell in enumerate(row) if cell and DATE.match(cell)} for row in sample]
    column, count = next(iter(Counter(i for row in dated for i in row).most_common(1)), (0, 0))
    sizes = [sum(map(bool, row)) for row in sample]
    runs = [r for r in range(len(sample)) if all(column in row for row in dated[r : r + 3])]
    if runs and (count > 2 or count * 4 >= len(sample)):

        def merit(index: int) -> tuple[bool, int, bool, int]:
            cells = {cell for cell in sample[index] if cell}
            names = {cell for cell in cells if not UNIT.fullmatch(cell)}
            size = min(len(names) + (sample[index][0] is None), max(sizes[runs[0] :]))
            timely = any(HEADING.search(cell.lower()) for cell in cells)
            return not dated[index], size, timely, -sum(bool(NUMBER.fullmatch(cell)) for cell in cells)

        return sample.index(sample[max(reversed(range(runs[0])), key=merit)]) if runs[0] else None
    usual = int(np.median(sizes) + 0.5) if len(sizes) > 4 else max(sizes, default=0)
    full = (r for r, row in enumerate(sample) if sizes[r] + (row[0] is None and sizes[r] > 1) >= usual)
    return next(full, None)


def _footer(last: list[Row], width: int, timed: bool) -> int:
    """How many of the last rows are lone remarks, or totals and the like of the rows above."""
    cells = Counter(cell for row in last for cell in row)
    for count, row in enumerate(reversed(last)):
        if timed and _is_caption(row, timed):
            continue
        texts = [cell for cell in row if cell and not NUMBER.fullmatch(cell)]
        if len(texts) != 1 or DATE.match(texts[0]):
            return count
        lone = sum(map(bool, row)) == 1
        summary = not lone and cells[texts[0]] == 1 and SUMMARY.match(fold(texts[0]))
        if not (summary or (lone and width > 1 and (width > 2 or " " in texts[0]))):
            return count
    return 0
