"""From a board to the plain arrays and frames that a report is drawn from."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.clock import Clock, to_local
from gtb_platform.errors import DataError
from gtb_platform.panel import TOTAL, Array
from gtb_platform.reports.maps import encloses, read_outline
from gtb_platform.reports.results import Results, Series
from gtb_platform.stages import aggregation
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.final import FINAL, all_rows, final_quantiles
from gtb_platform.stages.fitting import Task
from gtb_platform.stages.graphs import stored_graph
from gtb_platform.stages.plan import CONTROLS, Fit
from gtb_platform.stages.scoring import TABLES, table
from gtb_platform.stages.steps import Steps
from gtb_platform.store import read_json
from gtb_platform.study.study import Study

_READS: dict[str, set[str]] = {
    "own model": set(),
    "window": {"history"},
    "pretrained": {"history"},
    "generation": {"calendar", "temperature", "weather"},
}
"""The groups of inputs of each family that does not read them all."""
_GROUPS = {"history", "calendar", "temperature", "weather"}
_SPANS = ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"))
_MOST_SERIES = 60
_MOST_GROUPS = 20
_MOST_OUTLINES = 10


def unit(study: Study) -> str:
    return study.report.unit or ("MW" if study.data.source in ("france", "synthetic") else "")


def span(clock: Clock, steps: int) -> str:
    """Such as `90 min`."""
    seconds = steps * int(clock.step / np.timedelta64(1, "s"))
    return next(f"{seconds // size} {name}" for size, name in _SPANS if seconds % size == 0)


def tables(board: Board, target: str) -> dict[str, pl.DataFrame]:
    """The scoring stage's, for one target. Each row of the leaderboard gains `role, inputs, updates, on_graph`."""
    found = {name: table(board, name) for name in TABLES if name != "pairs"}
    found = {
        name: rows.filter(pl.col("target") == target) if len(rows) else rows for name, rows in found.items()
    }
    leaders = found["leaderboard"]
    if not found["scores"].width:
        # No outcome is known yet.
        found["scores"] = leaders.select("model", "rmse", "mae", "bias", "nmae", node=pl.lit(TOTAL)).clear()
    described = [_describe(board, target, name) for name in leaders["model"]]
    return found | {
        "leaderboard": leaders.hstack(
            pl.DataFrame(described, ["role", "inputs", "updates", "on_graph"], orient="row")
        )
    }


def results(board: Board, target: str) -> Results:
    steps, found, names = Steps(board, target), tables(board, target), board.hierarchy.names
    clock = board.experiment.data.clock
    # Horizons may overlap, and their first strides do not.
    first = (steps.slots >= 0) & (steps.slots < clock.stride)
    shown = _worth_drawing(board, found["scores"])
    columns = [names.index(name) for name in shown]
    rows, bands = all_rows(board, target), final_quantiles(board, target)
    parts = [
        steps.reported[..., columns],
        steps.scored(rows[FINAL])[..., columns],
        *(steps.scored(bands[level], bands[len(bands) // 2])[..., columns] for level in (0, -1)),
    ]
    weights = {}
    if board.fits_of(target) and target not in board.experiment.study.derived:
        weights = dict(
            zip(
                aggregation.experts(board, target),
                aggregation.weights(board, target)[0, :, -1].T,
                strict=True,
            )
        )
    return Results(
        target,
        unit(board.experiment.study),
        len(steps.origins),
        found,
        to_local(steps.times[first], clock.timezone),
        {name: Series(*(part[first, index] for part in parts)) for index, name in enumerate(shown)},
        {name: steps.scored(values)[first, -1] for name, values in rows.items()},
        board.hierarchy.leaves,
        to_local(clock.issued(board.origins), clock.timezone),
        weights,
        span(clock, clock.stride) if clock.stride < clock.leads * clock.width else None,
    )


def graphs(board: Board, target: str) -> dict[str, pl.DataFrame]:
    """`source, target, weight` of each graph that the last window's models used, by its method."""
    experiment, window = board.experiment, board.experiment.windows[-1]
    found: dict[str, pl.DataFrame] = {}
    fits = [fit for fit in board.fits_of(target) if fit.level == "nodes" and fit.variant not in CONTROLS]
    fits = [fit for fit in fits if str(Task(window, fit)) not in board.left_out]
    for settings in dict.fromkeys(
        recipe.graph for fit in fits for recipe in fit.recipe.chain if recipe.graph
    ):
        folder = stored_graph(experiment, settings, target, int(experiment.origins(window)[0]))
        method = read_json(folder / "choice.json")["method"]
        found[f"{method} {len(found) + 1}" if method in found else method] = pl.read_parquet(
            folder / "edges.parquet"
        )
    return found


def outline_files(experiment: Experiment) -> list[Path]:
    """The one that the study names, or else those in the input folders and beside the data's files."""
    study = experiment.study
    if study.report.outline:
        return [study.report.outline]
    found: set[Path] = set()
    if experiment.data.series.coordinates is not None:
        for path in (*experiment.folders, *study.data.path):
            near = path.rglob("*") if path.is_dir() else path.parent.glob("*")
            found.update(file for file in near if file.suffix.lower() == ".geojson" and file.is_file())
    return sorted(found)[:_MOST_OUTLINES]


def outline(experiment: Experiment) -> Array | None:
    """Raises only for a file that the study names: one that was merely found may be of anything."""
    if experiment.study.report.outline:
        return read_outline(experiment.study.report.outline)
    coordinates = experiment.data.series.coordinates
    for path in outline_files(experiment):
        with suppress(DataError):
            if coordinates is not None and encloses(points := read_outline(path), coordinates):
                return points
    return None


def _worth_drawing(board: Board, scores: pl.DataFrame) -> list[str]:
    """The total, some groups, then the nodes with the largest errors."""
    leaves = board.hierarchy.leaves
    final = scores.filter(pl.col("model") == FINAL, pl.col("node").is_in(leaves))
    worst = final.sort("rmse", "node", descending=True)["node"].to_list()
    groups = board.hierarchy.names[len(leaves) : -1]
    return [TOTAL, *groups[:_MOST_GROUPS], *(worst or leaves)][:_MOST_SERIES]


def _describe(board: Board, target: str, name: str) -> tuple[str, str, str, bool]:
    study = board.experiment.study
    derived, plain = study.derived.get(target), name.removesuffix("@direct")
    parts = [_fit_named(board, term, name) for term in derived.terms] if derived else [None]
    by_parts = all(parts)
    fit = parts[0] if by_parts else _fit_named(board, target, plain)
    if fit is None:
        settings = study.combination
        learns = settings.online and not name.startswith("uniform") and settings.rule != "uniform"
        return (
            FINAL if name == FINAL else "aggregate",
            "the models' forecasts",
            "online weights" if learns else "fixed weights",
            False,
        )
    family = fit.recipe.spec.family
    if family in ("naive", "supplied"):
        return family, "own past" if family == "naive" else "made elsewhere", "none", False
    length = len([window for window in board.experiment.windows if window.last >= study.test[0]])
    updates = ("one fit" if length == 1 else f"{length} fits") + ", adapts" * fit.adapts
    role = "variant" if fit.variant and fit.name == plain else "model"
    return role, _inputs(board.experiment, fit) + "; by component" * by_parts, updates, _on_graph(fit)


def _fit_named(board: Board, target: str, name: str) -> Fit | None:
    """A mean of seeds is described by the first of them."""
    fits = [fit for fit in board.fits_of(target) if name in (fit.name, fit.parent)]
    return next((fit for fit in fits if fit.name == name), fits[0] if fits else None)


def _on_graph(fit: Fit) -> bool:
    """A network that is fitted on the total has one node."""
    return bool(fit.recipe.graph) and fit.level == "nodes"


def _inputs(experiment: Experiment, fit: Fit) -> str:
    recipe, weather = fit.recipe, experiment.data.weather
    read = _READS.get(recipe.spec.family, _GROUPS) - set(getattr(recipe.options, "without", ()))
    given = {name if name == "temperature" else "weather" for name in (weather.variables if weather else ())}
    parts = {
        "its own choice": recipe.spec.family == "own model",
        "total's past" if fit.level == "total" else "past": "history" in read,
        "calendar": "calendar" in read,
        "weather" if weather and weather.ahead else "past weather": read & given,
        f"{recipe.graph and recipe.graph.method} graph".removeprefix("default "): _on_graph(fit),
        f"errors of {recipe.base and recipe.base.model}": recipe.base,
    }
    return ", ".join(name for name, used in parts.items() if used)
