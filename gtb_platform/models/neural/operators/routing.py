"""Reads a convolution's two signatures to decide what to build it with and what to call it with."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from math import ceil
from typing import Any

from gtb_platform.errors import ModelError, suggest
from gtb_platform.models.neural.operators.graph import EDGE_TYPE, GRAPH_INPUTS, NODE_TYPE, Graph
from gtb_platform.models.neural.operators.recipes import Recipe, mlp

NODE_INPUTS = ("x", "x_0", "x_dict")
_GIVEN_EVEN_IF_OPTIONAL = (*NODE_INPUTS, "edge_index", "edge_weight", "edge_attr", "edge_type", "batch")
_EDGE_WIDTHS = ("edge_dim", "in_edge_channels", "dim")

_WHEN_REQUIRED: Mapping[str, Callable[[int, Graph], Any]] = {
    "nn": lambda width, graph: mlp(width, width, width),
    "edge_dim": lambda width, graph: 1,
    "dim": lambda width, graph: 1,
    "num_relations": lambda width, graph: graph.relations,
    "num_edge_types": lambda width, graph: graph.relations,
    "num_node_types": lambda width, graph: 1,
    "metadata": lambda width, graph: ([NODE_TYPE], [EDGE_TYPE]),
    "deg": lambda width, graph: graph.degree_histogram(),
}


def _parameters(method: Callable[..., Any]) -> dict[str, bool]:
    """The named parameters after `self`, and whether each is required."""
    return {
        parameter.name: parameter.default is Parameter.empty
        for parameter in list(signature(method).parameters.values())[1:]
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    }


def constructor_arguments(
    cls: type[Any], recipe: Recipe, width: int, heads: int, graph: Graph, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The user's options, over the recipe's settings, over what the parameters' names imply."""
    accepted = _parameters(cls.__init__)
    known = [*accepted, "aggr", "aggr_kwargs", *["hidden"] * bool(recipe.network)]
    for option in options:
        if option not in known:
            raise ModelError(f"{cls.__name__} has no option '{option}'. {suggest(option, known)}")
    if options.get("cached"):
        raise ModelError(
            f"Remove the option 'cached' of {cls.__name__}: it would serve one batch's values to the next. "
            "The graph's normalisation is computed once anyway."
        )
    chosen = {**recipe.settings(width), **options}
    if recipe.network:
        chosen.setdefault("nn", recipe.network(width, chosen.pop("hidden", recipe.hidden)))
    heads = chosen.get("heads", heads)
    splits = "heads" in accepted and "concat" in accepted and chosen.get("concat", True)
    implied = {
        "in_channels": width,
        "channels": width,
        "out_channels": ceil(width / heads) if splits else width,
        "heads": heads,
    }
    arguments = {name: value for name, value in implied.items() if name in accepted} | chosen
    for name, required in accepted.items():
        if required and name not in arguments:
            if name not in _WHEN_REQUIRED:
                raise ModelError(
                    f"{cls.__name__} needs a value for '{name}': give it in the model's options."
                )
            arguments[name] = _WHEN_REQUIRED[name](width, graph)
    return arguments


def forward_inputs(cls: type[Any], recipe: Recipe, arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """The arguments of `forward` to fill. `edge_attr` is left out of a class built without room for it."""
    if recipe.inputs:
        return recipe.inputs
    accepted = _parameters(cls.forward)
    names = [name for name, required in accepted.items() if required or name in _GIVEN_EVEN_IF_OPTIONAL]
    known = [*NODE_INPUTS, *GRAPH_INPUTS]
    for name in names:
        if name not in known:
            raise ModelError(
                f"{cls.__name__}.forward takes '{name}', which cannot be supplied. "
                f"Give it a default, or use one of: {', '.join(known)}."
            )
    widths = [name for name in _EDGE_WIDTHS if name in _parameters(cls.__init__)]
    if widths and not arguments.get(widths[0]) and accepted.get("edge_attr") is False:
        names.remove("edge_attr")
    return tuple(names)
