"""A window's graphs, from what was known when it began."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.errors import GtbError
from gtb_platform.graphs import Evidence, Graph, build_graph
from gtb_platform.models.options import NetworkOptions
from gtb_platform.sources import benchmarks
from gtb_platform.sources.tables.cells import read_cells
from gtb_platform.stages.experiment import Experiment, content_of
from gtb_platform.stages.plan import Recipe
from gtb_platform.stages.recipes import own_source, validation_error
from gtb_platform.store import code_version, digest, read_json, write_json
from gtb_platform.study.graph import GraphSettings
from gtb_platform.windows import Window

_JUDGE = Recipe("GraphConv", NetworkOptions(epochs=20), seed=0)
"""The network by whose validation error `auto` picks. It reads edge weights, and keeps a node's own state."""


def graph_key(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> str:
    return digest(
        settings.model_dump(exclude={"path"}),
        settings.path and content_of(settings.path),
        _published(settings) and experiment.ingested("series").folder.name,
        [own_source(name) for name in (settings.method, settings.of, *settings.candidates)],
        experiment.data.digest(target, origin, origin - 1),
        experiment.data.holdout,
        code_version("graphs", "stages/graphs"),
        "auto" in (settings.method, settings.of)
        and code_version("view", "features", "models", "stages/recipes"),
    )


def graph(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> Graph:
    frame = pl.read_parquet(stored_graph(experiment, settings, target, origin) / "edges.parquet")
    return Graph.from_frame(frame, experiment.data.series.nodes)


def window_graphs(experiment: Experiment, window: Window) -> list[dict[str, Any]]:
    """Build the graphs that this window's fits use, and describe each: its size, or why it cannot be built."""
    if window not in experiment.windows:
        return []
    origin, found = int(experiment.origins(window)[0]), []
    fits = [fit for fit in experiment.fits if fit.level == "nodes"]
    for target, settings in dict.fromkeys((fit.target, r.graph) for fit in fits for r in fit.recipe.chain):
        if settings is None:
            continue
        row: dict[str, Any] = {"target": target, "method": settings.method, "edges": None, "error": None}
        try:
            folder = stored_graph(experiment, settings, target, origin)
            row["method"] = read_json(folder / "choice.json")["method"]
            row["edges"] = len(pl.read_parquet(folder / "edges.parquet"))
        except GtbError as error:
            row["error"] = str(error)
        found.append(row)
    return found


def stored_graph(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> Path:
    """A folder with `edges.parquet`, and `choice.json`: the method, and each candidate's error under `auto`."""

    def build(folder: Path) -> None:
        data, chosen, errors = experiment.data, settings, {}
        data.require_usable(target, origin)
        if settings.method == "auto":
            errors = _compare(experiment, settings, target, origin)
            chosen = settings.model_copy(update={"method": min(errors, key=errors.__getitem__)})
        elif settings.method == "shuffled" and settings.of == "auto":
            picked = stored_graph(experiment, settings.model_copy(update={"method": "auto"}), target, origin)
            method = read_json(picked / "choice.json")["method"]
            chosen = settings.model_copy(update={"of": "default" if method == "identity" else method})
        built = build_graph(chosen, evidence(experiment, chosen, target, origin - data.holdout))
        built.to_frame(data.series.nodes).write_parquet(folder / "edges.parquet")
        write_json(folder / "choice.json", {"method": chosen.method, "validation_rmse": errors})

    return experiment.store.once("graphs", graph_key(experiment, settings, target, origin), build)


def evidence(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> Evidence:
    """What was known at `origin`."""
    data = experiment.data
    panel, weather, temperature = data.known_before(target, origin), data.weather, None
    if weather and "temperature" in weather.variables and settings.method not in ("spatial", "identity"):
        rows = weather.panel.rows_before(panel.times + np.timedelta64(1, "s") - weather.delay) - 1
        temperature = np.broadcast_to(
            weather.at_nodes(weather.panel.values["temperature"])[np.maximum(rows, 0)],
            (len(panel), len(panel.nodes)),
        )
    supplied = read_cells(settings.path) if settings.path else None
    if _published(settings):
        supplied = benchmarks.edges(experiment.study.data, experiment.folders)
    return Evidence(
        panel.nodes, panel.sound(target), data.clock.per_day, temperature, panel.coordinates, supplied
    )


def validation_start(experiment: Experiment, target: str, origin: int) -> int:
    """Where choosing by validation starts: the study's span, or else the last quarter of history, up to 365."""
    data = experiment.data
    return origin - (data.holdout or min(max((origin - data.dataset(target).first_origin) // 4, 1), 365))


def _published(settings: GraphSettings) -> bool:
    return "published" in (settings.method, settings.of, *settings.candidates)


def _compare(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> dict[str, float]:
    start, errors = validation_start(experiment, target, origin), {}
    for method in settings.candidates:
        candidate = settings.model_copy(update={"method": method})
        built = build_graph(candidate, evidence(experiment, candidate, target, start))
        view = experiment.data.view(target, "nodes", origin)
        errors[method] = validation_error(_JUDGE, lambda _, built=built: built, view, start)  # type: ignore[misc]
    return errors
