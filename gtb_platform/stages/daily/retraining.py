"""Brings every model to today's origin within a deadline, and falls back on yesterday's where that fails."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from gtb_platform.errors import worded
from gtb_platform.stages.daily.ledger import Step
from gtb_platform.stages.daily.moves import Move, Round, is_supplied, make, marker, window_of
from gtb_platform.stages.daily.timing import day_of
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.plan import Fit
from gtb_platform.stages.workers import run_all
from gtb_platform.windows import Length, Window, cover

_LEAST_HISTORY = 14
"""Origins before a window's fit."""
_LAST_RESORT_SECONDS = 60
"""What yesterday's models get to forecast in, even when the deadline is spent."""


def retrain(run: Round, oldest: int, again: bool) -> dict[str, str]:
    """Fills the ledger up to today, from origin `oldest` at least. Returns why a fit has no step today.

    Each pass gets half of the time that is left, so that a hung fit leaves time for those behind it, and
    for its own predecessor. With `again`, a step is made even where the ledger already has today's origin.
    """
    known, troubled = run.known, set(run.line.recall("troubled") or ())
    windows, end = (
        _windows(known, oldest, run.origin),
        time.monotonic() + known.study.daily.deadline.total_seconds(),
    )
    pending = [options for fit in known.fits for options in _plan(run, fit, windows, again)]
    # Today before history, and whatever gave trouble last time after everything else.
    pending.sort(key=lambda options: (options[0].fit.key in troubled, -options[0].last))
    failures: dict[str, str] = {}
    failed = set()
    while pending:
        # Yesterday's models wait for a pass of their own, since no other is sure to have any time.
        last_resort = all(map(_is_last_resort, pending))
        moves = [options for options in pending if _is_last_resort(options) == last_resort]
        pending, retreats = [options for options in pending if _is_last_resort(options) != last_resort], []
        left = max(end - time.monotonic(), 0)
        seconds = max(left / 2, _LAST_RESORT_SECONDS * last_resort)
        for options, error in run_all(partial(_first, run), moves, _runtime, seconds):
            move, started = options[0], marker(options[0]).exists()
            marker(move).unlink(missing_ok=True)
            if error is None:
                continue
            has_time = left > 1 or (last_resort and options is not moves[0])
            if isinstance(error, TimeoutError) and not started and has_time:
                pending.append(options)
                continue
            failed.add(move.fit.key)
            trouble = move.trouble or _explain(move, error)
            if len(options) > 1:
                # After a hang there is no time to try learning in another way.
                rest = options[-1:] if isinstance(error, TimeoutError) else options[1:]
                retreats.append([replace(option, trouble=trouble) for option in rest])
            elif move.last == run.origin:
                failures[move.fit.key] = trouble
        pending += retreats
    run.line.note("troubled", sorted(failed))
    return failures


def _is_last_resort(options: list[Move]) -> bool:
    return len(options) == 1 and options[0].trouble is not None


def _first(run: Round, options: list[Move]) -> None:
    make(run, options[0])


def _runtime(options: list[Move]) -> str:
    return options[0].fit.recipe.spec.runtime


def _explain(move: Move, error: BaseException) -> str:
    doing = {"refit": "fit", "update": "update"}.get(move.action, "forecast")
    if isinstance(error, TimeoutError):
        return f"its {doing} was stopped at the time limit, `daily.deadline`."
    cause = worded(error)
    return cause if cause.startswith("it failed") else f"its {doing} failed. {cause}"


def _windows(known: Experiment, oldest: int, origin: int) -> list[Window]:
    """Those of the warm-up, then today's. A history too short for the study's cadence gets a shorter one."""
    study, data = known.study, known.data
    day = day_of(data.clock, origin)
    ready = min(data.dataset(name).first_origin for name in study.data.variables)
    ready += data.holdout + _LEAST_HISTORY
    lengths: tuple[Length, ...] = ("quarter" if study.window_length == "once" else study.window_length,)
    for length in (*lengths, "month", "week"):
        current = cover(day, day, length)[0]
        if known.origins(current)[0] >= ready:
            # In the test period's first window, history starts where the backtest's does.
            start = study.test[0] if current.first <= study.test[0] <= day else day
            covered = cover(min(start - study.warmup, day_of(data.clock, oldest)), day, length)
            return [window for window in covered if (known.origins(window)[:1] >= ready).any()]
    return [Window(day, day)]


def _plan(run: Round, fit: Fit, windows: list[Window], again: bool) -> Iterator[list[Move]]:
    """For each window with origins that the ledger lacks: the move to make, then those to retreat to."""
    known, ledger = run.known, run.ledger(fit)
    have = set(ledger.by_origin()) - ({run.origin} if again else set())
    kept = [step for step in ledger.steps if any(step.folder.glob("*.pickle"))]
    kept = sorted((s for s in kept if s.state(known, fit).exists()), key=lambda s: (s.last, s.round))
    name = run.line.pinned().get(ledger.folder.name)
    pinned = Step.at(ledger.folder / name) if name and not is_supplied(fit) else None
    for window in windows:
        origins = known.origins(window).tolist()
        start, last = origins[0], origins[-1]
        replayed = known.data.holdout * (window == windows[0])
        missing = [origin for origin in range(start - replayed, last + 1) if origin not in have]
        if not missing or (last == run.origin and last in have):
            continue
        # Models that have seen later days must not forecast this one.
        if pinned and pinned.last <= last:
            first = max(missing[0], pinned.last)
            yield [Move(fit, ledger, "pinned", window_of(pinned), pinned, first, last)]
            continue
        earlier = [step for step in kept if step.last < missing[-1]]
        own = [step for step in earlier if step.facts["window"] == window.key]
        options = [] if own else [Move(fit, ledger, "refit", window, None, min(start, missing[0]), last)]
        if parent := next(reversed(own or earlier * (last == run.origin)), None):
            first = parent.last + 1 if own else max(parent.last + 1, start)
            update = Move(fit, ledger, "update", window_of(parent), parent, first, last)
            options += [update] + [replace(update, action="hold")] * (fit.adapt and last == run.origin)
        yield options
