"""Removes what can be computed again. Issues, the ledger's forecasts, snapshots and the archive all stay."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from gtb_platform.stages.daily.ledger import Step
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.daily.snapshots import folders_of
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.feeds import caches
from gtb_platform.store import Store
from gtb_platform.study.study import Study

_RECENT_ENTRIES = 10
"""Of ingested data: those of the last two runs or so, which something may still be reading."""
_ABANDONED = 31
"""Rounds without a step, after which a model counts as gone from the study."""


def note_use(line: Line, experiment: Experiment) -> None:
    """Every day's data is a whole new entry, so the line keeps a list of those that it may remove."""
    names = [f"{folder.parent.name}/{folder.name}" for folder in folders_of(experiment).values()]
    line.note("entries", [name for name in line.recall("entries") or () if name not in names] + names)


def prune(line: Line, study: Study, dry: bool = False) -> dict[str, int]:
    """Bytes freed, by what they were. Call it under the line's lock."""
    entries, freed = line.recall("entries") or [], {}
    doomed = {
        "model states": list(_states(line, study.daily.keep)),
        "full fits": list(_fits(line)),
        "ingested data": [line.store.path(*name.split("/")) for name in entries[:-_RECENT_ENTRIES]],
        "leftovers": [*line.folder.glob("steps/*/.*"), line.store.path("locks", line.kind)],
    }
    for kind, paths in doomed.items():
        freed[kind] = sum(map(size, paths))
        for path in () if dry else paths:
            remove(path)
    if not dry and len(entries) > _RECENT_ENTRIES:
        line.note("entries", entries[-_RECENT_ENTRIES:])
    return freed


def clear_caches(store: Store, dry: bool = False) -> int:
    """Bytes of ingested data that the files and the archive can give again. No run may be reading it."""
    folders = caches(store)
    freed = sum(map(size, folders))
    for folder in () if dry else folders:
        remove(folder)
    return freed


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def remove(path: Path) -> None:
    """An entry is renamed first, so that a kill never leaves half of one under its key."""
    if path.is_dir():
        gone = path.with_name(f".{path.name}.gone")
        shutil.rmtree(gone, ignore_errors=True)
        shutil.rmtree(path.rename(gone), ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _states(line: Line, keep: int) -> Iterator[Path]:
    """All but each model's pinned state, those of its last origins, and the one made last."""
    pinned, current = (line.recall("pin") or {"steps": {}})["steps"], line.recall("round") or 0
    for ledger in line.folder.glob("steps/*"):
        states = [(Step.at(path.parent), path) for path in ledger.glob("[0-9]*/*.pickle")]
        steps = sorted({step for step, _ in states}, key=lambda step: (step.last, step.round))
        kept = {*steps[-keep:], *sorted(steps, key=lambda step: step.round)[-1:]}
        kept |= set([step for step in steps if not step.early][-1:])
        if all(step.round < current - _ABANDONED for step in steps):
            kept.clear()
        yield from (
            path for step, path in states if step not in kept and step.folder.name != pinned.get(ledger.name)
        )


def _fits(line: Line) -> Iterator[Path]:
    """The line's own full fits but each model's last. Those that a backtest made first are not its to remove."""
    for ledger in line.folder.glob("steps/*"):
        fitted = sorted(ledger.glob("fitted-*"))
        for mark in fitted[:-1]:
            yield from (line.store.path("models", mark.name.rpartition("-")[2]), mark)
