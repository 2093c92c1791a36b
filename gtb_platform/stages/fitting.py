"""One model in one window: fitted on what came before, then walked through it origin by origin."""

import pickle
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.errors import DataError, GtbError
from gtb_platform.graphs import Graph
from gtb_platform.models.hybrid import Footing, Hybrid
from gtb_platform.models.options import FileOptions
from gtb_platform.models.outside.catalogue import ChronosOptions
from gtb_platform.models.protocol import Model, walk
from gtb_platform.panel import TOTAL, Array
from gtb_platform.sources.tables.forecasts import read_forecasts
from gtb_platform.stages.experiment import Experiment, content_of
from gtb_platform.stages.graphs import graph, graph_key
from gtb_platform.stages.plan import Fit
from gtb_platform.stages.recipes import build, own_source
from gtb_platform.store import code_version, digest, read_json, write_json
from gtb_platform.study.base import Settings
from gtb_platform.study.graph import GraphSettings
from gtb_platform.view import View
from gtb_platform.windows import Window

_CODE = ("clock", "panel", "view", "features", "models", "stages/data", "stages/fitting", "stages/recipes")
_LIBRARIES = (
    "numpy",
    "torch",
    "torch-geometric",
    "lightgbm",
    "chronos-forecasting",
    "statsmodels",
    "statsforecast",
    "torch-geometric-temporal",
    "holidays",
    "vacances-scolaires-france",
)


@dataclass(frozen=True)
class Task:
    window: Window
    fit: Fit

    def __str__(self) -> str:
        return f"{self.fit.key} from {self.window.key}"


def model_key(experiment: Experiment, task: Task) -> str:
    """Of the recipe, the code, and only the data before the window: later days never cause a new fit."""
    fit, data, origin = task.fit, experiment.data, int(experiment.origins(task.window)[0])
    parts: list[Any] = [fit.level, data.digest(fit.target, origin, origin - 1), data.holdout]
    for recipe in fit.recipe.chain:
        parts += [recipe.model, recipe.seed, own_source(recipe.model), _content(experiment, recipe.options)]
        parts += [recipe.graph and graph_key(experiment, recipe.graph, fit.target, origin)]
        parts += [recipe.model == "published" and experiment.ingested("series").folder.name]
    return digest(parts, code_version(*_CODE, libraries=_LIBRARIES))


def _content(experiment: Experiment, options: Settings) -> Any:
    """Options, with what is in the files that they name."""
    if isinstance(options, FileOptions):
        return content_of(options.path), experiment.study.data.timezone, code_version("sources/tables")
    if isinstance(options, ChronosOptions) and (folder := Path(options.checkpoint)).is_dir():
        # Weights are too large to read for every key.
        files = [(path.name, path.stat()) for path in sorted(folder.iterdir())]
        return options, [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
    return options


def forecast_key(experiment: Experiment, task: Task) -> str:
    first, last = experiment.walked(task.window)[[0, -1]].tolist()
    known = experiment.data.digest(task.fit.target, last, last)
    return digest(model_key(experiment, task), task.fit.adapt, first, last, known)


def fit_models(
    experiment: Experiment, fit: Fit, origin: int, footings: Sequence[Footing] = ()
) -> list[Model]:
    """One model for each day of the horizon, fitted on what `origin` knew."""
    data = experiment.data
    data.require_usable(fit.target, origin)

    def graph_of(settings: GraphSettings) -> Graph:
        return Graph.identity(1) if fit.level == "total" else graph(experiment, settings, fit.target, origin)

    supplied = _supplied(experiment, fit)
    models = [build(fit.recipe, graph_of, supplied) for _ in range(data.clock.leads)]
    for lead, model in enumerate(models):
        view = data.view(fit.target, fit.level, origin, lead)
        if footings and isinstance(model, Hybrid):
            model.fit_on(view, footings[lead])
        else:
            model.fit(view)
    return models


def walk_models(experiment: Experiment, fit: Fit, models: list[Model], origins: Array, adapt: bool) -> Array:
    """[origin, slot of the whole horizon, node + 1]. The last column is the model's own total, if it has one."""
    dataset = experiment.data.dataset(fit.target, fit.level)
    blocks = [
        walk(model, (View(dataset, o, lead) for o in origins), adapt) for lead, model in enumerate(models)
    ]
    forecasts = np.concatenate(blocks, axis=1)
    result = np.full((*forecasts.shape[:2], len(experiment.data.series.nodes) + 1), np.nan, np.float32)
    if fit.level == "total":
        result[..., -1] = forecasts[..., 0]
    else:
        result[..., : forecasts.shape[2]] = forecasts
    return result


def trained(experiment: Experiment, task: Task) -> list[Model]:
    """The window's fitted models, as they were before walking through it."""

    def train(folder: Path) -> None:
        started, origin = time.process_time(), int(experiment.origins(task.window)[0])
        models = fit_models(experiment, task.fit, origin, _stored_footings(experiment, task))
        # Networks pickle as state dicts. The key holds the code's version, so no other code opens this.
        with (folder / "models.pickle").open("wb") as file:
            # One pickler writes each object once, and the footings can be read without the learners' libraries.
            pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
            pickler.dump([model.footing for model in models if isinstance(model, Hybrid)])
            pickler.dump(models)
        facts = {
            "parameters": sum(m.parameters for m in models),
            "fit_seconds": time.process_time() - started,
        }
        write_json(folder / "facts.json", facts)

    folder = experiment.store.once("models", model_key(experiment, task), train)
    with (folder / "models.pickle").open("rb") as file:
        unpickler = pickle.Unpickler(file)
        unpickler.load()
        return unpickler.load()


def _stored_footings(experiment: Experiment, task: Task) -> list[Footing]:
    """Those of another hybrid on the same base, if one is fitted already: the base is often most of the work."""
    own = task.fit
    for fit in experiment.fits if own.recipe.base else ():
        if (fit.target, fit.level, fit.recipe.base) == (own.target, own.level, own.recipe.base):
            with suppress(GtbError, FileNotFoundError):
                folder = experiment.store.path("models", model_key(experiment, Task(task.window, fit)))
                with (folder / "models.pickle").open("rb") as file:
                    return pickle.load(file)
    return []


def forecast(experiment: Experiment, task: Task) -> Path:
    """A folder with `forecasts.npy`, as `walk_models` gives them, and `facts.json`."""

    def run(folder: Path) -> None:
        models, started = trained(experiment, task), time.process_time()
        origins = experiment.walked(task.window)
        replayed = len(origins) - len(experiment.origins(task.window))
        spans = ((origins[:replayed], False), (origins[replayed:], task.fit.adapt))
        parts = [walk_models(experiment, task.fit, models, span, adapt) for span, adapt in spans if len(span)]
        np.save(folder / "forecasts.npy", np.concatenate(parts))
        facts = read_json(experiment.store.path("models", model_key(experiment, task)) / "facts.json")
        facts |= {"walk_seconds": time.process_time() - started, "first_origin": int(origins[0])}
        write_json(folder / "facts.json", facts | {"target": task.fit.target, "model": task.fit.recipe.model})

    return experiment.store.once("forecasts", forecast_key(experiment, task), run)


def _supplied(experiment: Experiment, fit: Fit) -> pl.DataFrame | None:
    recipe = fit.recipe.chain[-1]
    if isinstance(recipe.options, FileOptions):
        nodes = (*experiment.data.series.nodes, TOTAL)
        frame = read_forecasts(recipe.options.path, experiment.study.data.timezone, nodes)
        if frame["target"].null_count() and sum(f.name == fit.name for f in experiment.fits) > 1:
            raise DataError(
                f"{recipe.options.path.name} does not say its target. Set `targets` for {fit.name}."
            )
        return frame.filter(pl.col("target").fill_null(fit.target) == fit.target)
    if recipe.model != "published":
        return None
    published, variable = experiment.ingested("series").published, f"{fit.target}_forecast"
    if published is None or variable not in published.values:
        raise DataError(
            f"The files hold no published forecast of {fit.target}; RTE's is in its national files."
        )
    frame = published.select([variable]).to_frame().rename({"value": "forecast"})
    return frame.with_columns(origin=pl.lit(None, frame["time"].dtype))
