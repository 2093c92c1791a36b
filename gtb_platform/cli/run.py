"""`gtb run`"""

from typing import TYPE_CHECKING, Annotated

import typer

from gtb_platform.cli.arguments import Changes, Inputs, Out, StudyName, open_experiment

if TYPE_CHECKING:
    from gtb_platform.stages.board import Board

_DOING = {"prepare": "Reading and checking the data", "fit": "Fitting", "results": "Combining and scoring"}
_LEADERS = {
    "model": "model",
    "rmse": "RMSE",
    "rmse_error": "+-",
    "mae": "MAE",
    "nmae": "NMAE %",
    "mape": "MAPE %",
    "smape": "sMAPE %",
    "bias": "bias",
    "points": "points",
    "in_confidence_set": "among the best",
}


def run(
    study: StudyName,
    inputs: Inputs = None,
    test: Annotated[str | None, typer.Option(metavar="FROM..TO", help="Local dates, both included.")] = None,
    models: Annotated[str, typer.Option(metavar="A,B", help="Run just these models.")] = "",
    changes: Changes = None,
    out: Out = None,
) -> None:
    """Backtest a study through Dagster, and print its scores."""
    from gtb_platform.cli.display import progress, say
    from gtb_platform.orchestration.launch import backtest
    from gtb_platform.stages.board import Board
    from gtb_platform.stages.export import check_destination, forecast_frames, write_frames
    from gtb_platform.store import digest

    if out:
        check_destination(out)
    changes = [*(changes or ()), *([f"test={test}"] if test else ())]
    experiment = open_experiment(study, inputs, changes, models.replace(",", " ").split())
    with progress(len(experiment.fits) * len(experiment.study.schedule)) as advance:
        backtest(
            experiment,
            digest(experiment.study)[:6] if changes else "",
            lambda job: advance(_DOING[job], 0),
            lambda done: advance("" if done.reused else f"{done.task}{' FAILED' * bool(done.error)}", 1),
        )
    board = Board(experiment)
    _print_scores(board)
    if out:
        write_frames(forecast_frames(board), out)
        say(f"Forecasts: {out}")


def _print_scores(board: "Board") -> None:
    import polars as pl

    from gtb_platform.cli.display import say, show
    from gtb_platform.panel import TOTAL
    from gtb_platform.stages.scoring import notes, scoring, table

    study, leaders = board.experiment.study, table(board, "leaderboard")
    origin = (
        f"{study.origin:%H:%M} the day before" if study.origin.hour or study.origin.minute else "midnight"
    )
    for (target, mode), rows in leaders.partition_by("target", "weather_mode", as_dict=True).items():
        title = f"{study.name}{' (SYNTHETIC data)' * study.synthetic}: total {target}, {study.test[0]}..{study.test[1]}"
        title += f", weather {mode}" + f", origin {origin}" * board.experiment.data.clock.day_ahead
        show(rows, _LEADERS, "\n" + title)
        if "note" in rows.columns:
            for model, note in rows.drop_nulls("note").select("model", "note").iter_rows():
                say(f"{model}: {note}")
    bands = {
        "target": "final",
        "coverage_90": "in q05-q95 %",
        "coverage_80": "in q10-q90 %",
        "pinball": "pinball",
    }
    show(table(board, "intervals").filter(pl.col("node") == TOTAL), bands)
    if board.experiment.data.clock.leads > 1:
        leads = table(board, "leads").filter(pl.col("model") == "final")
        show(leads, {"target": "final", "lead": "days ahead", "rmse": "RMSE", "mape": "MAPE %"})
    for name in ("components", "seeds", "ablation"):
        if len(found := table(board, name)):
            columns = {
                column: column.replace("_", " ") for column in found.columns if column != "weather_mode"
            }
            show(found, columns, name.capitalize())
    for note in notes(board):
        say(note)
    say(f"Tables: {scoring(board)}")
