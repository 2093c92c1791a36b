"""One day's run: the fallback, retraining, the forecast, and then the days that were missed."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from importlib.metadata import version
from typing import Any

import numpy as np

from gtb_platform.errors import DataError, StudyError
from gtb_platform.features.calendar import coverage_note
from gtb_platform.stages.daily import issues, pruning, snapshots, timing
from gtb_platform.stages.daily.composing import Composed, Composer, too_far
from gtb_platform.stages.daily.conditions import MILD, Condition
from gtb_platform.stages.daily.issues import Issue
from gtb_platform.stages.daily.line import Line, settings_key
from gtb_platform.stages.daily.moves import Round
from gtb_platform.stages.daily.polling import current, is_live, last_poll, out_of_reach
from gtb_platform.stages.daily.retraining import retrain
from gtb_platform.stages.experiment import Experiment
from gtb_platform.store import code_version
from gtb_platform.study.study import Study

_WAITING = Condition("This is the persistence fallback, written before retraining.", 0.0)


def issue_day(line: Line, experiment: Experiment, day: date, reissue: str = "") -> list[Issue]:
    """The day's forecast, then those of the days caught up. A day that is out already is left as it is.

    `reissue` is the reason for a new version of it.
    """
    experiment.fits_follow = True
    if day <= (tuned := _tuned_until(experiment)):
        raise StudyError(
            f"A model was tuned on data up to {tuned}, so it has seen {day}. Choose a later day."
        )
    with line.lock(), ExitStack() as stack:
        out = [issue for issue in issues.covering(line, day) if issue.version != issues.FALLBACK]
        if out and not (reissue := reissue or _outdated(out[-1], experiment.study)):
            issues.point_to_latest(line)
            return out[-1:]
        troubles = []
        try:
            known, origin = _known(line, experiment, day)
            snapshot = snapshots.take(line, known)
            pruning.note_use(line, known)
        except Exception as error:
            # Whatever broke, the last data that could be read is better than silence, but no better than
            # a forecast that is out already.
            before = [other for other in issues.days(line) if other < day][-1:]
            if out or not before:
                raise
            snapshot = issues.find(line, before[0]).record["snapshot"]
            known = stack.enter_context(snapshots.restored(line, snapshot))
            known = replace(known, study=known.study.model_copy(update={"daily": experiment.study.daily}))
            origin = timing.origin_of(known.data.clock, day)
            if out_of_reach(known, origin):
                raise
            troubles = [Condition(f"The data cannot be read, so that of {before[0]} is used. {error}", MILD)]
        early = timing.now() < timing.due(known.study, timing.day_of(known.data.clock, origin))
        run = Round(line, known, snapshot, line.next_round(), origin, early)
        desk = _Desk(run, experiment, troubles, [] if early else _missed(line, known, origin))
        issued = list(desk.issue(reissue if out else ""))
        pruning.prune(line, experiment.study)
        return issued


def _tuned_until(experiment: Experiment) -> date:
    return max(recipe.tuned_until or date.min for fit in experiment.fits for recipe in fit.recipe.chain)


def _outdated(issue: Issue, study: Study) -> str:
    if issue.record["timing"] == "early" and timing.now() >= timing.due(study, issue.day):
        return "The version before was issued ahead of its origin."
    return "The study's settings have changed." * (issue.record["settings"] != settings_key(study))


def _known(line: Line, experiment: Experiment, day: date) -> tuple[Experiment, int]:
    """Live, all that has arrived; from files, what was published by the origin. Views cut both at the origin."""
    whole = current(line, experiment)
    origin = timing.origin_of(whole.data.clock, day)
    if out_of_reach(whole, origin):
        raise too_far(whole, origin)
    if whole is experiment:
        pruning.note_use(line, whole)
        return experiment.as_of(timing.moment_of(whole.data.clock, origin)), origin
    if experiment.study.data.source == "table":
        # Its places, for the weather forecasts, are read from the uncut table.
        pruning.note_use(line, experiment, with_runs=False)
    return whole, origin


def _missed(line: Line, known: Experiment, origin: int) -> list[int]:
    """Origins since the last forecast before this one, unless the stop was too long."""
    clock, study = known.data.clock, known.study
    day = timing.day_of(clock, origin)
    recent = [other for other in issues.days(line) if 0 < (day - other).days <= study.daily.catch_up + 1]
    if not recent:
        return []
    first = max(recent[0], _tuned_until(known) + timedelta(days=1))
    origins = clock.origins(first, day - timedelta(days=1)).tolist()
    found = {other: issues.versions(line, timing.day_of(clock, other)) for other in origins}
    return [other for other, out in found.items() if not out or out[-1].version == issues.FALLBACK]


@dataclass(frozen=True)
class _Desk:
    run: Round
    experiment: Experiment
    troubles: list[Condition]
    missed: list[int]

    def issue(self, reissue: str) -> Iterator[Issue]:
        run, composer = self.run, Composer(self.run.known, self.run.origin)
        if not issues.versions(run.line, timing.day_of(run.known.data.clock, run.origin)):
            troubles = [_WAITING, *self.troubles]
            record = self._record(run.origin, troubles) | {"version": issues.FALLBACK}
            self._publish(composer.fallback(troubles), record)
        failures = retrain(run, min([*self.missed, run.origin]), again=bool(reissue))
        yield self._forecast(composer, failures, reissue)
        for origin in self.missed:
            try:
                yield self._forecast(Composer(run.known, origin), failures, "")
            except DataError:
                # A day in a gap of the data stays without a forecast.
                continue

    def _forecast(self, composer: Composer, failures: dict[str, str], reissue: str) -> Issue:
        run, origin = self.run, composer.origin
        ledgers = {fit.key: run.ledger(fit) for fit in run.known.fits}
        models, troubles, notes = {}, list(self.troubles), []
        for fit in run.known.fits:
            step = ledgers[fit.key].by_origin().get(origin)
            trouble = f"{fit.key} is left out: {failures.get(fit.key, 'it has no forecast of this day.')}"
            if step:
                facts = {name: step.facts[name] for name in ("action", "window", "test")}
                models[fit.key] = {"ledger": step.folder.parent.name, "step": step.folder.name} | facts
                trouble = (
                    step.facts["trouble"] and f"{fit.key} serves an earlier model: {step.facts['trouble']}"
                )
            if trouble and fit.expert:
                troubles.append(Condition(trouble, MILD, fit.target))
            elif trouble:
                notes.append(trouble)
        if any(model["action"] == "pinned" for model in models.values()):
            notes.append("The serving set is pinned, and learns nothing. See `gtb serve`.")
        record = self._record(origin, troubles)
        record |= {"models": models, "reissue": reissue or None, "notes": record["notes"] + notes}
        return self._publish(composer.compose(ledgers, troubles, record["since"]), record)

    def _record(self, origin: int, troubles: list[Condition]) -> dict[str, Any]:
        run, known = self.run, self.run.known
        study, clock, feeds = known.study, known.data.clock, last_poll(run.line, self.experiment)[1]
        day = timing.day_of(clock, origin)
        notes = [f"The feed {feed['name']} failed: {feed['error']}" for feed in feeds if feed["error"]]
        mode = known.data.weather_modes(np.array([origin]))[0]
        if (study.weather_mode, mode) == ("forecast", "observed"):
            notes.append("No weather forecast was archived: observed weather stands in, which flatters it.")
        return {
            "study": run.line.name,
            "day": day.isoformat(),
            "next_day": timing.day_of(clock, origin + 1).isoformat(),
            "version": max((issue.version for issue in issues.versions(run.line, day)), default=0) + 1,
            "reissue": None,
            "origin": timing.moment_of(clock, origin).isoformat(),
            "weather_mode": mode,
            "synthetic": study.synthetic,
            "notes": notes + list(filter(None, [coverage_note(study.data.country, day)])),
            "feeds": feeds,
            "data": known.ingested("series").summary["version"],
            "code": code(),
            "settings": settings_key(self.experiment.study),
            "snapshot": run.snapshot,
            "round": run.number,
            "since": timing.origin_of(clock, min([*issues.days(run.line), day])),
            "troubles": [asdict(found) for found in troubles],
            "models": {},
        }

    def _publish(self, composed: Composed, record: dict[str, Any]) -> Issue:
        study, now = self.experiment.study, timing.now()
        day = date.fromisoformat(record["day"])
        due = timing.due(study, day)
        asked = day == timing.day_of(self.run.known.data.clock, self.run.origin)
        replay = asked and not is_live(self.experiment) and day < timing.last_due(study, now)
        timings = {"early": self.run.early, "on_time": now <= due + study.daily.deadline, "replay": replay}
        record |= {
            "issued_at": now.replace(microsecond=0).isoformat(),
            "timing": next((name for name, holds in timings.items() if holds), "late"),
            "conditions": [asdict(found) for found in composed.conditions],
            "combination": composed.combination,
        }
        return issues.publish(
            self.run.line, composed.rows, composed.naive, record, self.run.known.data.clock.timezone
        )


def code() -> dict[str, str]:
    """The release, and a digest of all the source that a forecast goes through."""
    parts = ("clock", "panel", "view", "features", "graphs", "models", "combination", "stages")
    return {"release": version("gtb-platform"), "source": code_version(*parts, libraries=("numpy", "torch"))}
