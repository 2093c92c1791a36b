"""The `daily` block of a study."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from gtb_platform.study.base import Settings
from gtb_platform.study.fields import Duration


class DailySettings(Settings):
    """The time of issue is the study's `origin`, and the cadence of full refits its `windows.length`."""

    deadline: Annotated[Duration, Field(ge=timedelta(minutes=1), le=timedelta(hours=12))] = timedelta(hours=1)
    """Retraining is over this long after it starts. A forecast issued this long after its origin is late."""
    catch_up: int = Field(31, ge=0, le=366)
    """Most missed days that a run issues by itself. After a longer stop it issues only its own day."""
    tolerance: float = Field(2.0, ge=1)
    """A retrained model serves if its recent error is at most this many times that of the one before it."""
    memory: int = Field(400, ge=28, le=3660)
    """Origins of past forecasts that weights and intervals are learnt from, and that are scored again."""
    keep: int = Field(3, ge=1, le=366)
    """Days of model states kept on disk. An older one is computed again when it is needed."""
    webhook: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    """Gets a JSON message when a run fails or its forecast is not sound. `GTB_WEBHOOK` overrides it."""
