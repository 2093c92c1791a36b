"""An entry of a study's `models` list."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator, model_validator

from gtb_platform.errors import suggest
from gtb_platform.study.base import Settings
from gtb_platform.study.data import Names
from gtb_platform.study.fields import Day
from gtb_platform.study.graph import GraphSettings
from gtb_platform.view import Kind

Label = Annotated[str, Field(pattern=r"^\w[\w.\-]{0,79}$")]


class ModelSettings(Settings):
    """A bare name stands for that model with its defaults."""

    model: str
    """A name from `gtb models`, a group (`operators`, `cells`), or an import path."""
    name: Label | None = None
    """What the results call it; by default the model's name."""
    options: dict[str, Any] = Field(default_factory=dict)
    targets: Names = ()
    """By default every target that is read, and derived ones marked `direct`."""
    kinds: Names = ()
    """Only the targets of these kinds."""
    level: Literal["nodes", "total"] | None = None
    """`total` fits one model on the sum of the nodes."""
    graph: GraphSettings | None = None
    """By default the study's. A user's whole model gets one only if this is set."""
    residuals_of: str | None = None
    """Another entry or model, whose out-of-sample errors this one learns."""
    adapt: bool | None = None
    """By default the study's."""
    seeds: int = Field(1, ge=1, le=100)
    """With more than one, each is scored and the model is their mean."""
    aggregate: bool | None = None
    """Whether it enters `final`. By default all do but naive and supplied forecasts."""
    note: str | None = None
    """Shown beside its scores, to mark a reference that does a different task."""
    tuned_until: Day | None = None
    """The last day of the data that chose its settings. No test period may start by then."""

    @field_validator("kinds")
    @classmethod
    def _known_kinds(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        for kind in kinds:
            if kind not in get_args(Kind):
                raise ValueError(f"there is no kind '{kind}'. {suggest(kind, get_args(Kind))}")
        return kinds

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        return {"model": given} if isinstance(given, str) else given

    @property
    def label(self) -> str:
        return self.name or self.model.rpartition(":")[2]
