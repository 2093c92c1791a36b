"""Coordinates of nodes, from columns of their own table or from a table apart."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.numbers import parse_numbers
from gtb_platform.sources.tables.table import NODE_NAMES, Table, listing, speller

LATITUDE = ("latitude", "lat")
LONGITUDE = ("longitude", "lon", "lng", "long")

Places = dict[str, tuple[float, float]]


def table_places(table: Table, nodes: Sequence[str], codes: Array) -> Places:
    """Degrees north and east of each node, from its first row with both. `codes` [row] indexes `nodes`."""
    latitude, longitude = table.find(*LATITUDE), table.find(*LONGITUDE)
    if not (latitude and longitude):
        return {}
    # Degrees have no thousands, so any mark is a decimal one.
    frame = table.frame.select(
        column if column.dtype.is_numeric() else column.cast(str).str.replace(",", ".").str.strip_suffix("°")
        for column in (table.frame[latitude], table.frame[longitude])
    )
    degrees = parse_numbers(replace(table, frame=frame), frame.columns, ".", dtype=np.float64)
    wrong = (np.abs(degrees) > (90, 360)).any(axis=1)
    if wrong.any():
        row = int(wrong.argmax())
        raise table.error(
            row, f"{degrees[row, 0]:g}, {degrees[row, 1]:g} is not a latitude and longitude in degrees."
        )
    first = np.full(len(nodes), len(codes))
    rows = np.flatnonzero(np.isfinite(degrees).all(axis=1) & (codes >= 0))
    np.minimum.at(first, codes[rows], rows)
    return {
        node: (degrees[row, 0], degrees[row, 1] - 360 * (degrees[row, 1] > 180))
        for node, row in zip(nodes, first, strict=True)
        if row < len(codes)
    }


def read_places(path: Path, node: str | None, encoding: str | None) -> Places:
    table = read_table(path, encoding=encoding)
    spare = set(table.frame.columns) - {table.require(*LATITUDE), table.require(*LONGITUDE)}
    column = (
        spare.pop() if len(spare) == 1 else table.require(*filter(None, [node]), *NODE_NAMES, "name", "id")
    )
    if not (places := table_places(table, *table.labels(column))):
        raise DataError(f"{table.name} holds no coordinates.")
    return places


def locate(nodes: Sequence[str], places: Mapping[str, tuple[float, float]]) -> Array | None:
    """[node, 2], or None where no place is known. It is all or nothing, as a graph needs every node."""
    if not places:
        return None
    spell = speller(list(places))
    found = [places.get(spell(node) or node) for node in nodes]
    if None in found:
        absent = [node for node, place in zip(nodes, found, strict=True) if place is None]
        raise DataError(
            f"Some nodes have coordinates, but not {listing(absent)}. Add them, or list these in `ignore`."
        )
    return np.array(found)
