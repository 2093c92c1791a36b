"""The audit paper's experiments: raw against differenced data (Table 5), and unlike nodes (Table 6).

Each piece is fitted by a worker and stored, so a run that was stopped goes on where it was.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.audit import heterogeneity as process
from gtb_platform.clock import DAY, EPOCH, Clock
from gtb_platform.errors import DataError, ModelError, StudyError, suggest
from gtb_platform.graphs import Graph
from gtb_platform.models.neural.cells.catalogue import CELLS
from gtb_platform.models.protocol import Context
from gtb_platform.models.registry import lookup
from gtb_platform.panel import Array, Panel
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.graphs import graph
from gtb_platform.stages.workers import run_all
from gtb_platform.store import Store, code_version, digest, read_json, write_json
from gtb_platform.study.audit import Trial
from gtb_platform.view import Dataset, View

MOST_VALUES = 2_000_000
"""Steps x nodes of the differencing experiment, which fits 240 networks by default."""
MODELS = (*CELLS, "tde_gnn")

_TRAINING = {"epochs": 20, "batch": 64}
_LAGS = 4
_ARIMA = {"order": (1, 0, 1), "memory": 30}

Rows = list[dict[str, Any]]


def differencing(experiment: Experiment) -> pl.DataFrame:
    """Each model one step ahead on the standardised levels (`raw`), and on their standardised differences.

    Errors are MSE, as means over the seeds. `*_differenced` is in the differences' units, which both modes
    can be compared in, and a gap is (test - train) / train.
    """
    study, data, target = experiment.study, experiment.data, experiment.study.targets[0]
    for name in set(study.audit.models) - set(MODELS):
        raise StudyError(f"audit.models: '{name}' is not a cell or tde_gnn. {suggest(name, MODELS)}")
    origins = data.clock.origins(study.test[0], experiment.windows[-1].last)
    split, end = data.series.rows_before(
        data.clock.edge((origins[[0, -1]] + [0, 1]) * data.clock.stride)
    ).tolist()
    levels = data.series.sound(target)[:end].astype(float)
    if split == end:
        raise DataError("The data ends before the test period. Set `test`.")
    if levels.size > MOST_VALUES:
        raise DataError(
            f"The differencing experiment takes up to {MOST_VALUES:,} values, and the data has {levels.size:,}. "
            "Set `since` to leave out the earliest."
        )
    links = graph(experiment, study.graph, target, int(origins[0]))
    seeds, lags = range(study.seed, study.seed + study.audit.seeds), study.audit.window or _LAGS
    pieces = [
        (levels, split, links.edges, links.weights, lags, *case)
        for case in product(study.audit.models or MODELS, ("raw", "differenced"), seeds)
    ]
    errors = pl.col("train", "test", "train_differenced", "test_differenced")
    return (
        _gathered(experiment.store, _on_one_mode, pieces)
        .group_by("model", "mode", maintain_order=True)
        .agg(errors.mean(), errors.std().name.suffix("_deviation"), seeds=pl.len())
        .with_columns(
            gap=pl.col("test") / pl.col("train") - 1,
            gap_differenced=pl.col("test_differenced") / pl.col("train_differenced") - 1,
        )
    )


def heterogeneity(experiment: Experiment) -> pl.DataFrame:
    """The regression of GConvGRU's test MSE less ARIMA's on how unlike the nodes of a simulated graph are."""
    study = experiment.study
    cases = product(process.CONCENTRATIONS, process.COUPLINGS, process.spreads(study.audit.grid).tolist())
    pieces = [(*case, study.audit.grid, study.seed, number) for number, case in enumerate(cases)]
    return process.regression(_gathered(experiment.store, _on_simulations, pieces))


@dataclass(frozen=True)
class TrialSpec:
    title: str
    run: Callable[[Experiment], pl.DataFrame]


TRIALS: Mapping[Trial, TrialSpec] = {
    "differencing": TrialSpec("Raw against differenced data: MSE one step ahead", differencing),
    "heterogeneity": TrialSpec("GConvGRU's test MSE less ARIMA's, on SYNTHETIC graphs", heterogeneity),
}


def _on_one_mode(
    levels: Array, split: int, edges: Array, weights: Array, lags: int, model: str, mode: str, seed: int
) -> Rows:
    """The units use every row, as the loader's do. They leak nothing: a network scales by its training data."""
    changes = np.diff(levels, axis=0)
    varying = np.nanstd(changes, axis=0) > 0
    level_unit, change_unit = (np.where(varying, np.nanstd(s, axis=0), np.nan) for s in (levels, changes))
    values, unit, first = (levels, level_unit, split) if mode == "raw" else (changes, change_unit, split - 1)
    name, options = ("window_cell", {"cell": model}) if model in CELLS else (model, {})
    links = Graph(levels.shape[1], edges, weights)
    errors = _errors(name, options | _TRAINING | {"lags": lags}, values, first, lags, links, seed)
    row: dict[str, Any] = {"model": model, "mode": mode}
    for suffix, scale in (("", unit), ("_differenced", change_unit)):
        for span, part in zip(("train", "test"), np.split(errors / scale, [first - lags]), strict=True):
            row[span + suffix] = float(np.nanmean(part**2))
    return [row]


def _on_simulations(
    concentration: float, coupling: float, spread: float, grid: int, seed: int, number: int
) -> Rows:
    rows, random, split = [], np.random.default_rng([seed, number]), process.STEPS * 9 // 10
    for other in process.spreads(grid):
        transition, weights, factors = process.draw(random, concentration, coupling, (spread, other))
        series, (node, source) = process.simulate(random, transition), np.nonzero(weights)
        links = Graph.from_edges(process.NODES, source, node, weights[node, source])
        network, arima = (
            float(np.mean(_errors(name, options, series, split, split, links, seed) ** 2))
            for name, options in (("window_cell", _TRAINING | {"lags": _LAGS}), ("sarima", _ARIMA))
        )
        rows.append(factors | {"gap": network - arima})
    return rows


def _errors(
    name: str, options: Mapping[str, Any], values: Array, split: int, first: int, links: Graph, seed: int
) -> Array:
    """[row from `first`, node] one-step errors of one fit on the rows before `split`. A row stands for a day."""
    panel = Panel(EPOCH, DAY, tuple(map(str, range(links.nodes))), {"y": values.astype(np.float32)})
    dataset, spec = Dataset(panel, "y", "meter", Clock(DAY, "UTC", False, 1, 1)), lookup(name)
    model = spec.load()(spec.options(**{**spec.defaults, **options}), Context(name, seed, links))
    model.fit(View(dataset, split))
    origins = np.arange(first, len(values))
    return model.forecasts(View(dataset, len(values)), origins)[:, 0] - values[first:]


def _gathered(store: Store, work: Callable[..., Rows], pieces: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
    code = code_version("audit", "models", "view", "stages/audit/experiments", libraries=("numpy", "torch"))
    keyed = [(digest(work.__name__, piece, code), piece) for piece in pieces]
    pending = [item for item in keyed if not store.has("experiments", item[0])]
    failures = [
        error for _, error in run_all(partial(_run, store, work), pending, lambda _: "torch") if error
    ]
    if failures:
        raise ModelError(f"{len(failures)} of the experiment's {len(keyed)} parts failed: {failures[0]}")
    return pl.DataFrame(
        [row for key, _ in keyed for row in read_json(store.path("experiments", key) / "rows.json")]
    )


def _run(store: Store, work: Callable[..., Rows], item: tuple[str, tuple[Any, ...]]) -> None:
    def build(folder: Path) -> None:
        write_json(folder / "rows.json", work(*item[1]))

    store.once("experiments", item[0], build)
