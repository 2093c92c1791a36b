"""The `graph` block of a study: which nodes exchange messages, and how strongly."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from gtb_platform.errors import suggest
from gtb_platform.study.base import Settings

METHODS = (
    "default",
    "auto",
    "spatial",
    "dtw",
    "correlation",
    "precision",
    "splines",
    "gl3sr",
    "identity",
    "shuffled",
    "supplied",
    "published",
)


def _known_method(name: str) -> str:
    if re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        return name
    if name.lower() not in METHODS:
        raise ValueError(f"unknown graph method '{name}'. {suggest(name, METHODS)}")
    return name.lower()


Method = Annotated[str, AfterValidator(_known_method)]


class GraphSettings(Settings):
    method: Method = "default"
    """A name or `package.module:function`. `default` is spatial with coordinates, else correlation."""
    neighbours: int | None = Field(3, ge=1)
    """Strongest links that each node keeps. Off unless stated when there is a `threshold` or a `path`."""
    threshold: float | None = Field(None, ge=0, le=1)
    """Smallest weight kept. With neither this nor `neighbours`, the graph is complete."""
    path: Path | None = None
    """Edge list or labelled matrix of a supplied graph, relative to the study file."""
    directed: bool | None = None
    """Of a supplied graph. Unless stated, an edge list that never gives both ways of a pair is undirected."""
    of: Method = "default"
    """The method whose graph `shuffled` relabels."""
    candidates: tuple[Method, ...] = Field(("identity", "default", "dtw", "precision"), min_length=1)
    """The methods that `auto` compares by validation error."""
    seed: int = Field(0, ge=0)
    """Of the relabelling."""

    @property
    def measured(self) -> tuple[str, ...]:
        """The methods that may read the data: those behind `auto` and `shuffled`, or the one named."""
        named = self.candidates if "auto" in (self.method, self.of) else (self.method,)
        return tuple(self.of if name == "shuffled" else name for name in named)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"method": given}
        if isinstance(given, dict) and given.get("path") is not None:
            return {"method": "supplied", "neighbours": None} | given
        if isinstance(given, dict) and given.get("threshold") is not None:
            return {"neighbours": None} | given
        return given

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.of in ("auto", "shuffled", "identity"):
            raise ValueError(f"'of' names the graph to relabel, and cannot be '{self.of}'")
        if "auto" in self.candidates:
            raise ValueError("'auto' cannot be one of its own candidates")
        if self.path is None and "supplied" in self.measured:
            raise ValueError("a supplied graph needs 'path': the file of its edge list or matrix")
        return self
