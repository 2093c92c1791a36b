"""A study's report: built once for each state of its results, and kept beside those of other settings."""

import shutil
from pathlib import Path

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.reports import errors, published, quality, ranking
from gtb_platform.reports.maps import Atlas
from gtb_platform.reports.page import ASSETS, Block, Choice, Page, Section, Table, Text
from gtb_platform.reports.results import Results
from gtb_platform.stages import report_inputs
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.scoring import notes
from gtb_platform.store import code_version, digest, file_digest, replacing
from gtb_platform.study.study import Study

_SERIES_BYTES = 5_500_000
"""For the zoomable series of all targets. With the charting library and the rest, a report is under 10 MB."""
_WEATHER = {
    "observed": "observed (the real weather ahead: an optimistic bound)",
    "forecast": "forecast (as issued before each origin)",
    "none": "none (nothing of the period forecast)",
}


def report(board: Board) -> Path:
    """`reports/<study>/index.html`, which is a copy of the file that these results keep for good."""
    experiment = board.experiment
    study, folder = experiment.study, experiment.store.home / "reports" / experiment.study.name
    kept, index = folder / f"{study.test[0]}_{study.test[1]}_{_key(board)[:12]}.html", folder / "index.html"
    with experiment.store.lock(f"report-{study.name}"):
        if not kept.exists():
            with replacing(kept) as draft:
                draft.write_text(_page(board).html(), encoding="utf-8")
        if not index.exists() or file_digest(index) != file_digest(kept):
            with replacing(index) as draft:
                shutil.copyfile(kept, draft)
    return index


def summaries(experiment: Experiment) -> quality.Summaries:
    return {
        "series": experiment.ingested("series").summary,
        "weather": experiment.ingested("weather").summary,
    }


def origin_of(study: Study) -> str:
    """When a day-ahead forecast is issued."""
    return f"{study.origin:%H:%M} the day before" if study.origin.hour or study.origin.minute else "midnight"


def _key(board: Board) -> str:
    experiment = board.experiment
    files = [*sorted(ASSETS.iterdir()), *report_inputs.outline_files(experiment)]
    return digest(
        board.key,
        experiment.study.model_dump_json(),
        summaries(experiment),
        [path.is_file() and file_digest(path) for path in files],
        code_version("reports", libraries=("plotly",)),
    )


def _page(board: Board) -> Page:
    experiment, study = board.experiment, board.experiment.study
    everything = [report_inputs.results(board, target) for target in board.targets]
    remarks = notes(board)
    try:
        outline = report_inputs.outline(experiment)
    except DataError as error:
        outline, remarks = None, [*remarks, str(error)]
    sections = [Section("All targets", ranking.overview(everything))]
    for results in everything:
        sections += _sections(board, results)
    sections += [
        Section("Notes", [Text(remark, "plain") for remark in remarks]),
        Section("Data quality", quality.findings(summaries(experiment))),
    ]
    return Page(
        study.name, study.description, _facts(board, everything[0]), sections, study.synthetic, outline
    )


def _facts(board: Board, results: Results) -> list[tuple[str, str]]:
    study, clock = board.experiment.study, board.experiment.data.clock
    modes = results.leaders["weather_mode"][0].split("+")
    minutes = clock.step.astype("timedelta64[m]").astype(int)
    step = f"{minutes // 1440} d" if minutes >= 1440 else f"{minutes} min"
    return [
        ("Test period", f"{study.test[0]} to {study.test[1]}, {results.origins:,} origins"),
        ("Weather", " and ".join(_WEATHER[mode] for mode in modes)),
        (
            "Origin",
            f"{origin_of(study)}, {clock.timezone}" if clock.day_ahead else f"every {clock.stride} x {step}",
        ),
        ("Horizon", f"{clock.leads} d in steps of {step}" if clock.day_ahead else f"{clock.width} x {step}"),
        ("Nodes", f"{len(results.nodes):,}"),
    ]


def _sections(board: Board, results: Results) -> list[Section]:
    study, graphs = board.experiment.study, report_inputs.graphs(board, results.target)
    atlas = Atlas.of(
        results.nodes, board.experiment.data.series.coordinates, next(iter(graphs.values()), None)
    )
    headline = ranking.headline(results)
    if board.left_out:
        headline.append(Text(f"{len(board.left_out):,} fits are left out: see the notes.", "warning"))
    beside = published.comparison(study.report, results.target, results.tables)
    caption = published.caption(study.report, study.test)
    parts = {
        "Summary": headline,
        "Forecast": errors.forecasts(results, _SERIES_BYTES // len(board.targets)),
        "Leaderboard": ranking.leaderboard(results),
        "Published figures": [Text(caption, "verdict"), Table(beside, published.COLUMNS)]
        if len(beside)
        else [],
        "Daily peak": errors.peaks(results),
        "Weights": errors.weights(results),
        "Errors": errors.breakdown(results),
        "Coverage": errors.coverage(results),
        "Maps": _maps(results, atlas, graphs),
        "Graph ablation": ranking.ablation(results),
    }
    return [Section(title, blocks, results.target) for title, blocks in parts.items()]


def _maps(results: Results, atlas: Atlas, graphs: dict[str, pl.DataFrame]) -> list[Block]:
    if len(results.nodes) < 2:
        return []
    nmae = errors.node_scores(results)["nmae"].to_numpy()
    blocks: list[Block] = [atlas.nodes("Error of final at each node, relative to its size", nmae, "NMAE %")]
    if graphs:
        drawn = {
            name: [atlas.edges(f"Edges of the last window's graph ({name})", edges, "weight")]
            for name, edges in graphs.items()
        }
        blocks.append(Choice("Graph", drawn, wide=False))
    if not atlas.geographic:
        order = "linked ones lie close" if graphs else "they are in the data's order"
        blocks.append(Text(f"The nodes have no coordinates, so {order}. Point at one for its name."))
    return blocks
