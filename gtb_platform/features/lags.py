"""The target's own past, by time and never by row, with gaps filled from what the origin knew."""

import numpy as np

from gtb_platform.clock import DAY
from gtb_platform.features.calendar import day_types
from gtb_platform.features.design import Block, Reader
from gtb_platform.features.weather import sun
from gtb_platform.panel import Array
from gtb_platform.view import Cuts

_YEAR = 364 * DAY
_YEAR_SAMPLES = 480
_WEEKS = 4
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


def overall(relative: Array, scale: Array) -> Array:
    """Values relative to each node's scale, as one value for all the nodes together."""
    return np.nansum(relative * scale, axis=2, keepdims=True) / scale.sum(axis=2, keepdims=True)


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
    length = (_WEEKS if cuts.clock.day_ahead else 2) * long + short * (cuts.gap // short + 2)
    history = cuts.past(np.arange(-length, 0) - cuts.gap)
    silent = np.isnan(history[:, -2 * long :]).all(axis=1, keepdims=True)
    history = np.where(silent, np.nan, fill(history, short)) if silent.any() else fill(history, short)

    def at(offsets: Array) -> Array:
        return history[:, offsets + cuts.gap + length]

    latest, weekly = cuts.latest(short), cuts.latest(long)
    generation = cuts.kind in ("wind", "solar")
    scale = _capacity(cuts) if generation else _size(cuts, history[:, -long:])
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
    blocks = []
    if cuts.clock.day_ahead and not generation:
        today, before = _like_days(cuts, history, cuts.block), _like_days(cuts, history, latest)
        lags |= {"like days": (today - anchor) / scale, "usual step": (today - before) / scale}
        # What was unusual about a Sunday or a Friday carries over less than between two working days.
        weekday = day_types(cuts, cuts.block)[0][..., None]
        parts = {"departure from like days": (anchor - before) / scale, "usual step": lags["usual step"]}
        days = {"Monday": weekday == 0, "Saturday": weekday == 5}
        turns = {f"{name} on {day}": on * v for name, v in parts.items() for day, on in days.items()}
        blocks.append(Block.of("history", turns, Reader.LINEAR))
    recent = history[:, -recent_length(cuts) :]
    level = recent.mean(axis=1, keepdims=True) * (not generation)
    recent = (recent - level) / scale
    change = recent - (history[:, -long - recent.shape[1] : -long] - level) / scale
    blocks += [
        Block("history", _ordered(recent.shape[1]), recent.transpose(0, 2, 1)[:, None], Reader.NETWORK),
        Block.of("history", summary("value", recent) | summary("change", change), Reader.ROWS),
        Block.of("history", {"level": level / scale, "last change": change[:, -1:]}),
        Block.of("history", {"latest": (at(latest) - level) / scale}, Reader.ROWS),
        Block.of("history", lags),
    ]
    if history.shape[2] > 1:
        own = {"last": recent[:, -2:].mean(axis=1, keepdims=True), "latest": (at(latest) - level) / scale}
        own |= {
            "last change": change[:, -2:].mean(axis=1, keepdims=True),
            "change": change.mean(axis=1, keepdims=True),
        }
        own |= {"long season before": lags["long season before"]}
        blocks.append(
            Block.of("history", {f"overall {k}": overall(v, scale) for k, v in own.items()}, Reader.ROWS)
        )
    if cuts.kind == "meter":
        spread = {"low": usual.min(axis=0), "middle": np.median(usual, axis=0), "high": usual.max(axis=0)}
        blocks.append(Block.of("history", {name: (v - anchor) / scale for name, v in spread.items()}))
    return anchor, scale, blocks


def _like_days(cuts: Cuts, history: Array, offsets: Array) -> Array:
    """The mean of the same slot on the last few ordinary days of the same weekday. A holiday is like a Sunday."""
    day, week = cuts.clock.seasons
    weekday, holiday = day_types(cuts, offsets)
    like = offsets + day * np.where(holiday, 6 - weekday, 0)
    like -= week * ((like + cuts.gap) // week + 1)
    total, weight = np.zeros((2, 1, 1, 1), np.float32)
    for back in range(_WEEKS):
        earlier = like - back * week
        weekday, holiday = day_types(cuts, earlier)
        counts = np.where(holiday & (weekday < 6), 1e-3, 1).astype(np.float32)[..., None]
        total = total + counts * history[np.arange(len(history))[:, None], earlier + cuts.gap]
        weight = weight + counts
    return total / weight


def _ordered(length: int) -> tuple[str, ...]:
    return tuple(f"lag {back}" for back in range(length, 0, -1))


def _size(cuts: Cuts, recent: Array) -> Array:
    """The mean over a year. A degree of cold adds as much load in a busy week as in a quiet one."""
    offsets = -cuts.gap - 1 - np.unique(np.linspace(0, _YEAR // cuts.clock.step, _YEAR_SAMPLES).astype(int))
    size = np.fmax(
        nan_mean(np.abs(cuts.past(offsets)), axis=1), np.abs(recent).mean(axis=1, keepdims=True) / 2
    )
    # An idle meter must not turn its next reading into a huge relative error.
    return size if cuts.kind == "demand" else size + 0.05 * nan_mean(size, axis=2)


def _capacity(cuts: Cuts) -> Array:
    """The highest hundredth of the last year's output, which follows a growing fleet.

    For solar it is divided by the sun's height at its highest, so that a history of one winter will do.
    """
    offsets = -np.arange(0, int(_YEAR // cuts.clock.step), max(cuts.clock.per_day // 8, 1))
    offsets = offsets[offsets < -cuts.gap]
    year = cuts.past(offsets)
    known = np.isfinite(year)
    count = np.maximum(known.sum(axis=1, keepdims=True) // 100, 1)

    def top(values: Array) -> Array:
        most = int(count.max())
        highest = -np.sort(np.partition(np.where(known, -values, 0), most - 1, axis=1)[:, :most], axis=1)
        return np.take_along_axis(highest.cumsum(axis=1), count - 1, axis=1) / count

    height = sun(cuts, offsets) if cuts.kind == "solar" else None
    return top(year) if height is None else top(year) / np.maximum(top(height), 0.1)
