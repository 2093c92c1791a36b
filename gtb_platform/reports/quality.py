"""What the readers and the checks found in the data."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gtb_platform.reports.page import Block, Table, Text

Summaries = Mapping[str, Mapping[str, Any]]
"""By part of the data, as ingestion stores them: `files`, `notes`, `version`, and `checks` by name."""


def _checks(summaries: Summaries) -> list[dict[str, Any]]:
    """Those that had something to measure."""
    return [
        check | {"part": part, "name": name.replace("_", " ")}
        for part, summary in summaries.items()
        for name, check in summary["checks"].items()
        if not check["summary"].startswith("Does not apply")
    ]


def one_line(summaries: Summaries) -> str:
    checks = _checks(summaries)
    failed = [
        f"{check['part']} {check['name']} ({check['count']:,})" for check in checks if not check["passed"]
    ]
    line = f"Data quality: {len(checks) - len(failed)} of {len(checks)} checks pass."
    return f"{line} Values at fault: {', '.join(failed)}." if failed else line


def reading_notes(summaries: Summaries) -> list[str]:
    """What the readers decided or left out."""
    notes = dict.fromkeys(note for summary in summaries.values() for note in summary["notes"])
    version = summaries["series"]["version"]["label"]
    return [*notes, *[f"Version of the data: {version}."] * (version != "as given")]


def findings(summaries: Summaries) -> list[Block]:
    checks = _checks(summaries)
    verdicts = pl.DataFrame(
        {name: value for name, value in check.items() if name != "findings"} for check in checks
    )
    found = [
        {
            "part": check["part"],
            "name": check["name"],
            "count": finding["count"],
            "message": finding["message"],
        }
        for check in checks
        for finding in check["findings"]
    ]
    files = " and ".join(
        f"{len(summary['files']):,} of {part}" for part, summary in summaries.items() if summary["files"]
    )
    return [
        Text(
            one_line(summaries)
            + " The checks cover all the data that was read, and faulty values are never scored.",
            "verdict",
        ),
        *([Text(f"Files read: {files}.")] if files else []),
        *map(Text, reading_notes(summaries)),
        Table(
            verdicts,
            {"part": "Data", "name": "Check", "passed": "Passed", "count": "At fault", "summary": "Summary"},
        ),
        Table(
            pl.DataFrame(found),
            {"part": "Data", "name": "Check", "count": "Values", "message": "Finding"},
            "Each check's longest findings",
        ),
    ]
