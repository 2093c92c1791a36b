"""Reads the groups that lie between nodes and their total."""

import re
from collections.abc import Sequence
from pathlib import Path

from gtb_platform.errors import DataError
from gtb_platform.panel import TOTAL
from gtb_platform.sources.tables.cells import read_table
from gtb_platform.sources.tables.table import NODE_NAMES, Table, as_text, node_key, speller

GROUP_NAMES = ("group", "groups", "group name", "group id", "parent")
LIST_NAMES = ("nodes", "members", "zones", "meters")
"""Headings under which a cell may list several nodes."""


def read_groups(path: Path, nodes: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """Each group's nodes, both sorted. A node may be in several groups, or in none.

    Given the data's `nodes`, members are spelled like them, and any other is an error.
    """
    spell = speller(nodes)
    table = read_table(path)
    group, node = _columns(table)
    listed = node == table.find(*LIST_NAMES)
    spelling: dict[str, str] = {}
    members: dict[str, set[str]] = {}
    for row, (name, cell) in enumerate(
        zip(as_text(table.frame[group]), as_text(table.frame[node]), strict=True)
    ):
        if name is None or cell is None:
            raise table.error(row, f"'{node if name else group}' is empty. Fill it in, or remove the row.")
        if node_key(name) == TOTAL:
            raise table.error(
                row, f"'{name}' is the sum of all nodes and needs no group. Remove or rename it."
            )
        for given in filter(None, re.split(r"\s*[,;\n]\s*", cell)) if listed else [cell]:
            if (member := spell(given)) is None:
                raise table.unknown_node(row, given, nodes)
            members.setdefault(spelling.setdefault(node_key(name), name), set()).add(member)
    if not members:
        raise DataError(f"{table.name} holds no groups.")
    return {name: tuple(sorted(members[name])) for name in sorted(members)}


def _columns(table: Table) -> tuple[str, str]:
    """By their names. Of just `meter` and `region`, say, the one with fewer names is the group."""
    group, names = table.find(*GROUP_NAMES), table.frame.columns
    nodes = [name for name in map(table.find, (*LIST_NAMES, *NODE_NAMES, "member")) if name]
    if group and (nodes or len(names) == 2):
        return group, nodes[0] if nodes else next(name for name in names if name != group)
    if len(names) == 2 and nodes:
        sure = table.find("node", *LIST_NAMES)
        few, many = sorted(
            names, key=lambda name: (name == sure, table.frame[name].n_unique(), name in nodes)
        )
        return few, many
    raise DataError(f"{table.name} needs columns named 'group' and 'node'. It has: {', '.join(names[:20])}.")
