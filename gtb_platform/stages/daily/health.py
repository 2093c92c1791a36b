"""Whether a day's forecast is out and sound, from the issued files alone, and the alert when it is not."""

import logging
import os
from dataclasses import dataclass
from datetime import date, timedelta
from enum import IntEnum
from typing import Any

import httpx

from gtb_platform.sources.services.web import UnreachableError, permit
from gtb_platform.stages.daily import issues, monitoring, timing
from gtb_platform.stages.daily.issues import Issue
from gtb_platform.stages.daily.line import Line
from gtb_platform.store import digest
from gtb_platform.study.study import Study

WEBHOOK_VARIABLE = "GTB_WEBHOOK"
_WEBHOOK_SECONDS = 10
_ALERTS_REMEMBERED = 200


class Level(IntEnum):
    """The exit status of `gtb status`, as monitors such as Nagios read it."""

    SOUND = 0
    WARNING = 1
    MISSING = 2


@dataclass(frozen=True)
class Health:
    day: date
    issue: Issue | None
    problems: dict[str, list[str]]
    """What each check holds against the day: `issued`, `on_time`, `sound`, `feeds`, then the track record's."""

    @property
    def level(self) -> Level:
        return Level.MISSING if self.problems["issued"] else Level.WARNING if self.messages else Level.SOUND

    @property
    def messages(self) -> list[str]:
        return [message for messages in self.problems.values() for message in messages]

    def as_json(self, line: Line) -> dict[str, Any]:
        return {
            "study": line.name,
            "day": self.day.isoformat(),
            "status": self.level.name.lower(),
            "version": self.issue and self.issue.version,
            "problems": self.messages,
        }


def health(line: Line, study: Study, day: date | None = None) -> Health:
    """By default of the last day that is due, or of the one before while that day's run may still be going."""
    if day is None:
        now = timing.now()
        day = timing.last_due(study, now)
        done = any(issue.version != issues.FALLBACK for issue in issues.covering(line, day))
        if not done and now <= timing.due(study, day) + study.daily.deadline:
            day -= timedelta(days=1)
    issue = next(reversed(issues.covering(line, day)), None)
    problems: dict[str, list[str]] = {name: [] for name in ("issued", "on_time", "sound", "feeds")}
    if issue is None or issue.version == issues.FALLBACK:
        problems["issued"] = [f"{'Only the fallback' if issue else 'No forecast'} is out for {day}."]
    else:
        record = issue.record
        first = next(other for other in issues.versions(line, issue.day) if other.version != issues.FALLBACK)
        if record["timing"] == first.record["timing"] == "late":
            problems["on_time"] = [f"The forecast for {day} went out late, at {first.issued_at:%F %R} UTC."]
        if record["timing"] == "early" and timing.now() > timing.due(study, issue.day) + study.daily.deadline:
            problems["on_time"] = [f"The forecast for {day} is still the one made ahead of its origin."]
        problems["sound"] = issue.reasons
        failed = [feed for feed in record["feeds"] if feed["error"] and feed["essential"]]
        problems["feeds"] = [f"The feed {feed['name']} failed: {feed['error']}" for feed in failed]
    return Health(day, issue, problems | monitoring.findings(monitoring.scores(line), day))


def webhook_of(study: Study) -> str | None:
    return os.environ.get(WEBHOOK_VARIABLE) or study.daily.webhook


def alert(line: Line, study: Study, message: dict[str, Any]) -> bool:
    """Posts `message` once, with a `text` for chat services. One that did not get through is tried next time."""
    address, sent, key = webhook_of(study), line.recall("alerts") or [], digest(message)
    if not address or key in sent:
        return False
    text = f"{message['study']} {message['day']}: {message['status']}. " + " ".join(message["problems"])
    # httpx logs each address, and a webhook's is its password.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        permit(address)
        httpx.post(address, json=message | {"text": text}, timeout=_WEBHOOK_SECONDS).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL, UnreachableError) as error:
        logging.getLogger(__name__).warning("The alert was not delivered: %s.", type(error).__name__)
        return False
    line.note("alerts", [*sent[-_ALERTS_REMEMBERED:], key])
    return True


def alert_failure(line: Line, study: Study, day: str, reason: str) -> bool:
    return alert(line, study, {"study": line.name, "day": day, "status": "failed", "problems": [reason]})
