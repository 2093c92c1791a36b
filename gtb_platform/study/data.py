"""The `data` block of a study: where the series come from and how to read them."""

from pathlib import Path
from typing import Literal

from gtb_platform.study.base import Settings


class DataSettings(Settings):
    source: Literal["table", "france", "synthetic"] = "table"
    """A user's table, RTE's and Météo-France's files, or the seeded synthetic grid."""
    path: tuple[Path, ...] = ()
    """Files, folders or patterns of a table, relative to the study file."""
    time: str | None = None
    node: str | None = None
    """Column of node names; leave it out for one column per node."""
    targets: tuple[str, ...] = ()
    known_ahead: tuple[str, ...] = ()
    """Weather variables whose values on the target day a model may see."""
    timezone: str = "UTC"
    """Of the calendar, and of stamps that carry no offset."""
    country: str | None = None
    """ISO code, for public holidays."""
