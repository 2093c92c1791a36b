"""Where a study's daily operation keeps its work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gtb_platform.stages.experiment import Experiment
from gtb_platform.store import Store, digest
from gtb_platform.study.study import Study

_BESIDE_THE_FORECAST = {"description", "test", "windows", "report", "audit", "tuning", "daily"}


def settings_key(study: Study) -> str:
    """Of the settings that a day's forecast depends on."""
    settings = study.model_dump(mode="json", exclude_defaults=True, exclude=_BESIDE_THE_FORECAST)
    return digest(
        settings,
        study.window_length,
        study.warmup,
        study.windows.validation,
        study.daily.memory,
        study.daily.tolerance,
    )


@dataclass(frozen=True)
class Line:
    """One series of daily forecasts. Settings changed for one command make a line of their own."""

    store: Store
    name: str

    @classmethod
    def of(cls, experiment: Experiment, variant: str = "") -> Self:
        return cls(experiment.store, experiment.study.name + f"__{variant}" * bool(variant))

    @property
    def published(self) -> Path:
        """What users read, and nothing ever rewrites: `<day>/v<version>/`."""
        return self.store.home / "forecasts" / self.name

    @property
    def kind(self) -> str:
        """Of its entries in the store."""
        return f"daily/{self.name}"

    @property
    def folder(self) -> Path:
        return self.store.path("daily", self.name)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Runs of one line take turns, since each starts from the one before.

        Whoever waits holds the gate, so that a backfill cannot take one day after another ahead of it.
        """
        turn = self.store.lock(f"daily-{self.name}")
        with self.store.lock(f"daily-{self.name}.gate"):
            turn.acquire()
        try:
            yield
        finally:
            turn.release()

    def note(self, name: str, content: Any) -> None:
        self.store.note(self.kind, name, content)

    def recall(self, name: str) -> Any:
        return self.store.recall(self.kind, name)

    def pinned(self) -> dict[str, str]:
        """The name of the step that each ledger is held at. Empty without a pin."""
        return (self.recall("pin") or {"steps": {}})["steps"]

    def next_round(self) -> int:
        """Runs are numbered, so that an issue can say which of the ledger's steps it saw."""
        number = (self.recall("round") or 0) + 1
        self.note("round", number)
        return number
