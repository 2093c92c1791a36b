"""What is wrong with a day's inputs, and how much wider its intervals are for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from gtb_platform.clock import DAY, HOUR
from gtb_platform.combination.conformal import LEVELS
from gtb_platform.panel import Panel
from gtb_platform.stages.board import Board
from gtb_platform.stages.export import QUANTILES
from gtb_platform.study.study import Study

MILD, NO_WEATHER, PROVISIONAL = 0.1, 0.5, 0.25
"""Severities: 0 leaves the usual bands, and 1 makes them at least as wide as persistence's."""
_ROUTINE = 2 * HOUR
"""Feeds are often this much later than their usual delay, and models fill the gap."""
_STALE_SHARE = 0.05
_OLD_FORECAST = 30 * HOUR
_PROVISIONAL_UNTIL = 28
"""Origins on forecast weather before intervals have learnt its errors."""
_BLIND_SPREAD = 0.25
"""Of the forecast: the standard error taken when not even persistence has a past."""


@dataclass(frozen=True)
class Condition:
    reason: str
    severity: float
    target: str | None = None
    """None: every target."""
    provisional: bool = False
    """It concerns the intervals alone, and the forecast is not degraded."""


def late_series(board: Board) -> Iterator[Condition]:
    """At the board's last origin."""
    data = board.experiment.data
    for target in dict.fromkeys(fit.target for fit in board.fits):
        active, lag = ~board.idle(target)[-1], board.silence(target)[-1] * data.clock.step
        stale = active & (lag > _ROUTINE)
        if stale.any() and stale.sum() >= _STALE_SHARE * active.sum():
            names, hours = np.array(data.series.nodes)[stale], float(lag[stale].max() / HOUR)
            where = "every node" if stale.sum() == active.sum() else ", ".join(names[:5])
            where += f" and {len(names) - 5} more" * bool(5 < len(names) < active.sum())
            steps = float(np.mean(lag[active] / max(DAY, data.clock.step)))
            reason = f"The last {hours:g} h of {target} that should be known are missing at {where}."
            yield Condition(reason, max(steps / (steps + 2), MILD), target)


def missing_weather(board: Board) -> Iterator[Condition]:
    """At the board's last origin."""
    data, origin = board.experiment.data, board.origins[-1:]
    if (weather := data.weather) is None:
        return
    issued, mode = data.clock.issued(origin)[0], data.weather_modes(origin)[0]
    if mode == "forecast" and weather.runs:
        newest = weather.runs.issued[np.searchsorted(weather.runs.issued, issued) - 1]
        if issued - newest > _OLD_FORECAST:
            yield Condition(f"The newest weather forecast is from {newest} UTC.", NO_WEATHER / 2)
    elif weather.ahead:
        clock = data.clock
        end = clock.edge(origin * clock.stride + clock.leads * clock.width)[0]
        if mode == "none" or _last(weather.panel, weather.ahead) < end - max(weather.panel.step, 6 * HOUR):
            reason = "There is no weather for the day forecast, so the last known weather is carried forward."
            yield Condition(reason, NO_WEATHER)
            return
    last = _last(weather.panel, weather.variables)
    if last < issued - weather.delay - weather.panel.step - 2 * DAY:
        yield Condition(f"Weather observations stop at {last} UTC.", MILD)


def provisional(board: Board) -> Iterator[Condition]:
    """Errors made with the real weather understate those made with a forecast of it."""
    modes = board.experiment.data.weather_modes(board.origins)
    count = int(np.sum(modes[:-1] == "forecast"))
    if modes[-1] == "forecast" and count < _PROVISIONAL_UNTIL and "observed" in modes:
        reason = f"Only {count} of the past forecasts behind them were made on forecast weather."
        yield Condition(reason, PROVISIONAL, provisional=True)


def widen(
    study: Study, final: pl.DataFrame, naive: pl.DataFrame, conditions: Sequence[Condition]
) -> pl.DataFrame:
    """The rows of `final`, with bands moved towards the width of `naive`'s, and the reasons as columns."""
    keys, parts = ["target", "node", "time"], []
    offsets = naive.select(*keys, *((pl.col(q) - pl.col("forecast")).alias(f"naive_{q}") for q in QUANTILES))
    for (target,), rows in final.partition_by("target", as_dict=True, maintain_order=True).items():
        concerned = {None, target, *(study.derived[target].terms if target in study.derived else ())}
        own = [found for found in conditions if found.target in concerned]
        severity = 1 - float(np.prod([1 - found.severity for found in own]))
        blind = [pl.col("forecast").abs() * _BLIND_SPREAD * NormalDist().inv_cdf(level) for level in LEVELS]
        rows = rows.join(offsets, on=keys, how="left", maintain_order="left").with_columns(
            *(
                pl.coalesce(q, pl.col("forecast") + pl.coalesce(f"naive_{q}", guess))
                for q, guess in zip(QUANTILES, blind, strict=True)
            ),
            provisional=pl.col("q50").is_null() | any(found.provisional for found in own),
        )
        if severity:
            usual, wide = (
                (pl.col(f"{p}q95") - pl.col(f"{p}q05")).mean().over("node") for p in ("", "naive_")
            )
            ratio = pl.when(usual > 0).then(wide / usual).fill_null(1)
            factor, centre = (ratio**severity).clip(1 + severity / 2), pl.col("q50")
            rows = rows.with_columns((centre + (pl.col(q) - centre) * factor).alias(q) for q in QUANTILES)
        bands = pl.col(QUANTILES).cast(pl.Float32)
        reasons = " ".join(found.reason for found in own if not found.provisional)
        rows = rows.with_columns(
            bands if study.kind(target) in ("meter", "net") else bands.clip(0),
            degraded=bool(reasons),
            reason=pl.lit(reasons or None, pl.String),
        )
        parts.append(rows.select(*final.columns, "degraded", "reason", "provisional"))
    return pl.concat(parts)


def _last(panel: Panel, variables: Sequence[str]) -> np.datetime64:
    """The stamp of the last row with any of these variables."""
    found = [np.isfinite(panel.values[name]).any(axis=1) for name in variables if name in panel.values]
    rows = np.flatnonzero(np.any(found, axis=0))
    return (panel.start + (rows[-1] if len(rows) else -1) * panel.step).astype("datetime64[s]")
