"""Puts a fast path on a convolution.

The class runs once on one sample while the edges that reach `propagate` are recorded. From then on it gets
None for a graph, which PyTorch Geometric's classes pass through unprocessed, and a replaced `propagate`
works on the recorded edges. So normalisation happens once, and is the class's own.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import signature
from typing import Any

import torch_geometric.nn.conv
from torch import Tensor, nn

from gtb_platform.errors import ModelError
from gtb_platform.models.neural.operators.fast import attention, basis, linear, pairwise, portable
from gtb_platform.models.neural.operators.fast.edges import Edges
from gtb_platform.models.neural.operators.fast.pairs import Pairs
from gtb_platform.models.neural.operators.fast.path import FastPath, as_given
from gtb_platform.models.neural.operators.graph import Graph

PATHS: Mapping[type, FastPath] = {
    getattr(torch_geometric.nn.conv, name): path
    for family in (linear, basis, attention, pairwise, portable)
    for name, path in family.PATHS.items()
}
_WEIGHT_NAMES = ("edge_weight", "norm", "symnorm_weight")


class _Method:
    """Stands in for a method. Unlike a closure, it follows its module through copy and pickle."""

    def __init__(self, function: Callable[..., Any], conv: nn.Module, prepared: nn.Module) -> None:
        self.function, self.conv, self.prepared = function, conv, prepared
        self.wanted = list(signature(function).parameters)[2:]

    def __call__(self, *graph: Any, **offered: Any) -> Any:
        return self.function(self.conv, self.prepared, *[offered[name] for name in self.wanted])


def find_path(conv: nn.Module, options: Mapping[str, Any]) -> FastPath | None:
    """The fast path of exactly this class, if it honours every option."""
    path = PATHS.get(type(conv))
    if path is None:
        return None
    others = [option for option in options if option not in (*path.options, "heads")]
    if others and path.required:
        raise ModelError(
            f"{type(conv).__name__} does not support the option '{others[0]}' here. "
            f"It supports: {', '.join(path.options) or 'none'}."
        )
    return None if others else path


def bind(conv: nn.Module, graph: Graph, run_once: Callable[[], Tensor]) -> list[nn.Module]:
    """Replace methods of `conv` and of the convolutions inside it; return the graph data they now use."""
    paths = {module: PATHS[type(module)] for module in conv.modules() if type(module) in PATHS}
    prepared = _record([module for module, path in paths.items() if not path.prepare], graph.nodes, run_once)
    for module, path in paths.items():
        if module not in prepared:  # Without `prepare`, it never propagates: a polynomial of degree zero.
            prepared[module] = (path.prepare or as_given)(module, graph)
        if path.scores:
            prepared[module] = Pairs(prepared[module])
        for name, function in path.methods.items():
            vars(module)[name] = _Method(function, module, prepared[module])
    return list(prepared.values())


class _AllRecorded(Exception):
    """Ends the recording before any message is computed, which on a dense graph takes gigabytes."""


def _record(convs: list[Any], nodes: int, run_once: Callable[[], Tensor]) -> dict[nn.Module, Any]:
    recorded: dict[nn.Module, Any] = {}

    def note(conv: Any, call: tuple[Tensor, Any, dict[str, Any]]) -> None:
        index, _, offered = call
        weight = next((offered[name] for name in _WEIGHT_NAMES if name in offered), None)
        if conv not in recorded:
            recorded[conv] = Edges(nodes, index, weight, conv.aggr == "mean", offered.get("edge_attr"))
        if len(recorded) == len(convs):
            raise _AllRecorded

    hooks = [conv.register_propagate_forward_pre_hook(note) for conv in convs]
    hooks += [conv.register_edge_update_forward_pre_hook(note) for conv in convs]
    if hooks:
        with suppress(_AllRecorded):
            run_once()
    for hook in hooks:
        hook.remove()
    return recorded
