"""What a fast path is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from gtb_platform.models.neural.operators.fast.edges import Edges
from gtb_platform.models.neural.operators.graph import Graph


@dataclass(frozen=True)
class FastPath:
    methods: Mapping[str, Callable[..., Any]]
    """Methods to replace on the instance. Each function takes the convolution, what `prepare` gave, then
    those of the method's keyword arguments that it names."""
    options: tuple[str, ...] = ()
    """The options it honours. With any other, the class runs its own code."""
    prepare: Callable[[Any, Graph], nn.Module] | None = None
    """By default, the `Edges` that the class itself hands to `propagate`: loops added, weights normalised."""
    scores: bool = False
    """Hand the functions `Pairs` over those edges."""
    required: bool = False
    """The class's own code cannot run here, so other options are refused."""


def as_given(conv: Any, graph: Graph) -> Edges:
    """The graph's edges, unweighted, with the weights as their one feature."""
    mean = getattr(conv, "aggr", None) == "mean"
    return Edges(graph.nodes, graph.index, mean=mean, features=graph.weight[:, None])


def sources_of(x: Tensor | tuple[Tensor, Tensor]) -> Tensor:
    """Classes that allow bipartite graphs hand `propagate` a pair: sources, then targets."""
    return x[0] if isinstance(x, tuple) else x


def biased(conv: Any, out: Tensor) -> Tensor:
    return out if conv.bias is None else out + conv.bias
