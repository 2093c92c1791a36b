"""Removes what can be computed again. Issues, the ledger's forecasts, snapshots and the archive all stay."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from gtb_platform.stages.daily import states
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
"""Rounds without a step, after which a model counts as gone from the study; or days without a round, for a line."""
_WORK = (
    *("graphs", "models", "forecasts", "aggregates", "finals", "explanations"),
    *("trials", "audits", "benchmark_scores", "experiments"),
)
"""Kinds of entry that a rerun makes again. Score tables are not among them, as users are given their path."""


def note_use(line: Line, experiment: Experiment, with_runs: bool = True) -> None:
    """Every day's data is a whole new entry, so the line keeps a list of those that it may remove."""
    names = [f"{folder.parent.name}/{folder.name}" for folder in folders_of(experiment, with_runs).values()]
    line.note("entries", [name for name in line.recall("entries") or () if name not in names] + names)


def prune(line: Line, study: Study, dry: bool = False) -> dict[str, int]:
    """Bytes freed, by what they were. Call it under the line's lock."""
    entries = line.recall("entries") or []
    doomed = {
        "model states": _state_files(line, study.daily.keep),
        "full fits": list(_fits(line)),
        "ingested data": [line.store.path(*name.split("/")) for name in entries[:-_RECENT_ENTRIES]],
        "leftovers": [*line.folder.glob("steps/*/.*"), line.store.path("locks", line.kind)],
    }
    freed = {kind: _free(paths, dry) for kind, paths in doomed.items()}
    if not dry and len(entries) > _RECENT_ENTRIES:
        line.note("entries", entries[-_RECENT_ENTRIES:])
    return freed


def clear_caches(store: Store, dry: bool = False) -> int:
    """Bytes of ingested data that the files and the archive can give again. No backtest may be running."""
    with _all_lines_held(store):
        return _free(caches(store), dry)


@contextmanager
def _all_lines_held(store: Store) -> Iterator[None]:
    """A morning's run ends first, or waits."""
    with ExitStack() as held:
        for folder in sorted(store.path("daily", "").glob("*/")):
            held.enter_context(Line(store, folder.name).lock())
        yield


def clear_old(store: Store, age: timedelta, dry: bool = False) -> dict[str, int]:
    """Bytes freed of all studies' work that was made at least `age` ago. No backtest may be running.

    A key does not tell which code or settings it was made with, so age is what finds those no longer in use.
    """

    def older(paths: Iterable[Path], least: timedelta = age) -> list[Path]:
        return [path for path in paths if path.stat().st_mtime <= time.time() - least.total_seconds()]

    work = (path for kind in _WORK for path in store.path(kind, "").glob("[!.]*"))
    rounds = store.path("daily", "").glob("*/round.json")
    with _all_lines_held(store):
        stopped = [Line(store, path.parent.name) for path in older(rounds, max(age, timedelta(_ABANDONED)))]
        return {
            "fits and working results": _free(older(work), dry),
            "caches": _free(older(caches(store)), dry),
            "model states of stopped daily runs": sum(_free(_state_files(line, 0), dry) for line in stopped),
        }


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _free(paths: Iterable[Path], dry: bool) -> int:
    freed = 0
    for path in list(paths):
        freed += size(path)
        if not dry:
            _remove(path)
    return freed


def _remove(path: Path) -> None:
    """An entry is renamed first, so that a kill never leaves half of one under its key."""
    if path.is_dir():
        gone = path.with_name(f".{path.name}.gone")
        shutil.rmtree(gone, ignore_errors=True)
        shutil.rmtree(path.rename(gone), ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _state_files(line: Line, keep: int) -> list[Path]:
    doomed = list(_states(line, keep))
    return [*doomed, *map(states.listing, doomed), *states.unused(line, set(doomed))]


def _states(line: Line, keep: int) -> Iterator[Path]:
    """All but each model's pinned state and, unless `keep` is 0, its last origins' and the one made last."""
    pinned = line.pinned()
    for ledger in line.folder.glob("steps/*"):
        found = [(Step.at(path.parent), path) for path in ledger.glob("[0-9]*/*.pickle")]
        steps = sorted({step for step, _ in found}, key=lambda step: (step.last, step.round))
        kept = {*steps[-keep:], *sorted(steps, key=lambda step: step.round)[-1:]}
        kept |= set([step for step in steps if not step.early][-1:])
        if not keep or _abandoned(line, ledger):
            kept.clear()
        yield from (
            path for step, path in found if step not in kept and step.folder.name != pinned.get(ledger.name)
        )


def _fits(line: Line) -> Iterator[Path]:
    """The line's own full fits but each model's last. Those that a backtest made first are not its to remove."""
    for ledger in line.folder.glob("steps/*"):
        # By window, then by age: new code or revised data fits one window again.
        fitted = sorted(ledger.glob("fitted-*"), key=lambda m: (m.name.rpartition("-")[0], m.stat().st_mtime))
        for mark in fitted if fitted and _abandoned(line, ledger) else fitted[:-1]:
            yield from (line.store.path("models", mark.name.rpartition("-")[2]), mark)


def _abandoned(line: Line, ledger: Path) -> bool:
    last = max(ledger.glob("[0-9]*"), default=None)
    return last is not None and Step.at(last).round < (line.recall("round") or 0) - _ABANDONED
