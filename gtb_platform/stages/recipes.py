"""From a recipe to a model, and to its error on validation data."""

import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import ModelError, StudyError
from gtb_platform.graphs import Graph
from gtb_platform.models.hybrid import Hybrid
from gtb_platform.models.protocol import Context, Model, walk
from gtb_platform.models.registry import OWN_OPERATOR
from gtb_platform.panel import Array
from gtb_platform.stages.plan import Recipe
from gtb_platform.store import file_digest
from gtb_platform.study.graph import GraphSettings
from gtb_platform.view import View

GraphOf = Callable[[GraphSettings], Graph]

_sources: dict[str, str] = {}


def build(recipe: Recipe, graph_of: GraphOf, supplied: pl.DataFrame | None = None) -> Model:
    graph = graph_of(recipe.graph or GraphSettings()) if recipe.spec.graph else None
    model = recipe.spec.load()(recipe.options, Context(recipe.model, recipe.seed, graph, supplied))
    return Hybrid(build(recipe.base, graph_of, supplied), model) if recipe.base else model


def validation_error(recipe: Recipe, graph_of: GraphOf, view: View, start: int) -> float:
    """RMSE from origin `start` up to the view's own, of one fit on what came before. Nothing later is seen."""
    model = build(recipe, graph_of)
    model.fit(view.at(start))
    origins = view.finished[view.finished >= start]
    if not len(origins):
        raise ModelError("The history is too short to keep any of it for validation.")
    return joint_rmse(walk(model, map(view.at, origins), adapt=False) - view.outcomes(origins))


def joint_rmse(errors: Array) -> float:
    """Of errors [origin, slot, node]: the mean of the total's RMSE and the sum of the nodes'."""
    if not np.isfinite(errors).any():
        return np.inf
    nodes = np.sqrt(np.nansum(errors**2, axis=(0, 1)) / np.maximum(np.isfinite(errors).sum(axis=(0, 1)), 1))
    total = np.nansum(errors, axis=2)[np.isfinite(errors).any(axis=2)]
    return float(nodes.sum() + np.sqrt(np.mean(total**2))) / 2


def own_source(name: str) -> str | None:
    """The digest of the file behind a user's import path, so that editing it redoes its fits."""
    found = re.fullmatch(r"([\w.]+):\w+", name.removeprefix(OWN_OPERATOR))
    if not found:
        return None
    try:
        module = importlib.util.find_spec(found[1])
    except ModuleNotFoundError, ValueError:
        module = None
    if module is None or module.origin is None:
        raise StudyError(
            f"The module of '{name}' cannot be found. Install it, or put its folder on PYTHONPATH."
        )
    current = file_digest(Path(module.origin))
    if _sources.get(found[1], current) != current:
        # A long-lived worker must not store the old module's forecasts under the new one's key.
        sys.modules.pop(found[1], None)
        if module.cached:
            Path(module.cached).unlink(missing_ok=True)
    _sources[found[1]] = current
    return current
