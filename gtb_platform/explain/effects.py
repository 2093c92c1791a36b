"""Accumulated local effects (Apley and Zhu, 2020) on the forecast of the total, in the target's units.

An input is moved a little from where it really was, so the model is never asked about a mix of inputs that
does not occur. The slopes are averaged in bins of the input and summed along it. A group's effect is the sum of
its features' effects, in which those that cancel count for nothing.
"""

import time
from collections.abc import Callable

import numpy as np
import polars as pl

from gtb_platform.explain.changes import Changed, poised, total
from gtb_platform.explain.features import Feature, features
from gtb_platform.models.protocol import Model
from gtb_platform.panel import Array
from gtb_platform.view import Dataset, View

_MOST_ORIGINS = 32
_MOST_PER_COLUMN = 6
_SAME_SLOPE = 0.05
"""Slopes this close at both ends of a column, in every slot, are those of a straight line."""


def accumulate(grid: Array, values: Array, steps: Array, changes: Array) -> Array:
    """The effect at each point of `grid`, from the forecast's `changes` as `values` took `steps`.

    A bin's slope is by least squares, so a tiny step counts for little. An empty bin borrows from its sides.
    """
    known = np.isfinite(values + steps + changes) & (steps != 0)
    if not known.any():
        return np.zeros(len(grid))
    bins = np.digitize((values + steps / 2)[known], grid[1:-1])
    squares, sums = (np.bincount(bins, (steps * part)[known], len(grid) - 1) for part in (steps, changes))
    centres, filled = (grid[1:] + grid[:-1]) / 2, squares > 0
    means = np.interp(centres, centres[filled], sums[filled] / squares[filled])
    return np.concatenate([[0], np.cumsum(means * np.diff(grid))])


def local_effects(model: Model, dataset: Dataset, origins: Array, seconds: float) -> dict[str, pl.DataFrame]:
    """Frames `curves`, `features`, `groups`, `group_effects` and `fidelity`, over these ascending origins.

    The model must have been fitted before the first of them, and is used up. The inputs' distribution comes
    from all the origins, and the slopes from as many as fit in about `seconds` of CPU time.
    """
    found = features(dataset, origins)
    deadline = time.process_time() + seconds
    ready = poised(model, dataset, origins[:1].tolist())
    picks = _picks(found, len(origins), seconds / _cost(ready[origins[0]], dataset, origins[0]))
    rows = np.unique(np.concatenate([[0], *picks]))
    ready |= poised(model, dataset, origins[rows[1:]].tolist())
    forecasts = {row: total(ready[origins[row]], Changed(dataset, origins[row])) for row in rows.tolist()}

    def tried(feature: Feature, picked: Array) -> list[Array]:
        """[3, slot] at each of these rows: the feature's values, their steps, and the forecast's change."""
        return [
            np.stack(
                np.broadcast_arrays(
                    feature.values[index], step, total(ready[view.origin], view) - forecasts[index]
                )
            )
            for index, step, view in feature.moved(dataset, origins, picked)
        ]

    curves: list[pl.DataFrame] = []
    by_group: dict[str, Array] = {}
    described = []
    for feature, picked in zip(found, picks, strict=True):
        row: dict[str, object] = {
            "feature": feature.name,
            "group": feature.group,
            "importance": None,
            "origins": 0,
        }
        # The first feature is always measured, so that there is something to show.
        if not curves or time.process_time() < deadline + seconds / 2:
            trials = _trials(feature, picked, tried)
            curve = accumulate(feature.grid, *np.concatenate(trials, axis=1))
            effects = np.interp(feature.values, feature.grid, curve)
            centre = np.nanmean(effects)
            effects = np.broadcast_to(np.nan_to_num(effects - centre), (len(origins), dataset.clock.width))
            by_group[feature.group] = by_group.get(feature.group, 0) + effects
            curves.append(
                pl.DataFrame({"feature": feature.name, "value": feature.grid, "effect": curve - centre})
            )
            row |= {"importance": float(effects.std()), "origins": len(trials)}
        described.append(row)
    if not curves:
        return {}
    made = np.stack(list(forecasts.values()))
    missed = made - np.sum([*by_group.values()], axis=0)[rows]
    return {
        "curves": pl.concat(curves),
        "features": pl.DataFrame(described, schema_overrides={"importance": pl.Float64}),
        "fidelity": pl.DataFrame({"explained": [1 - missed.var() / made.var() if made.var() else None]}),
        **_summarise(by_group, origins, "groups", "group_effects"),
    }


def own_terms(model: Model, dataset: Dataset, origins: Array) -> dict[str, pl.DataFrame]:
    """Frames `terms` and `term_effects` of a model that is a sum of `contributions`; none for any other."""
    if not hasattr(model, "contributions"):
        return {}
    parts = (model.contributions(View(dataset, origin)) for origin in origins)
    sums = [{group: np.nansum(term, axis=1) for group, term in part.items()} for part in parts]
    terms = {group: np.stack([part[group] for part in sums]) for group in sums[0]}
    return _summarise(terms, origins, "terms", "term_effects")


def _trials(feature: Feature, picked: Array, tried: Callable[[Feature, Array], list[Array]]) -> list[Array]:
    """A column is first moved at its two ends. Most enter a model as a straight line, and need no more.

    No change at either end settles only a flag: a tree may have its thresholds anywhere between.
    """
    if feature.shift or len(picked) < 3:
        return tried(feature, picked)
    ends = picked[np.argsort(feature.means[picked], kind="stable")[[0, -1]]]
    trials = tried(feature, ends)
    first, second = (changes / steps for _, steps, changes in trials)
    same = np.linalg.norm(first - second) <= _SAME_SLOPE * np.linalg.norm(first)
    if same and (first.any() or len(feature.levels) == 2):
        return trials
    return trials + tried(feature, np.setdiff1d(picked, ends))


def _summarise(terms: dict[str, Array], origins: Array, sizes: str, courses: str) -> dict[str, pl.DataFrame]:
    """Of terms [origin, slot] that add up: each one's spread and share of the spreads, and its mean by origin."""
    spread = pl.DataFrame(
        {"group": list(terms), "importance": [float(term.std()) for term in terms.values()]}
    )
    share = (100 * pl.col("importance") / pl.sum("importance")).fill_nan(0)
    return {
        sizes: spread.with_columns(share=share).sort("importance", descending=True),
        courses: pl.concat(
            pl.DataFrame({"group": group, "origin": origins, "effect": term.mean(axis=1) - term.mean()})
            for group, term in terms.items()
        ),
    }


def _cost(model: Model, dataset: Dataset, origin: int) -> float:
    """CPU seconds of one forecast."""
    started = time.process_time()
    total(model, Changed(dataset, origin))
    return max(time.process_time() - started, 1e-4)


def _picks(found: list[Feature], origins: int, forecasts: float) -> list[Array]:
    """For each feature, the rows of the origins at which to move it, for about so many forecasts in all.

    Features share their origins where they can, as each new origin costs two forecasts more.
    """
    inputs = sum(feature.shift is not None for feature in found)
    count = int(np.clip(0.35 * forecasts / max(inputs, 1), 2, _MOST_ORIGINS))
    per_column = int(np.clip(0.3 * forecasts / max(len(found) - inputs, 1), 1, _MOST_PER_COLUMN))
    # The golden ratio spreads the origins evenly without falling in step with the week.
    shared = np.unique((np.arange(count) * 0.618034 % 1 * origins).astype(int))
    order = np.concatenate([shared, np.setdiff1d(np.arange(origins), shared)])
    picks = []
    for feature in found:
        means = feature.means[order]
        if feature.shift:
            ends = order[[means.argmin(), means.argmax()]] if count > 4 else shared
            picks.append(np.union1d(shared, ends))
            continue
        wanted = max(per_column, len(feature.levels) - 1 if feature.discrete and per_column > 1 else 0)
        distance = np.abs(means - np.linspace(means.min(), means.max(), wanted)[:, None]) / (
            np.ptp(means) or 1
        )
        distance[:, len(shared) :] += 0.1
        chosen: list[int] = []
        for row in distance[:origins]:
            row[chosen] = np.inf
            chosen.append(int(row.argmin()))
        picks.append(np.sort(order[chosen]))
    return picks
