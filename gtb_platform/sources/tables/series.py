"""Reads a study's series and weather from its tables."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from gtb_platform.errors import DataError, suggest
from gtb_platform.panel import Reading
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.grid import fill, require_one_step, set_total_aside
from gtb_platform.sources.tables.layouts import Block, Wanted, read_block
from gtb_platform.sources.tables.paths import expand, files, series_files, weather_files
from gtb_platform.sources.tables.places import locate, read_places
from gtb_platform.sources.tables.stamps import DateOrderError
from gtb_platform.sources.tables.table import MissingColumnError, node_key
from gtb_platform.study.data import DataSettings, TableSettings

__all__ = ["files", "read_series", "read_weather"]


class _Found(NamedTuple):
    blocks: list[Block]
    notes: list[str]
    empty: list[str]
    """Files that the study names, and that have a header and no rows."""


def read_series(settings: DataSettings) -> Reading:
    """The panel's variables are `settings.variables`."""
    names = settings.variables
    wanted = Wanted(
        {name: name for name in names},
        others=tuple(settings.covariates),
        bare=names[0] if len(names) == 1 else None,
        any_column=not settings.targets,
    )
    found = _blocks(series_files(settings), settings, wanted, settings, "data")
    reading = set_total_aside(fill(found.blocks, names, settings, settings.timezone))
    require_one_step(reading.panel)
    return _located(reading, found, settings, settings)


def read_weather(settings: DataSettings) -> Reading | None:
    """The variables are the values of `settings.covariates`; None where there are none.

    The nodes are those of the series, or stations, or the one node `site` for weather that all share.
    """
    if not settings.covariates:
        return None
    names, own = tuple(settings.covariates.values()), settings.weather or settings
    if settings.weather:
        wanted = Wanted(settings.covariates, bare=names[0] if len(names) == 1 else None)
        found = _blocks(weather_files(settings), own, wanted, settings, "data.weather")
    else:
        found = _blocks(
            series_files(settings), own, Wanted(settings.covariates, settings.variables), settings, "data"
        )
    reading = fill(
        found.blocks, names, own.model_copy(update={"ignore": (*own.ignore, "total")}), settings.timezone
    )
    return _located(reading, found, own, settings)


def _blocks(
    paths: Mapping[Path, bool], own: TableSettings, wanted: Wanted, settings: DataSettings, label: str
) -> _Found:
    read: dict[tuple[Path, str | None], Block] = {}
    misfits, empty = [], []

    def add(path: Path, sheet: str | None, order: str | None, slot: int | None = None) -> None:
        table = replace(read_table(path, sheet, own.encoding), block=label)
        node = own.node or (table.find(settings.node) if settings.node else None)
        try:
            reading = own.model_copy(update={"node": node, "date_order": order})
            read[path, sheet] = read_block(table, reading, wanted, settings.timezone, slot)
        except MissingColumnError as error:
            if paths[path] and len(table.frame):
                raise
            misfits.append(error)
            empty.extend([table.name] * paths[path])

    # The file of a month that has just begun cannot tell its days from its months, nor periods 1 to 20
    # from hours. The other files can.
    unsure = []
    for place in product(paths, own.sheet or (None,)):
        try:
            add(*place, own.date_order)
        except DateOrderError:
            unsure.append(place)
    orders = {block.stamps.order for block in read.values()} - {None}
    for place in unsure:
        add(*place, next(iter(orders)) if len(orders) == 1 else None)
    slot = min((block.slot for block in read.values() if block.slot), default=None)
    for place, block in list(read.items()):
        if block.slot not in (None, slot):
            add(*place, block.stamps.order, slot)
    found = [(block, paths[path]) for (path, _), block in read.items()]
    if not found:
        raise misfits[0]
    notes = [f"Passed over a file. {error}" for error in misfits]
    asked = set().union(*(_headed_nodes(block) for block, named in found if named))
    blocks = []
    for block, named in found:
        if asked and not named and not asked & _headed_nodes(block):
            notes.append(
                f"Passed over {block.table.name}, which has none of the nodes of the study's own files."
            )
        else:
            blocks.append(block)
    present = {part.variable for block in blocks for part in block.parts}
    table = blocks[0].table
    for column, name in wanted.variables.items():
        if name not in present:
            raise DataError(f"{table.name} has no column '{column}'. {suggest(column, table.frame.columns)}")
    return _Found(blocks, notes, empty)


def _headed_nodes(block: Block) -> set[str]:
    return {node_key(node) for part in block.parts for node in part.nodes or ()}


def _located(reading: Reading, found: _Found, own: TableSettings, settings: DataSettings) -> Reading:
    places = {node: place for block in found.blocks for node, place in block.places.items()}
    shared = (
        own is settings
        and len(reading.panel.nodes) == 1
        and set(reading.panel.values) != set(settings.variables)
    )
    for path in expand([own.coordinates], settings) if own.coordinates and not shared else ():
        places |= read_places(path, own.node, own.encoding)
    panel = replace(reading.panel, coordinates=locate(reading.panel.nodes, places))
    return replace(reading, panel=panel, notes=(*found.notes, *reading.notes), empty_files=tuple(found.empty))
