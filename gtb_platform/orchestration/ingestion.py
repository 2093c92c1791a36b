"""The assets of ingested data, with the quality suites as their checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
import numpy as np
import polars as pl

from gtb_platform.orchestration import pictures
from gtb_platform.orchestration.metadata import as_table, plain_failures
from gtb_platform.orchestration.scope import Scope
from gtb_platform.panel import Panel
from gtb_platform.quality import CHECKS
from gtb_platform.quality.verdict import unusable
from gtb_platform.stages.ingest import Part, quality_kind

ASSETS: dict[Part, str] = {"series": "ingested_load", "weather": "ingested_weather"}

_DESCRIPTIONS: dict[Part, str] = {
    "series": "The targets at every node on one UTC grid, with faulty values masked: {names}.",
    "weather": "Weather by station on one UTC grid; neighbours stand in for silent stations: {names}.",
}
_NO_WEATHER = "Empty: the study has no weather or other covariates."
_USABLE = (
    "Enough of each target is sound to train on. Every fit asks this again of the data before its window."
)


def ingestion(scope: Scope, part: Part) -> dg.AssetsDefinition:
    key = scope.key(ASSETS[part])
    data = scope.study.data
    names = data.variables if part == "series" else tuple(data.covariates)
    # Descriptions are Markdown, in which a user's names stay text only as code.
    listed = ", ".join(f"`{' '.join(name.replace('`', ' ').split())}`" for name in names)
    description = _DESCRIPTIONS[part].format(names=listed) if names else _NO_WEATHER
    description += " Faults are planted in it, for the checks to find." * (
        scope.study.synthetic and bool(names)
    )
    checks = {name: text for name, text in CHECKS.items() if part == "series" or name != "national_total"}
    checks = checks | {"usable": _USABLE} if part == "series" else checks if names else {}

    @dg.multi_asset(
        name=f"{scope.name}__{ASSETS[part]}",
        specs=[scope.spec(ASSETS[part], description, kinds=("polars", "greatexpectations"))],
        check_specs=[dg.AssetCheckSpec(name, asset=key, description=text) for name, text in checks.items()],
    )
    def ingest() -> Iterator[dg.MaterializeResult]:
        with plain_failures():
            ingested = scope.open().ingested(part)
        summary, panel = ingested.summary, ingested.panel
        results = [_result(name, summary["checks"].get(name)) for name in checks if name != "usable"]
        if part == "series" and panel:
            results.append(_usable(scope, panel))
        read: dict[str, Any] = {"files": len(summary["files"]), "notes": " ".join(summary["notes"])}
        metadata = _shape(panel) | {name: value for name, value in read.items() if value}
        version = dg.DataVersion(ingested.folder.name)
        yield dg.MaterializeResult(
            asset_key=key, metadata=metadata, check_results=results, data_version=version
        )

    return ingest


def _result(name: str, found: dict[str, Any] | None) -> dg.AssetCheckResult:
    """A failed suite is a warning: its faults are masked, and only unusable data stops training."""
    if found is None:
        return dg.AssetCheckResult(check_name=name, passed=True, description="The study has no such data.")
    metadata = {"faults": found["count"]}
    if found["findings"]:
        metadata["findings"] = as_table(pl.DataFrame(found["findings"]))
    severity = dg.AssetCheckSeverity.WARN
    return dg.AssetCheckResult(
        check_name=name,
        passed=found["passed"],
        description=found["summary"],
        severity=severity,
        metadata=metadata,
    )


def _usable(scope: Scope, panel: Panel) -> dg.AssetCheckResult:
    reasons = [
        reason for name in panel.values if (reason := unusable(panel, name, quality_kind(scope.study, name)))
    ]
    return dg.AssetCheckResult(check_name="usable", passed=not reasons, description=" ".join(reasons) or None)


def _shape(panel: Panel | None) -> dict[str, Any]:
    if panel is None:
        return {}
    name = next(iter(panel.values))
    values = panel.sound(name)
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        mean = values.sum(axis=1, where=known) / known.sum(axis=1)
    return {
        f"{name}, mean of the nodes": pictures.line(mean),
        "variables": ", ".join(panel.values),
        "nodes": len(panel.nodes),
        "span (UTC)": f"{panel.times[0]} to {panel.times[-1]}",
        "step (minutes)": int(panel.step / np.timedelta64(1, "m")),
        "dagster/row_count": len(panel),
        "masked values": sum(int(np.count_nonzero(flags)) for flags in panel.flags.values()),
    }
