"""Builds a convolution, by class name or import path, as a layer from [batch, node, width] to the same."""

from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import torch
import torch_geometric.nn.conv
from torch import Tensor, nn
from torch_geometric.nn.conv import RGATConv

from gtb_platform.errors import GtbError, ModelError, suggest
from gtb_platform.models.neural.operators.catalogue import ALIASES, OPERATORS
from gtb_platform.models.neural.operators.fast.binding import bind, find_path
from gtb_platform.models.neural.operators.fast.edges import refuse_too_many_messages
from gtb_platform.models.neural.operators.fast.portable import without_extensions
from gtb_platform.models.neural.operators.graph import EDGE_TYPE, GRAPH_INPUTS, NODE_TYPE, Graph, tile
from gtb_platform.models.neural.operators.recipes import RECIPES, Recipe
from gtb_platform.models.neural.operators.routing import NODE_INPUTS, constructor_arguments, forward_inputs
from gtb_platform.models.neural.templates import without_templates
from gtb_platform.models.neural.topology import Topology


class Operator(nn.Module):
    """A convolution with its graph. `conv` sees the batch as rows [batch * node, width]."""

    def __init__(self, conv: nn.Module, graph: Graph, inputs: tuple[str, ...], history: bool) -> None:
        super().__init__()
        self.conv = conv
        self.projection: nn.Linear | None = None
        self.fast = nn.ModuleList()
        """What the fast path computed once from the graph; empty when the class runs as it is."""
        self.nodes, self.edges = graph.nodes, len(graph.weight)
        self.history = history
        self.node_inputs = [name for name in inputs if name in NODE_INPUTS]
        self.graph_inputs = [name for name in inputs if name in GRAPH_INPUTS]
        for name in self.graph_inputs:
            self.register_buffer(name, GRAPH_INPUTS[name](graph), persistent=False)

    def forward(self, x: Tensor, x0: Tensor) -> Tensor:
        """`x` is this layer's input and `x0` the encoder's output, both [batch, node, width]."""
        return self.on_rows(x.flatten(0, 1), x0.flatten(0, 1)).unflatten(0, x.shape[:2])

    def on_rows(self, x: Tensor, x0: Tensor) -> Tensor:
        """`forward` on [batch * node, width], for a network that keeps that shape between its layers."""
        samples, fast = len(x) // self.nodes, len(self.fast) > 0
        if not fast:
            refuse_too_many_messages(x, self.nodes, self.edges)
        inputs: dict[str, Any] = {
            name: None if fast else tile(name, self.get_buffer(name), samples, self.nodes)
            for name in self.graph_inputs
        }
        if self.history:
            x = torch.stack([x0, x], 1)
        inputs |= {name: x0 if name == "x_0" else x for name in self.node_inputs}
        for name, key in (("x_dict", NODE_TYPE), ("edge_index_dict", EDGE_TYPE)):
            if name in inputs:
                inputs[name] = {key: inputs[name]}
        out = self.conv(**inputs)
        if isinstance(out, dict):
            out = out[NODE_TYPE]
        elif isinstance(out, tuple):
            out = out[0]
        return out if self.projection is None else self.projection(out)

    @torch.no_grad()
    def probe(self, width: int) -> Tensor:
        """The output for one blank sample, leaving random generators and running statistics alone."""
        blank = torch.zeros(1, self.nodes, width)
        out = self.eval()(blank, blank)
        self.train()
        return out


def operator_class(name: str) -> type[nn.Module]:
    """The class behind a catalogue name or a `package.module:Class`."""
    if ":" in name:
        try:
            cls = resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ModelError(
                f"Cannot import the operator '{name}': {error}. "
                "Write it as package.module:Class, with the package installed or on PYTHONPATH."
            ) from error
        if not (isinstance(cls, type) and issubclass(cls, nn.Module)):
            raise ModelError(f"The operator '{name}' is not a subclass of torch.nn.Module.")
        return cls
    name = ALIASES.get(name, name)
    if name not in OPERATORS:
        raise ModelError(f"Unknown operator '{name}'. {suggest(name, OPERATORS)}")
    if reason := OPERATORS[name].unavailable:
        plain = name.removeprefix("CuGraph").removeprefix("Fused")
        raise ModelError(f"{name} cannot run: it {reason}. Use {plain}.")
    return getattr(torch_geometric.nn.conv, name)


def build_operator(
    name: str,
    width: int,
    topology: Topology,
    heads: int = 2,
    options: Mapping[str, Any] | None = None,
    fast: bool = True,
) -> Operator:
    """`options` go to the class's constructor. `fast=False` runs its own code, with the same parameters."""
    cls = operator_class(name)
    spec = OPERATORS.get(cls.__name__)
    if spec and spec.most_nodes and topology.nodes > spec.most_nodes:
        raise ModelError(
            f"{name} weighs every pair of nodes, so it takes at most {spec.most_nodes:,}, and the data has "
            f"{topology.nodes:,}. Use an operator that follows the graph, such as GraphConv or GATConv."
        )
    try:
        return _build(cls, width, Graph.of(topology), heads, options or {}, fast)
    except GtbError:
        raise
    except Exception as error:  # The class is foreign code, and so is its way of rejecting a setting.
        raise ModelError(
            f"{name} does not run with width {width}, {heads} heads and options {dict(options or {})} "
            f"on {topology.nodes} nodes. {type(error).__name__}: {error}"
        ) from error


def _build(
    cls: type[nn.Module], width: int, graph: Graph, heads: int, options: Mapping[str, Any], fast: bool
) -> Operator:
    # A subclass inherits its parent's recipe, but not its fast path: it may have changed the messages.
    recipe = next((RECIPES[base.__name__] for base in cls.__mro__ if _has_recipe(base, cls)), Recipe())
    relations = options.get("num_relations", options.get("num_edge_types", graph.relations))
    graph = recipe.rewire(replace(graph, relations=relations))
    with without_extensions(), without_templates():
        arguments = constructor_arguments(cls, recipe, width, heads, graph, options)
        conv = cls(**arguments)
    if isinstance(conv, RGATConv):
        # PyTorch Geometric leaves this uninitialised, so it may hold a NaN.
        nn.init.constant_(conv.l2, 1 / conv.out_channels)
    operator = Operator(conv, graph, forward_inputs(cls, recipe, arguments), recipe.history)
    if fast and find_path(conv, options):
        operator.fast.extend(bind(conv, graph, lambda: operator.probe(width)))
    outputs = operator.probe(width).shape[-1]
    if recipe.project or outputs != width or not list(conv.parameters()):
        operator.projection = nn.Linear(outputs, width)
    return operator


def _has_recipe(base: type, cls: type) -> bool:
    """Whether `base` is a catalogue class with a recipe, and `cls` is still built with its constructor."""
    listed = base.__name__ in RECIPES and getattr(torch_geometric.nn.conv, base.__name__) is base
    return listed and vars(base).get("__init__") is cls.__init__  # type: ignore[misc]
