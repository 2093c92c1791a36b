"""What the checks report. `dataclasses.asdict` of a result is JSON."""

from dataclasses import dataclass

import numpy as np

from gtb_platform.panel import Array, Panel

CHECKS = {
    "schema": "Every variable and node is there with values, and no file is only a header.",
    "completeness": "Every node has values, with no gap over an hour (a day or more, for weather).",
    "ranges": "Values are possible: no false zero, and nothing far outside the node's recent levels.",
    "duplicates": "No time is given twice with different values.",
    "stuck_values": "No series that should move repeats one value for hours.",
    "spikes": "No value jumps out of line by far more than the series usually moves.",
    "national_total": "The regions add up to the published national total.",
    "differencing": "No series looks over-differenced: given as changes, where its levels would tell more.",
}

MAX_FINDINGS = 50
"""Most findings kept for one check: the longest ones. `CheckResult.count` covers them all."""


@dataclass(frozen=True)
class Finding:
    """Values of one node. `first` and `last` are ISO stamps in UTC, or empty if no time applies."""

    variable: str
    node: str
    first: str
    last: str
    count: int
    message: str


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    count: int
    """Values at fault; for `schema`, variables, nodes and files."""
    summary: str
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Checked:
    panel: Panel
    """The values as they were read, with `flags` set."""
    results: tuple[CheckResult, ...]


def runs(mask: Array) -> tuple[Array, Array, Array]:
    """Column, first row and length of every stretch of True down a [time, node] mask."""
    columns = np.flatnonzero(mask.any(0))
    edges = np.diff(mask[:, columns].T, axis=1, prepend=False, append=False)
    column, row = np.nonzero(edges)
    return columns[column[::2]], row[::2], row[1::2] - row[::2]


def describe(panel: Panel, variable: str, node: str, row: int, length: int, problem: str) -> Finding:
    """The finding for `length` rows from `row`."""
    first, last = (
        f"{(panel.start + at * panel.step).astype('datetime64[s]')}Z" for at in (row, row + length - 1)
    )
    when = f"at {first}" if length == 1 else f"from {first} to {last} ({length:,} values)"
    return Finding(variable, node, first, last, int(length), f"{variable} of {node} {problem} {when}.")
