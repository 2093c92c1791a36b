"""A diagnosis in plain words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gtb_platform.audit.calendar import duration

Diagnosis = Mapping[str, Any]

_WORTH = (
    (0.01, "Neighbours add nothing that a linear model can use: start without a graph."),
    (
        0.05,
        "Neighbours add a little: keep a graph model only if it beats the same model on the identity graph.",
    ),
    (np.inf, "Neighbours add much: a model that shares information between nodes should pay."),
)
"""By the share of squared error saved at the median node."""


def verdict(found: Diagnosis) -> list[str]:
    """A paragraph each on seasonality, memory and neighbours."""
    step = np.timedelta64(found["step_seconds"], "s")
    return [_seasonality(found, step), _memory(found), _neighbours(found, step)]


def _seasonality(found: Diagnosis, step: np.timedelta64) -> str:
    if not found["seasons"]:
        longest = duration(found["steps"] / 3, step)
        return f"Seasonality: none found. The data can show cycles of up to {longest}."
    window, described = found["window"], []
    covered: dict[bool, list[str]] = {True: [], False: []}
    for season in found["seasons"]:
        name = season["name"] or duration(season["period"], step)
        described.append(
            f"{name} ({round(season['period'], 1):g} steps, {season['share']:.0%} of the variance)"
        )
        covered[round(season["period"]) <= window].append(name)
    parts = [
        f"{verb} the cycle{'s' * (len(names) > 1)}: {', '.join(names)}"
        for verb, names in (("covers", covered[True]), ("does not cover", covered[False]))
        if names
    ]
    advice = " Give models a longer window or time terms for that." * bool(covered[False])
    return (
        f"Seasonality: {', '.join(described)}. The input window of {window} steps ({duration(window, step)}) "
        f"{'; it '.join(parts)}.{advice}"
    )


def _memory(found: Diagnosis) -> str:
    test, first = found["ljung_box"], found["curves"]["temporal"]["median"][1]
    if first is None or test["temporal"] is None:
        return "Own past: too few consecutive values to tell."
    text = (
        f"Own past: the median correlation at lag 1 is {first:.2f}, and a Ljung-Box test on {test['lags']} lags "
        f"tells {test['temporal']:.0%} of the nodes from white noise"
    )
    text += "." if test["spatial"] is None else f" ({test['spatial']:.0%} by their spatial correlations)."
    return text + " Most cannot be told from it, so rankings of models will be unreliable." * (
        test["temporal"] < 0.5
    )


def _neighbours(found: Diagnosis, step: np.timedelta64) -> str:
    partial = found["curves"]["partial"]["median"][: found["window"] + 1]
    known = {lag: value for lag, value in enumerate(partial) if value is not None}
    if not known:
        return (
            "Neighbours: no node has one whose series differs from its own, so there is nothing to measure."
        )
    lag = max(known, key=lambda lag: abs(known[lag]))
    text = "Neighbours: within the window, the median partial spatial correlation "
    text += f"peaks at {known[lag]:.2f} (lag {lag}). "
    gain, control = found["gain"]["neighbours"], found["gain"]["mean"]["median"]
    if gain["median"] is None:
        return text + "The series is too short to test on held-out data whether they help."
    text += (
        f"Given a node's own past and the seasons, theirs saves {gain['median']:.1%} of the held-out squared error "
        f"{duration(found['lead'], step)} ahead (5-95% of nodes: {gain['low']:.1%} to {gain['high']:.1%}). "
        f"The plain mean of all other nodes saves {control:.1%}. "
    )
    if control >= max(gain["median"], _WORTH[0][0]):
        return (
            text + "What helps is a common signal, not these links: try that mean as an input before a graph."
        )
    return text + next(advice for limit, advice in _WORTH if gain["median"] < limit)
