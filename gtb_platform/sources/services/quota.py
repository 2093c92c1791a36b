"""A service's quota, counted on disk so that every process of one store draws on the same one."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from gtb_platform.errors import DataError

MINUTE, HOUR, DAY = 60, 3_600, 86_400


class QuotaError(DataError):
    """The service must be left alone for now."""


@dataclass(frozen=True)
class Quota:
    path: Path
    per_day: float = math.inf
    per_hour: float = math.inf
    per_minute: float = math.inf

    @contextmanager
    def turn(self, service: str, calls: int) -> Iterator[None]:
        """Waits until no other request is under way and the last minute has room for `calls` more."""
        with FileLock(self.path.with_suffix(".lock")):
            state, now = self._read(), time.time()
            if now < state["closed_until"]:
                until = datetime.fromtimestamp(state["closed_until"], UTC)
                raise QuotaError(f"{service} asked not to be called before {until:%Y-%m-%d %H:%M} UTC.")
            for quota, left in self._room().items():
                if calls > left:
                    raise QuotaError(f"{service}'s quota of {quota} is spent. Try later.")
            recent = calls
            for moment, count in reversed(state["calls"]):
                if (recent := recent + count) > self.per_minute:
                    time.sleep(min(max(moment + MINUTE - now, 0), MINUTE))
                    break
            self._write(state | {"calls": [*state["calls"], (time.time(), calls)]})
            yield

    def left(self) -> float:
        """Calls that both the last hour and the last 24 hours leave."""
        return min(self._room().values())

    def close(self, seconds: float) -> None:
        """During a turn: refuse all calls for this long, or for a day at most."""
        self._write(self._read() | {"closed_until": time.time() + min(seconds, DAY)})

    def _room(self) -> dict[str, float]:
        calls, now = self._read()["calls"], time.time()
        limits = (("a day", DAY, self.per_day), ("an hour", HOUR, self.per_hour))
        return {
            f"{limit:,} calls {name}": limit - sum(count for moment, count in calls if moment > now - span)
            for name, span, limit in limits
        }

    def _read(self) -> dict[str, Any]:
        try:
            state = json.loads(self.path.read_bytes())
        except FileNotFoundError, ValueError:
            return {"calls": [], "closed_until": 0}
        return state | {"calls": [call for call in state["calls"] if call[0] > time.time() - DAY]}

    def _write(self, state: dict[str, Any]) -> None:
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps(state))
        draft.replace(self.path)
