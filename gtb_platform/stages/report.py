"""A study's report: built once for each state of its results, and kept beside those of other settings."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.reports import audit, errors, explanations, published, quality, ranking
from gtb_platform.reports.maps import Atlas
from gtb_platform.reports.page import ASSETS, Block, Choice, Page, Section, Table, Text, weather_fact
from gtb_platform.reports.results import Results
from gtb_platform.stages import explanation, report_inputs
from gtb_platform.stages.audit import benchmark_scores, diagnosis
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.scoring import notes
from gtb_platform.store import code_version, digest, file_digest, replacing
from gtb_platform.study.study import Study

MOST_BYTES = 9_500_000
"""The zoomable series get what the rest of the page leaves of this."""
_CODE = ("reports", "audit", "sources/benchmarks", "stages/report", "stages/report_inputs", "stages/audit")


def report(board: Board) -> Path:
    """`reports/<study>/index.html`: a copy of `kept_report`, until another run's takes its place."""
    kept = kept_report(board)
    index = kept.with_name("index.html")
    if not index.exists() or file_digest(index) != file_digest(kept):
        with replacing(index) as draft:
            shutil.copyfile(kept, draft)
    return index


def kept_report(board: Board) -> Path:
    """The report of these results, under a name that no other results have."""
    study, explained = board.experiment.study, explanation.explanations(board)
    name = f"{study.test[0]}_{study.test[1]}_{_key(board, explained)[:12]}.html"
    kept = board.experiment.store.home / "reports" / study.name / name
    if not kept.exists():
        with replacing(kept) as draft:
            draft.write_text(_page(board, explained).html(), encoding="utf-8")
    return kept


def summaries(experiment: Experiment) -> quality.Summaries:
    return {
        "series": experiment.ingested("series").summary,
        "weather": experiment.ingested("weather").summary,
    }


def origin_of(study: Study) -> str:
    """When a day-ahead forecast is issued."""
    return f"{study.origin:%H:%M} the day before" if study.origin.hour or study.origin.minute else "midnight"


def _key(board: Board, explained: explanation.Explanations) -> str:
    experiment = board.experiment
    files = [*sorted(ASSETS.iterdir()), *report_inputs.outline_files(experiment)]
    return digest(
        board.key,
        explained.folders,
        explained.notes,
        experiment.study.model_dump_json(),
        summaries(experiment),
        [path.is_file() and file_digest(path) for path in files],
        code_version(*_CODE, libraries=("plotly",)),
    )


def _page(board: Board, explained: explanation.Explanations) -> Page:
    experiment, study = board.experiment, board.experiment.study
    everything = [report_inputs.results(board, target) for target in board.targets]
    remarks = [*notes(board), *explained.notes]
    try:
        outline = report_inputs.outline(experiment)
    except DataError as error:
        outline, remarks = None, [*remarks, str(error)]
    try:
        audited = diagnosis(experiment)
    except Exception as error:  # Whatever stops the audit, the scores still deserve their page.
        audited, remarks = {}, [*remarks, f"The data is not audited. {error}"]
    sections = [
        Section("Benchmark scores", audit.benchmark(benchmark_scores(board))),
        Section("All targets", ranking.overview(everything)),
    ]
    for results in everything:
        sections += _sections(board, results, explained.frames(results.target))
        if results.target in audited:
            sections.append(Section("Audit", audit.diagnosis(audited[results.target]), results.target))
    sections += [
        Section("Notes", [Text(remark, "plain") for remark in remarks]),
        Section("Data quality", quality.findings(summaries(experiment))),
    ]
    page = Page(
        study.name, study.description, _facts(board, everything[0]), sections, study.synthetic, outline
    )
    room = (MOST_BYTES - len(page.html().encode())) // len(everything)
    series = {results.target: errors.forecasts(results, room) for results in everything}
    filled = [
        replace(part, blocks=series[part.target]) if part.target and part.title == "Forecast" else part
        for part in sections
    ]
    return replace(page, sections=filled)


def _facts(board: Board, results: Results) -> list[tuple[str, str]]:
    study, clock = board.experiment.study, board.experiment.data.clock
    span = partial(report_inputs.span, clock)
    return [
        ("Test period", f"{study.test[0]} to {study.test[1]}, {results.origins:,} origins"),
        weather_fact(results.leaders["weather_mode"][0].split("+")),
        (
            "Origin",
            f"{origin_of(study)}, {clock.timezone}" if clock.day_ahead else f"every {span(clock.stride)}",
        ),
        ("Horizon", f"{span(clock.leads * clock.width)} in steps of {span(1)}"),
        ("Nodes", f"{len(results.nodes):,}"),
    ]


def _sections(board: Board, results: Results, explained: dict[str, explanation.Frames]) -> list[Section]:
    study, graphs = board.experiment.study, report_inputs.graphs(board, results.target)
    atlas = Atlas.of(
        results.nodes, board.experiment.data.series.coordinates, next(iter(graphs.values()), None)
    )
    # On a derived target the plain name is that of the components' sum, which is not the model explained.
    listed = set(results.leaders["model"])
    explained = {
        name + "@direct" * (f"{name}@direct" in listed): frames for name, frames in explained.items()
    }
    headline = ranking.headline(results)
    if board.left_out:
        headline.append(Text(f"{len(board.left_out):,} fits are left out: see the notes.", "warning"))
    beside = published.comparison(study.report, results.target, results.tables)
    caption = Text(published.caption(study.report, study.test), "verdict")
    parts: dict[str, list[Block]] = {
        "Summary": headline,
        "Forecast": [],  # Filled last, in the room that the rest leaves.
        "Leaderboard": ranking.leaderboard(results),
        "Published figures": [caption, Table(beside, published.COLUMNS)] if len(beside) else [],
        "Daily peak": errors.peaks(results),
        "Weights": errors.weights(results),
        "Errors": errors.breakdown(results),
        "Coverage": errors.coverage(results),
        "Maps": _maps(results, atlas, graphs),
        "Graph ablation": ranking.ablation(results),
        "Effects": explanations.effects(explained, results.unit),
        "Edges": explanations.edges(explained, atlas),
    }
    return [Section(title, blocks, results.target) for title, blocks in parts.items()]


def _maps(results: Results, atlas: Atlas, graphs: dict[str, pl.DataFrame]) -> list[Block]:
    if len(results.nodes) < 2:
        return []
    nmae, rmse = errors.node_scores(results).select("nmae", "rmse").to_numpy().T
    blocks: list[Block] = [atlas.nodes("Error of final at each node, relative to its size", nmae, "NMAE %")]
    if graphs:
        drawn = {
            name: [
                atlas.edges(
                    f"Edges of the last window's {name} graph".replace(" default", ""), edges, "weight"
                )
            ]
            for name, edges in graphs.items()
        }
        blocks.append(Choice("Graph", drawn, wide=False))
    else:
        blocks.append(atlas.nodes("Error of final at each node", rmse, f"RMSE {results.unit}"))
    if np.isnan(nmae).any():
        blocks.append(Text("A dark grey node has no score: its values are missing, or all zero."))
    if not atlas.geographic:
        order = "linked ones lie close" if graphs else "they are in the data's order"
        blocks.append(Text(f"The nodes have no coordinates, so {order}. Point at one for its name."))
    return blocks
