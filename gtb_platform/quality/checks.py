"""Measures a reading for every check, has the suites judge the measures, and words the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gtb_platform.errors import StudyError, suggest
from gtb_platform.panel import TOTAL, Array, Panel, Reading
from gtb_platform.quality.differencing import differencing
from gtb_platform.quality.results import CHECKS, MAX_FINDINGS, Checked, CheckResult, Finding, describe, runs
from gtb_platform.quality.rules import RULES, Series, earliest, find_faults
from gtb_platform.quality.suites import validate
from gtb_platform.quality.verdict import OPTIONAL_NODES, by_any_node, within_life

CHUNK_CELLS = 1_000_000
PROBLEMS = {"ranges": "is out of range", "stuck_values": "is stuck", "spikes": "jumps out of line"}
TOTAL_TOLERANCE = 0.01
"""Share of the published total by which the sum of the regions may differ from it."""


@dataclass
class Evidence:
    """What one check has gathered: measures for its suite, and findings for the user."""

    measures: list[pl.DataFrame] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    count: int = 0

    def measure(
        self, variable: str, nodes: Sequence[str], columns: Mapping[str, Array | list[float]]
    ) -> None:
        numbers = {name: np.asarray(column, float) for name, column in columns.items()}
        self.measures.append(pl.DataFrame({"variable": variable, "node": nodes, **numbers}))

    def note(
        self, panel: Panel, variable: str, nodes: Sequence[str], mask: Array, problem: str, shortest: int = 1
    ) -> Array:
        """Records the stretches in `mask` [time, node] of `shortest` rows or more; gives totals by node."""
        stretches = runs(mask)
        column, row, length = (part[stretches[2] >= shortest] for part in stretches)
        self.count += int(length.sum())
        self.findings += [
            describe(panel, variable, nodes[column[at]], row[at], length[at], problem)
            for at in np.argsort(-length, kind="stable")[:MAX_FINDINGS]
        ]
        return np.bincount(column, length, len(nodes))


def _schema(reading: Reading, kinds: Mapping[str, str]) -> Evidence:
    evidence = Evidence()
    for variable in kinds:
        count = int(np.isfinite(reading.panel.values.get(variable, ())).sum())
        evidence.measure(variable, [""], {"values": [count]})
        if not count:
            evidence.findings.append(Finding(variable, "", "", "", 1, f"The data holds no {variable}."))
    empty = [(name, "has a header and no values") for name in reading.empty_files]
    for name, fault in empty + [(name, "has no values, and is in no sum") for name in reading.empty_nodes]:
        evidence.measure("", [name], {"values": [0]})
        evidence.findings.append(Finding("", "", "", "", 1, f"{name} {fault}."))
    evidence.count = len(evidence.findings)
    return evidence


def _completeness(evidence: Evidence, panel: Panel, variable: str, columns: slice, kind: str) -> None:
    nodes = panel.nodes[columns]
    present = np.isfinite(panel.values[variable][:, columns])
    missing = ~present
    if kind in OPTIONAL_NODES:
        missing &= within_life(present) | ~present.any(0)
    # RTE never publishes the first of autumn's repeated hours.
    shortest = int(np.timedelta64(1, "h") // panel.step) + 1
    gaps = evidence.note(panel, variable, nodes, missing, "is missing", shortest)
    evidence.measure(variable, nodes, {"values": present.sum(0), "values_in_long_gaps": gaps})


def _weather_completeness(evidence: Evidence, panel: Panel, variables: Sequence[str]) -> None:
    """Not every station measures everything: a gap is a silent station, or a variable that none reports."""
    day = max(int(np.timedelta64(1, "D") // panel.step), 1)
    heard = np.zeros((len(panel), len(panel.nodes)), bool)
    subjects: list[tuple[str, Sequence[str], Array]] = [("weather", panel.nodes, heard)]
    for variable in variables:
        present = np.isfinite(panel.values[variable])
        heard |= present
        subjects.append((variable, ["every station"], by_any_node(present)))
    for variable, nodes, present in subjects:
        gaps = evidence.note(panel, variable, nodes, ~present, "is missing", day)
        evidence.measure(variable, nodes, {"values": present.sum(0), "values_in_long_gaps": gaps})


def _duplicates(reading: Reading, kinds: Mapping[str, str]) -> Evidence:
    evidence = Evidence()
    for variable in kinds:
        own = reading.conflicts.filter(pl.col("variable") == variable)
        evidence.measure(variable, [""], {"conflicting_values": [len(own)]})
        evidence.count += len(own)
        spans = own.group_by("node").agg(pl.len(), first=pl.min("time"), last=pl.max("time"))
        for node, count, *ends in spans.sort("len", "node", descending=[True, False])[:MAX_FINDINGS].rows():
            first, last = (f"{end:%Y-%m-%dT%H:%M:%S}Z" for end in ends)
            when = f"at {first}" if count == 1 else f"at {count:,} times from {first} to {last}"
            message = f"{variable} of {node} is given twice with different values {when}."
            evidence.findings.append(Finding(variable, node, first, last, count, message))
    return evidence


def _national_total(reading: Reading, variables: Sequence[str]) -> Evidence:
    """Masks nothing: a gap does not tell which region is wrong, or whether the total is."""
    evidence, panel, published = Evidence(), reading.panel, reading.published
    if published is None:
        return evidence
    _, ours, theirs = np.intersect1d(panel.times, published.times, assume_unique=True, return_indices=True)
    for variable in (name for name in variables if name in published.values):
        total = np.full(len(panel), np.nan)
        total[ours] = published.values[variable][theirs, 0]
        # Each region is rounded to a whole MW, and wind and solar come close to zero.
        tolerance = TOTAL_TOLERANCE * np.abs(total) + 2 * len(panel.nodes)
        gap = np.abs(panel.values[variable].sum(1) - total) / tolerance
        if np.isfinite(gap).any():
            evidence.measure(variable, [TOTAL], {"largest_gap_over_tolerance": [np.nanmax(gap)]})
            evidence.note(panel, variable, [TOTAL], gap[:, None] > 1, "differs from the sum of the regions")
    return evidence


def _differencing(panel: Panel, variables: Sequence[str]) -> Evidence:
    """Masks nothing: the values are right, only harder to forecast than their levels."""
    evidence = Evidence()
    for variable in variables:
        if test := differencing(panel.sound(variable)):
            evidence.measure(variable, [""], {"weaker_sign": [test.margin]})
            if test.found:
                evidence.findings.append(Finding(variable, "", "", "", 1, test.describe(variable)))
    evidence.count = len(evidence.findings)
    return evidence


def _result(name: str, evidence: Evidence, passed: bool) -> CheckResult:
    findings = sorted(evidence.findings, key=lambda finding: -finding.count)[:MAX_FINDINGS]
    if findings:
        masked = ", masked" if name in PROBLEMS or name == "duplicates" else ""
        summary = f"{evidence.count:,} at fault{masked}. {findings[0].message}"
    elif not passed:
        summary = "A variable or a node has no values."
    else:
        summary = "No fault found." if evidence.measures else "Does not apply to this data."
    return CheckResult(name, passed, evidence.count, summary, tuple(findings))


def check(reading: Reading, kinds: Mapping[str, str]) -> Checked:
    """Runs every check on the variables in `kinds`, and flags the faulty values.

    A kind is `demand` (the load of many users, always positive), `meter` (any other series), `wind`,
    `solar`, `weather`, `covariate` (weather in any unit) or `benchmark` (taken as published).

    Flags depend on no later row than they state, so checking once and cutting at an
    origin equals checking what was there at that origin.
    """
    for variable, kind in kinds.items():
        if kind not in RULES:
            raise StudyError(
                f"'{kind}' is not a kind of series that {variable} can be. {suggest(kind, RULES)}"
            )
    panel = reading.panel
    present = [name for name in kinds if name in panel.values and len(panel)]
    evidence = {name: Evidence() for name in CHECKS}
    evidence["schema"] = _schema(reading, kinds)
    evidence["duplicates"] = _duplicates(reading, kinds)
    evidence["national_total"] = _national_total(reading, present)
    if weather := [name for name in present if kinds[name] in ("weather", "covariate")]:
        _weather_completeness(evidence["completeness"], panel, weather)
    flags = {name: np.zeros(panel.values[name].shape, np.int16) for name in kinds if name in panel.values}
    width = max(CHUNK_CELLS // max(len(panel), 1), 1)
    for variable in present:
        for first in range(0, len(panel.nodes), width):
            columns = slice(first, first + width)
            nodes = panel.nodes[columns]
            if variable not in weather:
                _completeness(evidence["completeness"], panel, variable, columns, kinds[variable])
            for name, found in find_faults(Series(panel, variable, columns), kinds[variable]).items():
                counts = evidence[name].note(panel, variable, nodes, found > 0, PROBLEMS[name])
                evidence[name].measure(variable, nodes, {"faulty_values": counts})
                if counts.any():
                    flags[variable][:, columns] = earliest(flags[variable][:, columns], found)
    panel = replace(panel, flags=flags)
    evidence["differencing"] = _differencing(panel, [name for name in present if name not in weather])
    passed = validate({name: pl.concat(found.measures) for name, found in evidence.items() if found.measures})
    # A check with nothing to measure does not apply, unless that is for want of any data.
    results = (_result(name, evidence[name], passed.get(name, bool(present))) for name in CHECKS)
    return Checked(panel, tuple(results))
