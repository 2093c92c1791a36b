"""What the registry knows of a model without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from gtb_platform.models.options import NoOptions
from gtb_platform.study.base import Settings


@dataclass(frozen=True)
class ModelSpec:
    path: str
    """`module:Class`, under `gtb_platform.models` when it starts with a dot."""
    family: str
    options: type[Settings] = NoOptions
    defaults: Mapping[str, Any] = field(default_factory=dict)
    level: Literal["nodes", "total"] = "nodes"
    runtime: Literal["numpy", "torch", "lightgbm"] = "numpy"
    graph: bool = False
    edge_weights: bool = False
    cost: float = 1.0
    """Rough time to fit, GCNConv being 1: slow fits are started first."""
    unavailable: str | None = None
    kinds: tuple[str, ...] = ()
    """The only kinds of target that it suits, if any."""

    @property
    def libraries(self) -> tuple[str, ...]:
        """Those of its imports that take seconds."""
        heavy = () if self.runtime == "numpy" else (self.runtime,)
        return (*heavy, "torch_geometric") if self.graph and heavy else heavy

    def load(self) -> type:
        return resolve_name(f"{__package__}{self.path}" if self.path.startswith(".") else self.path)
