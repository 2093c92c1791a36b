"""All the diagnostics of one variable, summed up over its nodes as plain lists and numbers."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gtb_platform.audit import spectrum
from gtb_platform.audit.calendar import cycles
from gtb_platform.audit.correlation import centred, correlations, neighbourhood
from gtb_platform.audit.gain import gains
from gtb_platform.errors import DataError
from gtb_platform.panel import Array

LEAST_STEPS = 16
MOST_CELLS = 30_000_000
"""Steps x nodes examined. Of more, the latest steps are taken."""
LEVEL = 0.05


def diagnose(
    values: Array, step: np.timedelta64, edges: Array, weights: Array, window: int, lags: int, lead: int = 1
) -> dict[str, Any]:
    """`values` is [time, node]; `edges` [2, edge] and `weights` are the graph. Lengths are in steps."""
    values = values[-(MOST_CELLS // values.shape[1]) :]
    steps, deviations = len(values), centred(values)
    if steps < LEAST_STEPS or not deviations.any():
        found = f"{steps} steps" if steps < LEAST_STEPS else "no series that varies"
        raise DataError(f"An audit needs {LEAST_STEPS} steps of a series that varies; the data has {found}.")
    lags = min(lags, steps // 2)
    tested = min(lags, window, steps // 4)
    around = neighbourhood(deviations, edges, weights)
    by_lag = correlations(values, around, lags, tested)
    power = spectrum.periodogram(deviations)
    periods, density = spectrum.banded(power, steps)
    seasons = spectrum.seasons(deviations, power, cycles(step))[:4]
    by_neighbours, by_mean = gains(values, deviations, around, window, lead, [s.period for s in seasons])
    return {
        "nodes": values.shape[1],
        "steps": steps,
        "edges": len(weights),
        "step_seconds": int(step / np.timedelta64(1, "s")),
        "window": window,
        "lead": lead,
        "lags": list(range(lags + 1)),
        "noise": 1.96 / steps**0.5,
        "curves": {name: band(getattr(by_lag, name)) for name in ("temporal", "spatial", "partial")},
        "spectrum": {"period": periods.tolist(), **band(density)},
        "seasons": [asdict(season) for season in seasons],
        "ljung_box": {
            "lags": tested,
            "temporal": _rejected(by_lag.temporal_p),
            "spatial": _rejected(by_lag.spatial_p),
        },
        "gain": {
            name: {part: row[0] for part, row in band(saved[None]).items()}
            for name, saved in (("neighbours", by_neighbours), ("mean", by_mean))
        },
    }


def band(curves: Array) -> dict[str, list[float | None]]:
    """The 5th, 50th and 95th percentiles over the nodes of [row, node]; None where no node has a value."""
    counts, ordered = np.isfinite(curves).sum(axis=1), np.sort(curves, axis=1)
    levels = np.full((3, len(curves)), None)
    # NaN sorts last. `np.nanpercentile` would go through the rows one by one.
    for count in np.unique(counts[counts > 0]):
        levels[:, counts == count] = np.percentile(ordered[counts == count, :count], (5, 50, 95), axis=1)
    return dict(zip(("low", "median", "high"), levels.tolist(), strict=True))


def _rejected(p_values: Array) -> float | None:
    """The share of nodes that can be told from white noise."""
    known = p_values[np.isfinite(p_values)]
    return float(np.mean(known < LEVEL)) if len(known) else None
