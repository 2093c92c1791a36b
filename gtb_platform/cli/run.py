"""`gtb run`"""

from typing import TYPE_CHECKING, Annotated

import typer

from gtb_platform.cli.arguments import Changes, Inputs, Out, StudyName, open_experiment

if TYPE_CHECKING:
    import polars as pl

    from gtb_platform.stages.board import Board

_MOST_ROWS = 30
_FIRST_ROWS = 15
_DOING = {
    "prepare": "Reading and checking the data",
    "fit": "Fitting",
    "results": "Combining, scoring and explaining",
}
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
    """Backtest a study through Dagster, print its scores and write its report."""
    from gtb_platform.cli.audit import print_benchmark_scores
    from gtb_platform.cli.display import progress, say
    from gtb_platform.errors import GtbError
    from gtb_platform.orchestration.launch import backtest
    from gtb_platform.stages.board import Board
    from gtb_platform.stages.export import check_destination, forecast_frames, write_frames
    from gtb_platform.stages.report import report

    if out:
        check_destination(out)
    changes = [*(changes or ()), *([f"test={test}"] if test else ())]
    experiment = open_experiment(study, inputs, changes, models.replace(",", " ").split())
    board, jobs, failure = Board(experiment), [], None
    with progress(len(experiment.fits) * len(experiment.study.schedule)) as advance:

        def start(job: str) -> None:
            jobs.append(job)
            advance(_DOING[job], 0)

        try:
            backtest(
                experiment,
                " ".join(changes),
                start,
                lambda done: advance("" if done.reused else f"{done.task}{' FAILED' * bool(done.error)}", 1),
            )
        except GtbError as error:
            # What fails after the scores are stored costs only the report.
            if "results" not in jobs or not experiment.store.has("scores", board.key):
                raise
            failure = error
    _print_scores(board)
    print_benchmark_scores(board)
    _print_notes(board)
    if out:
        write_frames(forecast_frames(board), out)
        say(f"Forecasts: {out}")
    say(f"No report was written: {failure}" if failure else f"Report: {report(board)}")


def _print_scores(board: Board) -> None:
    import polars as pl

    from gtb_platform.cli.display import say, show
    from gtb_platform.panel import TOTAL
    from gtb_platform.reports import published, ranking
    from gtb_platform.stages.report import origin_of
    from gtb_platform.stages.report_inputs import tables
    from gtb_platform.stages.scoring import table

    study = board.experiment.study
    for target in board.targets:
        found = tables(board, target)
        leaders = found["leaderboard"]
        title = f"{study.name}{' (SYNTHETIC data)' * study.synthetic}: total {target}, "
        title += f"{study.test[0]}..{study.test[1]}, weather {leaders['weather_mode'][0]}"
        _print_leaders(
            leaders, title + f", origin {origin_of(study)}" * board.experiment.data.clock.day_ahead
        )
        say(ranking.verdict(leaders, len(board.origins[board.tested])))
        if len(beside := published.comparison(study.report, target, found)):
            show(beside, published.COLUMNS, "\n" + published.caption(study.report, study.test))
    bands = {
        "target": "final",
        "coverage_90": "in q05-q95 %",
        "coverage_80": "in q10-q90 %",
        "pinball": "pinball",
        "banded": "points",
    }
    show(table(board, "intervals").filter(pl.col("node") == TOTAL), bands)
    if board.experiment.data.clock.leads > 1:
        leads = table(board, "leads").filter(pl.col("model") == "final")
        show(leads, {"target": "final", "lead": "days ahead", "rmse": "RMSE", "mape": "MAPE %"})
    for name, columns in {
        "components": ranking.COMPONENTS,
        "seeds": ranking.SEEDS,
        "ablation": ranking.ABLATION,
    }.items():
        if len(rows := table(board, name)):
            rows = ranking.without_repeats(rows) if name == "ablation" else rows
            show(rows, {"target": "Target", **columns}, name.capitalize())


def _print_leaders(leaders: pl.DataFrame, title: str) -> None:
    """In a long list, graph networks past the first rows get only their name and RMSE."""
    import polars as pl

    from gtb_platform.cli.display import console, say, show
    from gtb_platform.reports.page import number

    brief = (pl.len() > _MOST_ROWS) & (pl.int_range(pl.len()) >= _FIRST_ROWS) & pl.col("on_graph")
    show(leaders.filter(~brief), _LEADERS, "\n" + title)
    if rest := leaders.filter(brief).select("model", "rmse").rows():
        listed = ", ".join(f"{model} {number(rmse)}" for model, rmse in rest)
        console().print(f"RMSE of {len(rest)} more graph networks: {listed}.", width=110)
    if "note" in leaders.columns:
        for model, note in leaders.select("model", "note").drop_nulls().rows():
            say(f"{model}: {note}")


def _print_notes(board: Board) -> None:
    from gtb_platform.cli.display import say
    from gtb_platform.reports.quality import one_line, reading_notes
    from gtb_platform.stages.explanation import explanations
    from gtb_platform.stages.report import summaries
    from gtb_platform.stages.scoring import notes, scoring

    read = summaries(board.experiment)
    for note in (*notes(board), *explanations(board).notes, *reading_notes(read), one_line(read)):
        say(note)
    say(f"Tables: {scoring(board)}")
