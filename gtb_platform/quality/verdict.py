"""Whether a variable is fit to train on. Isolated faults are not a reason to refuse it."""

import numpy as np

from gtb_platform.panel import Array, Panel
from gtb_platform.quality.results import describe, runs

OPTIONAL_NODES = ("meter", "benchmark", "weather")
"""Kinds whose nodes come and go. The others are regions, and their total needs every one."""

MAX_BAD_SHARE = {"demand": 0.3, "wind": 0.3, "solar": 0.3, "meter": 0.5, "benchmark": 0.5, "weather": 0.5}
ALWAYS_BEARABLE = np.timedelta64(2, "D")


def within_life(present: Array) -> Array:
    """[time, node]: from each node's first value to its last."""
    return np.logical_or.accumulate(present) & np.logical_or.accumulate(present[::-1])[::-1]


def by_any_node(present: Array) -> Array:
    """[time, 1]: whether some node has a value."""
    return np.asarray(present.any(1, keepdims=True))


def unusable(panel: Panel, variable: str, kind: str) -> str | None:
    """Why `variable` cannot be trained on, or None. Pass the panel as it stood at the origin.

    The share of missing or faulty values is taken for each region, over all meters together, and for weather
    over the times at which no station has a value.
    """
    if variable not in panel.values or not np.isfinite(panel.values[variable]).any():
        return f"There are no values of {variable}."
    nodes, present = panel.nodes, np.isfinite(panel.values[variable])
    sound = present & (panel.flags[variable] == 0) if variable in panel.flags else present
    if not sound.any():
        whole = describe(panel, variable, "every node", 0, len(panel), "is missing or faulty")
        return whole.message
    if kind not in OPTIONAL_NODES and not sound.any(0).all():
        absent = ", ".join(np.array(nodes)[~sound.any(0)])
        return describe(panel, variable, absent, 0, len(panel), "has no sound value").message
    if kind == "weather":
        nodes, present, sound = ("every station",), by_any_node(present), by_any_node(sound)
    life = within_life(present)
    bad = life & ~sound
    counts, lengths = bad.sum(0), life.sum(0)
    shares = counts / np.maximum(lengths, 1) * (counts * panel.step > ALWAYS_BEARABLE)
    worst = int(shares.argmax())
    share = counts.sum() / lengths.sum() if kind in OPTIONAL_NODES and shares.any() else shares[worst]
    if share <= MAX_BAD_SHARE[kind]:
        return None
    _, row, length = runs(bad[:, [worst]])
    longest = length.argmax()
    gap = describe(panel, variable, nodes[worst], row[longest], length[longest], "is missing or faulty")
    over = [nodes[at] for at in np.flatnonzero(shares > MAX_BAD_SHARE[kind])]
    named = ", ".join(over[:12]) + (f" and {len(over) - 12:,} more" if len(over) > 12 else "")
    return (
        f"Up to {shares[worst]:.0%} of {variable} is missing or faulty in {named}; the limit is "
        f"{MAX_BAD_SHARE[kind]:.0%}. For example, {gap.message}"
    )
