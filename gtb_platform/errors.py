"""Errors that a user can act on. The command line prints their message without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class GtbError(Exception):
    """Base of every error whose message is written for the user."""


class StudyError(GtbError):
    """A setting is wrong or unknown."""


class DataError(GtbError):
    """Input is missing, unreadable, ambiguous or unusable."""


class ModelError(GtbError):
    """A model or a graph cannot be built or fitted."""


class StoreError(GtbError):
    """The store cannot be opened, or lacks what a stage needs."""


def worded(error: BaseException) -> str:
    """An error as a user should read it: ours as written, any other behind its type."""
    return str(error) if isinstance(error, GtbError) else f"{type(error).__name__}: {error}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists a few when none is near."""
    by_case = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), by_case, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{by_case[nearest[0]]}'?"
    names = list(by_case.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
