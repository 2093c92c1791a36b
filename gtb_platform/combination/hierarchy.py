"""Which series add up to which."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy import sparse

from gtb_platform.errors import StudyError, suggest
from gtb_platform.panel import TOTAL, Array

MAX_GROUPS = 500
"""Reconciling solves a system with a row per group at every origin."""


class Hierarchy:
    """Series in the order of `names`: the leaves, the groups, then the total.

    A group lists leaves or other groups. Groups may overlap, and a leaf counts once in each.
    """

    def __init__(self, leaves: Sequence[str], groups: Mapping[str, Sequence[str]] | None = None) -> None:
        groups = groups or {}
        if len(groups) > MAX_GROUPS:
            raise StudyError(f"{len(groups):,} groups are past the limit of {MAX_GROUPS}. Declare fewer.")
        self.leaves = tuple(leaves)
        self.names = (*leaves, *groups, TOTAL)
        if len(set(self.names)) < len(self.names):
            name = next(name for name in reversed(self.names) if self.names.count(name) > 1)
            raise StudyError(f"'{name}' names more than one of the nodes, groups and total. Rename one.")
        rows = [*_members(leaves, groups), list(range(len(leaves)))]
        columns, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        self.sums = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(rows), len(leaves)))
        """[upper, leaf]: one where a group, or the total, holds the leaf."""

    def uppers(self, leaves: Array) -> Array:
        """Float64 sums [..., upper] of `leaves` [..., leaf]; NaN where a member is absent."""
        flat = leaves.reshape(-1, len(self.leaves))
        return (self.sums @ flat.T).T.reshape(*leaves.shape[:-1], self.sums.shape[0])

    def expand(self, leaves: Array) -> Array:
        """Every series [..., series] from `leaves` [..., leaf]."""
        return np.concatenate(
            [leaves, self.uppers(leaves)], axis=-1, dtype=np.result_type(leaves, np.float32)
        )


def _members(leaves: Sequence[str], groups: Mapping[str, Sequence[str]]) -> list[list[int]]:
    members = {leaf: {index} for index, leaf in enumerate(leaves)}
    try:
        order = list(TopologicalSorter(groups).static_order())
    except CycleError as cycle:
        raise StudyError(f"A group contains itself: {' in '.join(cycle.args[1])}. Break the loop.") from None
    for name in order:
        if name in groups:
            if not groups[name]:
                raise StudyError(f"The group '{name}' is empty. List its nodes, or remove it.")
            members[name] = set().union(*(members[part] for part in groups[name]))
        elif name not in members:
            raise StudyError(f"A group lists the unknown node '{name}'. {suggest(name, [*leaves, *groups])}")
    return [sorted(members[name]) for name in groups]
