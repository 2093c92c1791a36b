"""Scores of every forecast over the test period, by node and in total, and how far they can be trusted."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.combination.conformal import LEVELS
from gtb_platform.evaluation import metrics
from gtb_platform.features.calendar import coverage_note
from gtb_platform.panel import TOTAL, Array
from gtb_platform.stages import significance
from gtb_platform.stages.board import Board, Rows
from gtb_platform.stages.final import FINAL, all_rows, final_quantiles
from gtb_platform.stages.steps import Steps
from gtb_platform.store import read_json, write_json

TABLES = ("scores", "leaderboard", "pairs", "leads", "intervals", "ablation", "seeds", "components")


def scoring(board: Board) -> Path:
    """A folder with a Parquet file for each of `TABLES` that applies, and `summary.json`."""

    def build(folder: Path) -> None:
        tables, notes, errors = defaultdict(list), _notes(board), {}
        for target in board.targets:
            steps, names = Steps(board, target), board.hierarchy.names
            totals: Rows = {}
            by_node = []
            for name, forecasts in all_rows(board, target).items():
                laid = steps.scored(forecasts)
                totals[name] = laid[..., -1].copy()
                scores = metrics.scores(laid, steps.reported, axis=(0, 1))
                by_node.append(pl.DataFrame({"model": name, "node": names, **scores}))
            actual = steps.reported[..., -1]
            errors[target] = totals[FINAL] - actual
            scored = pl.concat(by_node)
            ranks, pairs = significance.ranking(totals, actual)
            found = {
                "scores": scored.filter(pl.col("points") > 0),
                "leaderboard": _leaderboard(board, target, scored, ranks),
                "pairs": pairs,
                "leads": _by_lead(steps, totals),
                "intervals": _intervals(board, steps),
                "ablation": significance.graph_ablation(totals, actual),
                "seeds": significance.seed_spread(totals, actual),
                "components": _components(board, target, errors),
            }
            mode = "+".join(sorted(set(board.experiment.data.weather_modes(steps.origins))))
            for name, table in found.items():
                if len(table):
                    tables[name].append(
                        table.select(pl.lit(target).alias("target"), pl.all(), weather_mode=pl.lit(mode))
                    )
            notes += _partial_notes(target, found["leaderboard"])
            notes += _target_notes(board, steps) + significance.verdicts(target, found["ablation"])
        for name, parts in tables.items():
            pl.concat(parts, how="diagonal_relaxed").fill_nan(None).write_parquet(folder / f"{name}.parquet")
        write_json(folder / "summary.json", {"notes": notes, "left_out": board.left_out})

    folder = board.experiment.store.once("scores", board.key, build)
    study = board.experiment.study
    record = {"study": study.model_dump(mode="json", exclude_unset=True), "only": board.experiment.only}
    board.experiment.store.note(f"results/{study.name}", board.key, record)
    return folder


def table(board: Board, name: str) -> pl.DataFrame:
    """One of `TABLES`; empty where it does not apply."""
    path = scoring(board) / f"{name}.parquet"
    return pl.read_parquet(path) if path.exists() else pl.DataFrame()


def notes(board: Board) -> list[str]:
    """What a reader of the scores should know: what was left out, masked or stale."""
    return read_json(scoring(board) / "summary.json")["notes"]


def _leaderboard(board: Board, target: str, scores: pl.DataFrame, ranks: pl.DataFrame) -> pl.DataFrame:
    facts = [
        {"model": fit.name, "family": fit.recipe.spec.family, "adapts": fit.adapts, "note": fit.note}
        | board.facts(fit)
        for fit in board.fits_of(target)
    ]
    total = scores.filter(pl.col("node") == TOTAL).drop("node").join(ranks, on="model", how="left")
    if facts:
        direct = {name.removesuffix("@direct"): name for name in total["model"] if name.endswith("@direct")}
        described = pl.DataFrame(facts, schema_overrides={"note": pl.String})
        total = total.join(described.with_columns(pl.col("model").replace(direct)), on="model", how="left")
    # A forecast of a few easy days must not pass for the best.
    total = total.with_columns(partial=pl.col("points") < significance.NEARLY_ALL * pl.max("points"))
    return total.fill_nan(None).sort("partial", "rmse", "model", nulls_last=True)


def _partial_notes(target: str, leaderboard: pl.DataFrame) -> list[str]:
    rows = leaderboard.filter(pl.col("partial")).drop_nulls(["rmse", "final_rmse_on_its_points"])
    return [
        f"{target}: {row['model']} covers only {row['points']:,} points and is ranked last. On them its RMSE is "
        f"{row['rmse']:.4g}, and final's {row['final_rmse_on_its_points']:.4g}."
        for row in rows.head(10).iter_rows(named=True)
    ]


def _by_lead(steps: Steps, totals: Rows) -> pl.DataFrame:
    """Lead 1 is the first day of the horizon, or its first step."""
    clock = steps.board.experiment.data.clock
    leads = steps.slots // (clock.width if clock.day_ahead else 1) + 1
    forecasts = np.stack(list(totals.values()))
    return pl.concat(
        pl.DataFrame(
            {"model": list(totals), "lead": lead}
            | metrics.scores(forecasts[:, leads == lead], steps.reported[..., -1][leads == lead])
        )
        for lead in range(1, leads.max() + 1)
    )


def _intervals(board: Board, steps: Steps) -> pl.DataFrame:
    levels = final_quantiles(board, steps.target)
    bands = np.stack([steps.scored(level, levels[len(levels) // 2]) for level in levels])
    wide, narrow = (100 * metrics.coverage(bands[k], bands[-1 - k], steps.reported, (0, 1)) for k in (0, 1))
    pinball = metrics.pinball(bands, steps.reported, LEVELS, axis=(0, 1)).mean(axis=0)
    banded = metrics.points(bands[0], steps.reported, (0, 1))
    columns = {"coverage_90": wide, "coverage_80": narrow, "pinball": pinball, "banded": banded}
    return pl.DataFrame({"node": board.hierarchy.names, **columns})


def _components(board: Board, target: str, errors: dict[str, Array]) -> pl.DataFrame:
    """Each share is the component's covariance with the whole error, so the shares sum to 100."""
    derived = board.experiment.study.derived.get(target)
    if not derived or not set(derived.terms) <= set(errors):
        return pl.DataFrame()
    parts = np.stack([sign * errors[name] for name, sign in derived.terms.items()]).astype(float)
    parts = parts[:, np.isfinite(parts).all(axis=0)]
    if not parts.size:
        return pl.DataFrame()
    whole = parts.sum(axis=0)
    columns = {
        "rmse": np.sqrt((parts**2).mean(axis=1)),
        "share": 100 * metrics.ratio(parts @ whole, whole @ whole),
    }
    return pl.DataFrame({"component": list(derived.terms), **columns})


def _notes(board: Board) -> list[str]:
    study, by_reason = board.experiment.study, defaultdict(list)
    for task, reason in board.left_out.items():
        by_reason[reason].append(task)
    found = [
        f"Left out: {', '.join(tasks[:6])}{f' and {len(tasks) - 6} more' * (len(tasks) > 6)}. {reason}"
        for reason, tasks in by_reason.items()
    ]
    wanted = {fit.target for fit in board.experiment.fits}
    wanted |= {name for name, derived in study.derived.items() if set(derived.terms) <= wanted}
    found += [
        f"There is no forecast of {name}." for name in study.targets if name in wanted - set(board.targets)
    ]
    return found + list(filter(None, [coverage_note(study.data.country, study.test[1])]))


def _target_notes(board: Board, steps: Steps) -> list[str]:
    nodes, found = len(board.hierarchy.leaves), []
    active = ~board.idle(steps.target)[board.tested]
    if blank := int(
        (np.isnan(steps.reported[..., :nodes]) & (steps.slots >= 0)[..., None] & active[:, None]).sum()
    ):
        found.append(f"{steps.target}: {blank:,} missing or faulty values in the test period are not scored.")
        if board.metered(steps.target):
            found[-1] += " Sums are scored over the meters that reported."
    if idle := int((~active).any(axis=0).sum()):
        found.append(
            f"{steps.target}: {idle:,} nodes were out of service at some origins, and not forecast there."
        )
    if stale := int((stale_nodes(board, steps.target) & active).any(axis=1).sum()):
        found.append(
            f"{steps.target}: at {stale:,} origins some node's history was stale, or too old to forecast."
        )
    return found


def stale_nodes(board: Board, target: str) -> Array:
    """[tested origin, node]: the last known value is over a quarter of a short season older than it should be."""
    return board.silence(target)[board.tested] > board.experiment.data.clock.seasons[0] // 4
