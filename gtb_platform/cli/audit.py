"""`gtb audit`, and the benchmarks' own scores after `gtb run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gtb_platform.cli.arguments import Changes, Inputs, StudyName, open_experiment

if TYPE_CHECKING:
    from gtb_platform.stages.board import Board

_SHOWN_STEPS = ("3", "6")
"""Besides the last step and the mean: a quarter and half an hour ahead, as traffic papers print them."""


def audit(
    study: StudyName,
    inputs: Inputs = None,
    changes: Changes = None,
    experiments: Annotated[
        list[str] | None,
        typer.Option(
            "--experiment", metavar="NAME", help="Also run `differencing` or `heterogeneity`: minutes."
        ),
    ] = None,
) -> None:
    """Tell whether a study's data needs a graph: seasonality, memory, neighbours and differencing."""
    from gtb_platform.cli.display import say, show
    from gtb_platform.errors import StudyError, suggest
    from gtb_platform.stages.audit.diagnose import diagnosis, headings, write_page
    from gtb_platform.stages.audit.experiments import TRIALS

    for name in set(experiments or ()) - set(TRIALS):
        raise StudyError(f"There is no experiment '{name}'. {suggest(name, TRIALS)}")
    experiment = open_experiment(study, inputs, changes)
    for target, found in diagnosis(experiment).items():
        say(f"{experiment.study.name}: {target}")
        for paragraph in found["verdict"]:
            say(f"- {paragraph}")
    tables = {
        spec.title: spec.run(experiment) for name, spec in TRIALS.items() if name in (experiments or ())
    }
    for title, table in tables.items():
        show(table, headings(table), f"\n{title}")
    say(f"Audit: {write_page(experiment, tables)}")


def print_benchmark_scores(board: Board) -> None:
    """Prints nothing for a study that is not a benchmark."""
    import polars as pl

    from gtb_platform.cli.display import show
    from gtb_platform.stages.audit import benchmark_scores

    scores = benchmark_scores(board)
    if scores.is_empty():
        return
    width = board.experiment.data.clock.width
    columns = {"model": "model", "mse": "MSE", "mse_deviation": "+- over seeds", "mae": "MAE", "rmse": "RMSE"}
    columns |= {"mape": "MAPE %", "points": "points"}
    for (units, horizon), rows in scores.partition_by("units", "horizon", as_dict=True).items():
        if not horizon.isdigit() or horizon in (*_SHOWN_STEPS, str(width)):
            decimals = pl.col("mse").map_elements("{:.4f}".format, pl.String)
            title = f"\nPooled over the nodes, missing values masked. Units: {units}. Horizon: {horizon}."
            show(rows.sort("mse", nulls_last=True).with_columns(decimals), columns, title)
