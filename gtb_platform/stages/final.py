"""`final`: the aggregate made coherent, derived targets put together from it, and its quantiles."""

from collections import Counter
from pathlib import Path

import numpy as np

from gtb_platform.combination.conformal import quantiles
from gtb_platform.combination.reconciliation import reconcile
from gtb_platform.panel import Array
from gtb_platform.stages.aggregation import aggregates
from gtb_platform.stages.board import Board, Rows
from gtb_platform.store import write_json
from gtb_platform.study.combination import Reconciliation

FINAL = "final"


def reconciliation(board: Board) -> Path:
    """A folder with `rows-<index>.npz` and `quantiles-<index>.npy` by target, and `methods.json`."""

    def build(folder: Path) -> None:
        study, methods = board.experiment.study, {}
        finals: Rows = {}
        for index, target in enumerate(board.targets):
            terms = study.derived[target].terms if target in study.derived else {}
            if terms and set(terms) <= set(finals):
                rows = {FINAL: np.sum([sign * finals[name] for name, sign in terms.items()], axis=0)}
            else:
                rows, methods[target] = _reconciled(board, target)
            finals[target] = rows[FINAL]
            np.savez(folder / f"rows-{index}.npz", allow_pickle=False, **rows)
            parts = [
                quantiles(rows[FINAL][:, slots], actual, known, nonnegative=_nonnegative(board, target))
                for slots, actual, known in board.blocks(target)
            ]
            np.save(folder / f"quantiles-{index}.npy", np.concatenate(parts, axis=2))
        write_json(folder / "methods.json", methods)

    return board.experiment.store.once("finals", board.key, build)


def final_quantiles(board: Board, target: str) -> Array:
    """[level, origin, slot, series]"""
    return np.load(reconciliation(board) / f"quantiles-{board.targets.index(target)}.npy")


def all_rows(board: Board, target: str) -> Rows:
    """Models, aggregates and `final`.

    For a derived target, a name that all its components have is their sum. Where the same name was also
    fitted on the derived series itself, that one is `name@direct`.
    """
    rows = _own_rows(board, target)
    derived = board.experiment.study.derived.get(target)
    if derived and set(derived.terms) <= set(board.targets):
        parts = [(sign, _own_rows(board, name)) for name, sign in derived.terms.items()]
        shared = [name for name in parts[0][1] if all(name in part for _, part in parts)]
        rows = {f"{name}@direct" if name in shared else name: values for name, values in rows.items()}
        rows |= {name: np.sum([sign * part[name] for sign, part in parts], axis=0) for name in shared}
    return rows | dict(np.load(reconciliation(board) / f"rows-{board.targets.index(target)}.npz"))


def _own_rows(board: Board, target: str) -> Rows:
    """A component's are read once: a derived target needs them all in memory anyway."""
    rows = board.components.get(target) or board.models(target) | aggregates(board, target)
    if any(target in derived.terms for derived in board.experiment.study.derived.values()):
        board.components[target] = rows
    return rows


def _nonnegative(board: Board, target: str) -> bool:
    return board.experiment.study.kind(target) in ("demand", "wind", "solar")


def _reconciled(board: Board, target: str) -> tuple[Rows, dict[str, int]]:
    settings, blocks = board.experiment.study.combination, board.blocks(target)

    def coherent(base: Array, method: Reconciliation) -> tuple[Array, list[str]]:
        parts = [
            reconcile(base[:, slots], actual, known, board.hierarchy, method, _nonnegative(board, target))
            for slots, actual, known in blocks
        ]
        return np.concatenate([part[0] for part in parts], axis=1), parts[0][1]

    mixed = aggregates(board, target)[settings.rule]
    final, used = coherent(mixed, settings.reconciliation)
    # With no forecast of some node, the sums that have their own still go out.
    rows = {FINAL: np.where(np.isnan(final), mixed, final)}
    if settings.onto and (national := board.models(target, settings.onto).get(settings.onto)) is not None:
        onto = mixed.copy()
        onto[..., -1] = national[..., -1]
        for method in ("ols", "mint_shrink"):
            rows[f"{method}@{settings.onto}"] = coherent(onto, method)[0]
    return rows, Counter(used[board.tested])
