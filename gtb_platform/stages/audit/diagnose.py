"""A study's diagnosis: stored once for its data and graph, and written out as a page."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gtb_platform.audit.calendar import usual_window
from gtb_platform.audit.verdict import verdict
from gtb_platform.errors import DataError, GtbError
from gtb_platform.graphs import Graph, build_graph, resolve_method
from gtb_platform.quality.differencing import differencing
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.graphs import evidence, graph_key
from gtb_platform.store import code_version, digest, read_json, replacing, write_json
from gtb_platform.study.graph import GraphSettings

_FROM_THE_SERIES = ("correlation", "precision", "dtw", "gl3sr")
_LEGEND = (
    "Lines are medians over the nodes, and bands run from the 5th to the 95th percentile. White noise would keep a "
    "correlation between the dotted levels 95% of the time."
)


def diagnosis(experiment: Experiment) -> dict[str, dict[str, Any]]:
    """By target, what `audit.diagnosis.diagnose` gives, with `differencing` and the `verdict`'s paragraphs."""
    return {target: _stored(experiment, target) for target in experiment.study.targets}


def write_page(experiment: Experiment, tables: Mapping[str, pl.DataFrame]) -> Path:
    """The report's audit alone, with the experiments' `tables` by title."""
    from gtb_platform.reports import audit
    from gtb_platform.reports.page import Page, Section, Table

    study = experiment.study
    sections = [Section(target, audit.diagnosis(found)) for target, found in diagnosis(experiment).items()]
    sections += [Section(title, [Table(table, headings(table))]) for title, table in tables.items()]
    path = experiment.store.home / "reports" / study.name / "audit.html"
    with replacing(path) as draft:
        page = Page(f"Audit of {study.name}", _LEGEND, (), sections, study.synthetic)
        draft.write_text(page.html(), encoding="utf-8")
    return path


def headings(table: pl.DataFrame) -> dict[str, str]:
    return {name: name.replace("_", " ") for name in table.columns}


def _stored(experiment: Experiment, target: str) -> dict[str, Any]:
    study, data = experiment.study, experiment.data
    clock, origin = data.clock, _cut(experiment, target)
    # Day-ahead features reach back to the same slot eight days before.
    window = study.audit.window or usual_window(clock) * (8 if clock.day_ahead else 1)
    lags = study.audit.lags or 3 * window
    lead = data.dataset(target).gap + (clock.width + 1) // 2
    # Controls tell nothing of the neighbours, and `auto` would have to train networks.
    settings = GraphSettings() if study.graph.method in ("identity", "auto") else study.graph

    def build(folder: Path) -> None:
        from gtb_platform.audit.diagnosis import diagnose

        panel = data.known_before(target, origin)
        values = panel.sound(target)
        graph, described = _graph(experiment, settings, target, origin)
        found = diagnose(values, panel.step, graph.edges, graph.weights, window, lags, lead)
        first, last = np.datetime_as_string(panel.times[[-found["steps"], -1]], "D")
        scope = f"{found['nodes']:,} nodes over {found['steps']:,} steps, {first} to {last}"
        scope += ", all before the test period" * (study.audit.span == "training")
        test = differencing(values)
        found["differencing"] = test and asdict(test) | {"found": test.found}
        found["verdict"] = [
            f"{'SYNTHETIC data' if study.synthetic else 'Data'}: {scope}. {described}",
            *verdict(found),
            f"Differencing: {test.describe(target) if test else 'too few values to tell.'}",
        ]
        write_json(folder / "diagnosis.json", found)

    code = code_version("audit", "quality/differencing", "stages/audit/diagnose")
    key = digest(
        graph_key(experiment, settings, target, origin), target, window, lags, study.audit.span, code
    )
    return read_json(experiment.store.once("audits", key, build) / "diagnosis.json")


def _cut(experiment: Experiment, target: str) -> int:
    """The origin whose knowledge is audited."""
    study, data = experiment.study, experiment.data
    clock = data.clock
    if study.audit.span == "all":
        return (int(clock.slot_of(data.series.times[-1:])[0]) + data.dataset(target).gap) // clock.stride + 2
    tested = clock.origins(*study.test)
    if not len(tested) or tested[0] <= data.dataset(target).first_origin:
        raise DataError("No data comes before the test period. Change `test`, or set audit.span=all.")
    return int(tested[0])


def _graph(experiment: Experiment, settings: GraphSettings, target: str, origin: int) -> tuple[Graph, str]:
    """The rest of the audit is still of use where no graph can be built."""
    try:
        known = evidence(experiment, settings, target, origin)
        graph, method = build_graph(settings, known), resolve_method(settings.method, known)
    except GtbError as error:
        return Graph.identity(len(experiment.data.series.nodes)), f"There is no graph: {error}"
    caveat = " It was built from these series, which flatters the neighbours." * (method in _FROM_THE_SERIES)
    return graph, f"The {method} graph has {len(graph.weights):,} edges.{caveat}"
