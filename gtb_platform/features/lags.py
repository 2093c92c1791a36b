"""The target's own past, by time and never by row, with gaps filled from what the origin knew."""

import numpy as np

from gtb_platform.features.design import Block, Reader
from gtb_platform.panel import Array
from gtb_platform.view import Cuts

_CAPACITY_DAYS = 365
_SPANS = (1, 2, 4, 8, 16, 32, 48)


def fill(history: Array, season: int) -> Array:
    """Fill [origin, slot, node] in place: from a season before, else a season after, else the node's mean."""
    if not np.isnan(history).any():
        return history
    # The mean comes first, so that it is of real values.
    mean = nan_mean(history, axis=1)
    starts = range(season, history.shape[1], season)
    for start in starts:
        part = history[:, start : start + season]
        np.copyto(part, history[:, start - season : start - season + part.shape[1]], where=np.isnan(part))
    for start in reversed(starts):
        later = history[:, start : start + season]
        part = history[:, start - season : start - season + later.shape[1]]
        np.copyto(part, later, where=np.isnan(part))
    np.copyto(history, mean, where=np.isnan(history))
    return history


def nan_mean(values: Array, axis: int) -> Array:
    """The mean of what is there, keeping the axis: NaN, without a warning, when nothing is."""
    count = np.isfinite(values).sum(axis=axis, keepdims=True, dtype=np.float32)
    return np.nansum(values, axis=axis, keepdims=True) / np.where(count > 0, count, np.nan)


def recent_length(cuts: Cuts) -> int:
    """How many of the last slots a network reads one by one."""
    return cuts.clock.per_day if cuts.clock.day_ahead else max(min(cuts.clock.seasons[1], 12), 7)


def summary(name: str, recent: Array) -> dict[str, Array]:
    """Means over ever longer stretches back from the origin, of [origin, slot, node] oldest first."""
    length = recent.shape[1]
    spans = sorted({span for span in _SPANS if span < length} | {length})
    return {
        f"{name} {near + 1}-{far} back": recent[:, length - far : length - near].mean(axis=1, keepdims=True)
        for near, far in zip([0, *spans], spans, strict=False)
    }


def own_past(cuts: Cuts) -> tuple[Array, Array, list[Block]]:
    """The anchor, the scale, and the blocks of lags."""
    short, long = cuts.clock.seasons
    length = 2 * long + short * (cuts.gap // short + 2)
    history = fill(cuts.past(np.arange(-length, 0) - cuts.gap), short)

    def at(offsets: Array) -> Array:
        return history[:, offsets + cuts.gap + length]

    latest, weekly = cuts.latest(short), cuts.latest(long)
    size = np.abs(history[:, -long:]).mean(axis=1, keepdims=True)
    generation = cuts.kind in ("wind", "solar")
    scale = _capacity(cuts) if generation else size
    if cuts.kind in ("meter", "net"):
        # An idle meter must not turn its next reading into a huge relative error.
        scale = scale + 0.05 * nan_mean(size, axis=2)
    scale = np.where(scale > 0, scale, 1).astype(np.float32)
    anchor = at(latest) * (not generation)
    usual = np.stack([at(latest - short * back) for back in range(min(long // short, 7))])
    same_slot = {
        "season before": at(latest - short),
        "long season before": at(weekly),
        "its season before": at(weekly + latest - cuts.block),
        "two long seasons before": at(weekly - long),
        "usual": usual.mean(axis=0),
    }
    lags = {name: (values - anchor) / scale for name, values in same_slot.items()}
    recent = history[:, -recent_length(cuts) :]
    level = recent.mean(axis=1, keepdims=True) * (not generation)
    recent = (recent - level) / scale
    change = recent - (history[:, -long - recent.shape[1] : -long] - level) / scale
    blocks = [
        Block("history", _ordered(recent.shape[1]), recent.transpose(0, 2, 1)[:, None], Reader.NETWORK),
        Block.of("history", summary("value", recent) | summary("change", change), Reader.ROWS),
        Block.of("history", {"level": level / scale, "last change": change[:, -1:]}),
        Block.of("history", {"latest": (at(latest) - level) / scale}, Reader.ROWS),
        Block.of("history", lags),
    ]
    if cuts.kind == "meter":
        spread = {"low": usual.min(axis=0), "middle": np.median(usual, axis=0), "high": usual.max(axis=0)}
        blocks.append(Block.of("history", {name: (v - anchor) / scale for name, v in spread.items()}))
    return anchor, scale, blocks


def _ordered(length: int) -> tuple[str, ...]:
    return tuple(f"lag {back}" for back in range(length, 0, -1))


def _capacity(cuts: Cuts) -> Array:
    """The mean of the highest hundredth of the last year's output, which follows a growing fleet."""
    per_day = cuts.clock.per_day
    offsets = -np.arange(0, _CAPACITY_DAYS * per_day, max(per_day // 8, 1))
    year = np.nan_to_num(cuts.past(offsets[offsets < -cuts.gap]))
    count = max(year.shape[1] // 100, 1)
    return np.partition(year, -count, axis=1)[:, -count:].mean(axis=1, keepdims=True)
