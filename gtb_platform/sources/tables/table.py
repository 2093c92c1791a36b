"""A table that remembers where its rows came from, so that an error can name the line."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from gtb_platform.errors import DataError, suggest
from gtb_platform.panel import Array

CHUNK = 2_000_000
"""Cells handled at once where a whole column's temporary copies would cost gigabytes."""


NODE_NAMES = (
    *(
        "node",
        "zone",
        "region",
        "meter",
        "station",
        "substation",
        "feeder",
        "site",
        "area",
        "location",
        "series",
    ),
    *("node id", "zone id", "meter id", "station id", "site id", "unique id", "node name", "zone name"),
)


class MissingColumnError(DataError):
    """The table is not of the kind asked for. In a folder of several kinds, it is passed over."""


def listing(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def node_key(name: str) -> str:
    """The same for spellings of a node that differ by letter case, spacing, or a closing `.` or `.0`."""
    plain = unicodedata.normalize("NFKC", name).casefold().translate({0x2019: "'", 0x2013: "-"})
    return re.sub(r"(?<=\d)\.0$|\.$", "", " ".join(plain.split()))


def speller(nodes: Sequence[str]) -> Callable[[str], str | None]:
    """Gives a name as `nodes` spell it, or None if it is none of them. With no nodes, every name stands."""
    known = {node_key(node): node for node in nodes} | {node: node for node in nodes}
    return lambda name: (known.get(name) or known.get(node_key(name))) if known else name


def fold(name: str) -> str:
    """A name's words, without letter case, accents or punctuation: `ZoneID` and `zone_id` give `zone id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKD", name))
    bare = "".join(letter for letter in spaced if not unicodedata.combining(letter))
    return " ".join(re.findall(r"[^\W_]+", bare.casefold()))


def squeeze(name: str) -> str:
    """`fold` without spaces: the key under which two spellings of a column name are the same."""
    return fold(name).replace(" ", "")


def factorise(column: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct values, and each row's index among them (int32, -1 where empty)."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    starts = range(0, len(column), CHUNK)
    parts = [column.slice(start, CHUNK).unique(maintain_order=True) for start in starts]
    distinct = pl.concat([column.clear(), *parts]).drop_nulls().unique(maintain_order=True)
    codes = np.full(len(column), -1, np.int32)
    index = pl.DataFrame({"value": distinct, "code": np.arange(len(distinct), dtype=np.int32)})
    for start in starts if len(distinct) else ():
        rows = column.slice(start, CHUNK).to_frame("value")
        found = rows.join(index, on="value", how="left", maintain_order="left")
        codes[start : start + CHUNK] = found["code"].fill_null(-1).to_numpy()
    return distinct, codes


def as_text(column: pl.Series) -> pl.Series:
    """Trimmed text with composed accents, null where empty. A typed 7.0 is `7`."""
    text = column.cast(pl.String)
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    return text.str.normalize("NFC").str.strip_chars("\0").str.strip_chars().replace("", None)


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    name: str
    """The file's name, for messages."""
    lines: Array | None = None
    """Each row's line in the file; without it, rows count from one."""
    separator: str | None = None
    """Of a text file. It hints at the decimal mark."""
    unnamed: frozenset[str] = field(default_factory=frozenset)
    """Columns with an empty heading, which got the name `column N`."""
    repeated: frozenset[str] = field(default_factory=frozenset)
    """Headings that more than one column has."""
    captions: Mapping[str, str] = field(default_factory=dict)
    """What stands between a column's heading and its values, such as a unit."""
    sheet: str | None = None
    block: str | None = None
    """The block of the study whose settings apply to this table, if any does."""

    def error(self, row: int, problem: str) -> DataError:
        place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        sheet = f", sheet '{self.sheet}'" if self.sheet else ""
        return DataError(f"{self.name}{sheet}, {place}: {problem}")

    def unknown_node(self, row: int, name: str, nodes: Sequence[str]) -> DataError:
        return self.error(row, f"the data has no node '{name}'. {suggest(name, nodes)}")

    def advice(self, setting: str, otherwise: str) -> str:
        """The sentence that resolves an ambiguity: a setting where the table has settings."""
        return f"Set {self.block}.{setting}." if self.block else otherwise

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for name in self.frame.columns:
            columns.setdefault(squeeze(name), []).append(name)
        return columns

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that one has, however it is spelled."""
        for name in names:
            matches = self._by_key.get(squeeze(name), [])
            matches = [name] if name in matches else matches
            if len(matches) > 1 or self.repeated.intersection(matches):
                raise DataError(f"{self.name}: more than one column is named '{name}'. Rename one.")
            if matches:
                return matches[0]
        return None

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            raise MissingColumnError(
                f"{self.name} has no column '{names[0]}'. {suggest(names[0], self.frame.columns)}"
            )
        return column

    def labels(self, column: str) -> tuple[tuple[str, ...], Array]:
        """A column of names: the distinct ones, and each row's index among them (-1 where empty)."""
        distinct, codes = factorise(self.frame[column])
        names, merged = factorise(as_text(distinct))
        return tuple(names), np.append(merged, np.int32(-1))[codes]
