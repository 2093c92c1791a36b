"""Which differences between forecasts of the total are more than chance. Arrays are [origin, step]."""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from gtb_platform.evaluation import metrics
from gtb_platform.evaluation.bootstrap import ablation, bootstrap, seed_interval
from gtb_platform.evaluation.significance import confidence_set, diebold_mariano, holm
from gtb_platform.panel import Array
from gtb_platform.stages.board import Rows
from gtb_platform.stages.final import FINAL
from gtb_platform.stages.plan import CONTROLS

NEARLY_ALL = 0.95
"""Joint tests use the points that all share, so a forecast with fewer than this share stays out of them."""
_ALL = "all"


def ranking(totals: Rows, actual: Array) -> tuple[pl.DataFrame, pl.DataFrame]:
    """By model: bootstrap errors, the 90% confidence set and the test against `final`. And every pair's test."""
    points = {name: metrics.points(values, actual, (0, 1)) for name, values in totals.items()}
    others = [name for name in totals if name != FINAL]
    against = [
        diebold_mariano(np.stack([totals[name], totals[FINAL]]), actual).p_value[0, 1] for name in others
    ]
    same = [
        metrics.rmse(np.where(np.isnan(totals[n]), np.nan, totals[FINAL]), actual, (0, 1)) for n in others
    ]
    ranks = pl.DataFrame(
        {
            "model": others,
            "final_rmse_on_its_points": np.array(same),
            "p_against_final": holm(np.array(against)),
        }
    )
    if not max(points.values()):
        return ranks, pl.DataFrame()
    names = [name for name in totals if points[name] >= NEARLY_ALL * max(points.values())]
    stack = np.stack([totals[name] for name in names])
    spread, members = bootstrap(stack, actual), confidence_set(stack, actual)
    joint = {
        "model": names,
        "rmse_error": spread.standard_error,
        "rmse_low": spread.low,
        "rmse_high": spread.high,
        "mape_error": bootstrap(stack, actual, "mape").standard_error,
        "smape_error": bootstrap(stack, actual, "smape").standard_error,
        "in_confidence_set": members.members,
        "p_confidence_set": members.p_value,
    }
    first, second = np.triu_indices(len(names), 1)
    pairs = []
    for loss in ("square", "absolute", "percentage"):
        test = diebold_mariano(stack, actual, loss)
        figures = {"statistic": test.statistic, "p_value": test.p_value, "p_holm": test.p_holm}
        labels = {
            "model": np.array(names)[first],
            "other": np.array(names)[second],
            "loss": [loss] * len(first),
        }
        pairs.append(pl.DataFrame(labels | {name: values[first, second] for name, values in figures.items()}))
    return pl.DataFrame(joint).join(ranks, on="model", how="full", coalesce=True), pl.concat(pairs)


def graph_ablation(totals: Rows, actual: Array) -> pl.DataFrame:
    """RMSE on the chosen graph and on each control, by network and over `all` of them. A gain favours the graph."""
    rows = []
    for control in CONTROLS:
        names = [name for name in totals if _variant(name, control) in totals]
        for label, members in ({name: [name] for name in names} | ({_ALL: names} if names else {})).items():
            # A control has one seed, so it is paired with that seed and not with a mean of several.
            chosen = np.stack([totals[_first_seed(name, totals)] for name in members])
            plain = np.stack([totals[_variant(name, control)] for name in members])
            test = ablation(chosen, plain, actual)
            rows.append(
                {
                    "control": control,
                    "model": label,
                    "rmse": float(metrics.rmse(chosen, actual, (1, 2)).mean()),
                    "control_rmse": float(metrics.rmse(plain, actual, (1, 2)).mean()),
                    "gain": test.mean.value,
                    "median_gain": test.median,
                    "wins": test.wins,
                    "pairs": len(members),
                    "p_value": test.mean.p_value,
                }
            )
    return pl.DataFrame(rows)


def verdicts(target: str, ablations: pl.DataFrame) -> list[str]:
    sentences = []
    for row in ablations.iter_rows(named=True):
        if row["model"] == _ALL:
            clear = row["p_value"] < 0.05
            verdict = "shows no clear gain" if not clear else "helps" if row["gain"] > 0 else "hurts"
            sentences.append(
                f"{target}: the graph {verdict} against the {row['control']} graph (RMSE {row['rmse']:.4g} against "
                f"{row['control_rmse']:.4g}, better in {row['wins']} of {row['pairs']}, p = {row['p_value']:.2g})."
            )
    return sentences


def seed_spread(totals: Rows, actual: Array) -> pl.DataFrame:
    """The expected RMSE of one training run, with an interval that joins seed and sampling variation."""
    runs = defaultdict(list)
    for name, values in totals.items():
        parent, found, rest = name.partition("@seed")
        if found:
            runs[parent + rest.lstrip("0123456789")].append(values)
    intervals = {name: seed_interval(np.stack(values), actual) for name, values in runs.items()}
    return pl.DataFrame(
        {
            "model": name,
            "seeds": len(runs[name]),
            "rmse": joined.value,
            "seed_deviation": joined.run_deviation,
            "sampling_error": joined.sampling_error,
            "low": joined.low,
            "high": joined.high,
        }
        for name, joined in intervals.items()
    )


def _first_seed(name: str, totals: Rows) -> str:
    seeds = (other for other in totals if re.sub(r"(?<=@seed)\d+", "", other) == _variant(name, "seed"))
    return next(seeds, name)


def _variant(name: str, variant: str) -> str:
    """`X@identity` of `X`, and `X@identity@direct` of `X@direct`."""
    parent, at, rest = name.partition("@")
    return f"{parent}@{variant}{at}{rest}"
