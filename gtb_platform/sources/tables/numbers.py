"""Numbers as people write them: a decimal point or comma, with or without marks between thousands."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.sources.tables.table import Table

MISSING = (
    r"(?i)^(|n[/.]?[ad]\.?|n/e|nan|null|none|missing|[-?.\x{2013}\x{2014}]+|[-+]?inf(inity)?|#[A-Z/0]+[!?]?)$"
)
TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
OTHER = {".": ",", ",": "."}
SURE_POINT = r"^-?(\d+\.(\d\d?|\d{4,})|0\.\d+)$"
NUMBER_LIKE = r"^\W?\d+([ '\x{2019}\x{a0}\x{202f}.,]\d{2,3})*([.,]\d*)?([eE][-+]?\d+)?[-)%]?( ?[kMG]?Wh?)?$"
ENOUGH = 50
"""Of so many numbers with up to three decimals, one would show fewer than three."""


def _pattern(decimal: str) -> str:
    mark, group = re.escape(decimal), re.escape(OTHER[decimal])
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}"
    return rf"^[-+]?(({whole})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"


def _tidy(column: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Text with plain digits and signs, no spaces between thousands, and null for a missing value."""
    text = pl.first().cast(pl.String).str.normalize("NFKC").str.strip_chars()
    tidy = (
        pl.first()
        .str.to_lowercase()
        .replace(TRUTHS)
        .str.replace_all(r"[ '\x{2019}](\d{3})", "$1")
        .str.replace(r"^[\x{2212}\x{2013}]", "-")
        .str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")
    )
    absent = pl.first().str.contains(MISSING) | pl.first().is_in(list(missing))
    return column.to_frame().select(text).select(pl.when(~absent).then(tidy)).to_series()


def holds_numbers(column: pl.Series) -> bool:
    """Whether a column has any number, or nothing. A meter that mostly says `offline` is still a meter."""
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return True
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    text = column.drop_nulls().cast(pl.String)
    if text.head(ENOUGH).str.contains(NUMBER_LIKE).any():
        return True
    text = text.unique()
    return text.str.contains(NUMBER_LIKE).any() or text.str.contains(MISSING).all()


def parse_numbers(
    table: Table,
    columns: Sequence[str],
    decimal: str | None = None,
    missing: Sequence[str] = (),
    dtype: DTypeLike = np.float32,
) -> Array:
    """[row, column], NaN where missing.

    A column that shows its decimal mark decides for itself; one that holds only the likes of `1,234`
    follows the others. `missing` lists more cells that mean no value, such as `-999`.
    """
    values = np.empty((len(columns), table.frame.height), dtype)
    undecided: dict[int, pl.Series] = {}
    marks = set()
    for index, name in enumerate(columns):
        column = table.frame[name]
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            values[index] = _array(column, dtype)
            continue
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
            raise DataError(f"{table.name}: column '{name}' holds {column.dtype}, not numbers.")
        column = column.cast(pl.String)
        pointed = column.head(ENOUGH).str.contains(SURE_POINT).any()
        if decimal == "." or (decimal is None and (pointed or table.separator == ",")):
            plain = column.cast(pl.Float64, strict=False)
            if plain.null_count() == column.null_count():
                values[index] = _array(plain, dtype)
                marks |= {"."} if pointed else set()
                continue
        text = _tidy(column, missing)
        if mark := decimal or _shown_mark(text):
            marks.add(mark)
            values[index] = _array(_convert(table, name, text, mark), dtype)
        else:
            undecided[index] = text
    if undecided:
        mark = marks.pop() if len(marks) == 1 else _likely_mark(table, list(undecided.values()))
        for index, text in undecided.items():
            values[index] = _array(_convert(table, columns[index], text, mark), dtype)
    codes = pl.Series(missing, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    for row in values:
        row[np.isinf(row) | np.isin(row, codes.drop_nulls().to_numpy().astype(dtype))] = np.nan
    return values.T


def _array(numbers: pl.Series, dtype: DTypeLike) -> Array:
    return numbers.cast(pl.Float32 if dtype == np.float32 else pl.Float64).to_numpy()


def _shown_mark(text: pl.Series) -> str | None:
    point, comma = (text.str.contains(_pattern(mark)) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return None if points == commas == 0 else "." if points >= commas else ","


def _likely_mark(table: Table, columns: list[pl.Series]) -> str:
    """The decimal mark where every number with a mark looks like `1,234` or `1.234`."""
    text = pl.concat(columns)
    marked = text.str.contains(r"^[-+]?\d+[.,]\d{3}$").fill_null(False)
    if not marked.any():
        return "."
    position = int(marked.arg_true()[0])
    value = text[position]
    seen = value[-4]
    among_whole = [column for column in columns if column.str.contains(r"^[-+]?[1-9]\d{0,2}$").any()]
    if sum(column.str.contains(seen, literal=True).sum() for column in among_whole) >= ENOUGH:
        return OTHER[seen]
    if table.separator == "," or (seen == "." and table.separator != ";"):
        return "."
    if len(columns) == 1 and text.str.contains(r"^[-+]?\d{4,}$").any():
        return str(seen)
    for name in table.frame.select(pl.col(pl.String)).columns:
        sample = table.frame[name].head(1000)
        if holds_numbers(sample) and (mark := _shown_mark(_tidy(sample))):
            return mark
    fix = table.advice('decimal to "." or ","', "Save the numbers without marks between thousands.")
    raise table.error(
        position % table.frame.height,
        f"'{value}' may be {value.replace(seen, '')} or {value.replace(seen, '.')}. {fix}",
    )


def _convert(table: Table, name: str, text: pl.Series, mark: str) -> pl.Series:
    wrong = (~text.str.contains(_pattern(mark))).arg_true()
    if len(wrong):
        row = int(wrong[0])
        if re.match(_pattern(OTHER[mark]), text[row]):
            problem = f"does not fit the decimal mark '{mark}'. Write the column's numbers one way."
        else:
            fix = table.advice(
                "missing to list it if it means no value", "Leave it empty if it has no value."
            )
            problem = f"is not a number. Correct it. {fix}"
        raise table.error(row, f"'{table.frame[name][row]}' in column '{name}' {problem}")
    plain = text.str.replace_all(OTHER[mark], "", literal=True).str.replace(mark, ".", literal=True)
    return plain.cast(pl.Float64, strict=False)
