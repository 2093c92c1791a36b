"""Each target's models, weighted by their past errors. The weights are replayed from stored forecasts."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from gtb_platform.combination.aggregation import aggregate
from gtb_platform.panel import Array
from gtb_platform.stages.board import Board, Rows
from gtb_platform.study.combination import Rule


def experts(board: Board, target: str) -> list[str]:
    """The models that enter `final`. A run of nothing but references still gets one."""
    fits = board.fits_of(target)
    chosen = [fit for fit in fits if fit.expert]
    if not any(fit.level == "nodes" for fit in chosen):
        chosen += [fit for fit in fits if fit.level == "nodes" and not fit.expert]
    return [fit.name for fit in chosen or fits]


def aggregation(board: Board) -> Path:
    """A folder with, for the target of each index, `rows-<index>.npz` and `weights-<index>.npy`."""

    def build(folder: Path) -> None:
        for index, target in enumerate(board.targets):
            if board.fits_of(target):
                rows, weights = _aggregate(board, target)
                np.savez(folder / f"rows-{index}.npz", allow_pickle=False, **rows)
                np.save(folder / f"weights-{index}.npy", weights)

    return board.experiment.store.once("aggregates", board.key, build)


def aggregates(board: Board, target: str) -> Rows:
    path = aggregation(board) / f"rows-{board.targets.index(target)}.npz"
    return dict(np.load(path)) if path.exists() else {}


def weights(board: Board, target: str) -> Array:
    """[day of the horizon, origin, series, expert] of the aggregate behind `final`."""
    return np.load(aggregation(board) / f"weights-{board.targets.index(target)}.npy")


def _aggregate(board: Board, target: str) -> tuple[Rows, Array]:
    settings = board.experiment.study.combination
    models, blocks, names = board.models(target), board.blocks(target), experts(board, target)
    frozen = None if settings.online else board.tested.start

    def mix(members: list[str], rule: Rule) -> tuple[Array, Array]:
        stack = np.stack([models[name] for name in members])
        parts = [
            aggregate(stack[:, :, slots], actual, known, rule, settings.loss, settings.half_life, frozen)
            for slots, actual, known in blocks
        ]
        return np.concatenate([part[0] for part in parts], axis=1), np.stack([part[1] for part in parts])

    pools, seeds = {"": names}, defaultdict(list)
    networks = [fit.name for fit in board.fits_of(target) if fit.name in names and fit.recipe.graph]
    if len(names) > len(networks) >= _MANY_NETWORKS:
        pools["@networks"] = networks
    rows, kept = {}, {}
    for suffix, members in pools.items():
        mixed, kept[suffix] = mix(members, settings.rule)
        rows["uniform" + suffix] = mixed if settings.rule == "uniform" else mix(members, "uniform")[0]
        rows[settings.rule + suffix] = mixed
        if settings.rule != "uniform":
            leaves = mixed[..., : len(board.hierarchy.leaves)]
            rows[f"{settings.rule}_bottom_up{suffix}"] = board.with_sums(target, leaves)
    for fit in board.fits_of(target):
        if fit.one_of_seeds:
            seeds[f"{fit.parent}@{settings.rule}"].append(fit.name)
    return rows | {name: mix(members, settings.rule)[0] for name, members in seeds.items()}, kept[""]


_MANY_NETWORKS = 5
"""From this many graph networks on, their own aggregate is shown too, as in the paper's tables."""
