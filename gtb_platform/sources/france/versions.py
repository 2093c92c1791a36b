"""One series out of real-time, consolidated and definitive values, on the level of real time."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.panel import TOTAL, utc_series
from gtb_platform.sources.france.eco2mix import NODE, STEP, most_final, without
from gtb_platform.sources.france.levels import Gap, estimate_gap
from gtb_platform.sources.france.places import REGIONS

_PARIS = pl.col("time").dt.convert_time_zone("Europe/Paris").dt
_SLOT = (_PARIS.hour().cast(pl.Int32) * 2 + _PARIS.minute() // 30).alias("slot")
_LIVE = pl.col("nature") == "real_time"
_LOAD = pl.col("variable") == "load"

_HOW = {
    "overlap": "by region and half-hour, from the days held in both versions",
    "seam": "from the step where real time begins, as no day is held in both versions",
}


def as_real_time(frame: pl.DataFrame, until: datetime | None) -> tuple[pl.DataFrame, dict[str, Any], str]:
    """Real time wherever it was kept; elsewhere the most final value, with load moved by the gap.

    The gap is estimated from stamps before `until`. Also gives it for the record, and a sentence on it.
    """
    live, final = frame.filter(_LIVE), most_final(frame.filter(~_LIVE))
    if final.is_empty():
        return live, {"method": "none", "mean_mw": 0.0}, "All values are real time."
    gap = _gap(live, final, until)
    table = np.column_stack([gap.megawatts, gap.megawatts.sum(axis=1)]).astype(np.float32)
    slots, nodes = final.select(_SLOT, pl.col("node").to_physical()).get_columns()
    moved = pl.col("value") + pl.Series(table[slots.to_numpy(), nodes.to_numpy()])
    final = final.with_columns(value=pl.when(_LOAD).then(moved).otherwise("value"))
    # A false zero gives way to the consolidated value, once there is one.
    false = _LOAD & (pl.col("value") <= 0)
    live = pl.concat([live.filter(~false), without(live.filter(false), final)])
    mean = round(float(table[:, -1].mean()), 1)
    note = (
        "Consolidated load is left as published: no gap to real time can be told from the data yet."
        if gap.method == "none"
        else f"Consolidated load is moved by {mean:+,.0f} MW in all to the level of real time, {_HOW[gap.method]}."
    )
    return pl.concat([without(final, live), live]), {"method": gap.method, "mean_mw": mean}, note


def _gap(live: pl.DataFrame, final: pl.DataFrame, until: datetime | None) -> Gap:
    wanted = _LOAD & (pl.col("node") != TOTAL) & (pl.col("time") < until if until else True)
    parts = [part.filter(wanted) for part in (live, final)]
    stamps = [part["time"].dt.epoch("s").to_numpy().astype("datetime64[s]") for part in parts]
    every = np.concatenate(stamps)
    times = np.arange(every.min(), every.max() + STEP, STEP) if len(every) else every
    grids = np.full((2, len(times), len(REGIONS)), np.nan, np.float32)
    for grid, part, own in zip(grids, parts, stamps, strict=True):
        grid[np.searchsorted(times, own), part["node"].cast(NODE).to_physical()] = part["value"]
    slots = utc_series(times).to_frame("time").select(_SLOT).to_series().to_numpy()
    return estimate_gap(grids[0], grids[1], slots)
