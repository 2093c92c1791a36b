"""A window's graphs, from what was known when it began."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.errors import GtbError, ModelError
from gtb_platform.graphs import Evidence, Graph, build_graph
from gtb_platform.models.options import NetworkOptions
from gtb_platform.panel import Array, Panel, first_row
from gtb_platform.sources import benchmarks
from gtb_platform.sources.tables.cells import read_cells
from gtb_platform.stages.experiment import Experiment, content_of
from gtb_platform.stages.plan import CONTROLS, Recipe
from gtb_platform.stages.recipes import own_source, validation_error
from gtb_platform.store import code_version, digest, read_json, write_json
from gtb_platform.study.graph import GraphSettings
from gtb_platform.view import Weather
from gtb_platform.windows import Window

_JUDGE = Recipe("GraphConv", NetworkOptions(epochs=20), seed=0)
"""The network by whose validation error `auto` picks. It reads edge weights, and keeps a node's own state."""


def graph_key(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> str:
    return digest(
        settings.model_dump(exclude={"path"}),
        settings.path and content_of(settings.path),
        "published" in settings.measured and experiment.ingested("series").folder.name,
        [own_source(name) for name in settings.measured],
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
            auto = settings.model_copy(update={"method": "auto", "of": "default"})
            picked = stored_graph(experiment, auto, target, origin)
            method = read_json(picked / "choice.json")["method"]
            chosen = settings.model_copy(update={"of": "default" if method in CONTROLS else method})
        built = build_graph(chosen, evidence(experiment, chosen, target, origin - data.holdout))
        built.to_frame(data.series.nodes).write_parquet(folder / "edges.parquet")
        write_json(folder / "choice.json", {"method": chosen.method, "validation_rmse": errors})

    return experiment.store.once("graphs", graph_key(experiment, settings, target, origin), build)


def evidence(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> Evidence:
    """What was known at `origin`, less the periods that the study excludes from training."""
    data, used = experiment.data, settings.measured
    panel, issued = data.known_before(target, origin), data.clock.issued(np.array([origin]))[0]
    series, temperature, supplied = panel.sound(target).copy(), None, None
    for event in data.dataset(target).events:
        if event.use == "exclude" and (event.announced is None or event.announced < issued):
            rows = slice(*panel.rows_before(np.array([event.start, event.end])))
            series[rows, event.nodes] = np.nan
    if data.weather and any(method == "splines" or ":" in method for method in used):
        temperature = _temperature(data.weather, panel, issued)
    if "published" in used:
        supplied = benchmarks.edges(experiment.study.data, experiment.folders, experiment.store.home)
    elif settings.path:
        supplied = read_cells(settings.path)
    return Evidence(panel.nodes, series, data.clock.per_day, temperature, panel.coordinates, supplied)


def _temperature(weather: Weather, panel: Panel, issued: np.datetime64) -> Array | None:
    """[time, node]: the report for each row of the panel, NaN where none had been published by `issued`."""
    if "temperature" not in weather.variables:
        return None
    known = weather.panel.select(["temperature"]).before(issued - weather.delay)
    rows = first_row(panel.times + np.timedelta64(1, "s"), known.start, known.step) - 1
    reported = (rows >= 0) & (rows < len(known))
    temperature = np.full((len(panel), len(weather.near)), np.nan, np.float32)
    temperature[reported] = weather.at_nodes(known.values["temperature"])[rows[reported]]
    return np.broadcast_to(temperature, (len(panel), len(panel.nodes)))


def validation_start(experiment: Experiment, target: str, origin: int) -> int:
    """Where choosing by validation starts: the study's span, or else the last quarter of history, up to 365."""
    data = experiment.data
    return origin - (data.holdout or min(max((origin - data.dataset(target).first_origin) // 4, 1), 365))


def _compare(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> dict[str, float]:
    """Every candidate is built before any is judged, so that one that cannot be costs no training."""
    start, built = validation_start(experiment, target, origin), {}
    for method in settings.candidates:
        candidate = settings.model_copy(update={"method": method})
        try:
            built[method] = build_graph(candidate, evidence(experiment, candidate, target, start))
        except ModelError as error:
            raise ModelError(
                f"The graph 'auto' cannot try '{method}': take it out of 'graph.candidates'. {error}"
            ) from error
    view = experiment.data.view(target, "nodes", origin)

    def error_on(candidate: Graph) -> float:
        return validation_error(_JUDGE, lambda _: candidate, view, start)

    errors = {method: error_on(candidate) for method, candidate in built.items()}
    if not np.isfinite(list(errors.values())).all():
        raise ModelError("The graph 'auto' has no value in its validation span to choose by. Name a method.")
    return errors
