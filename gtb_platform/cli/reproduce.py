"""`gtb reproduce`"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from gtb_platform.cli.arguments import Changes, Out, StudyName
from gtb_platform.cli.daily import open_line
from gtb_platform.errors import GtbError

if TYPE_CHECKING:
    from gtb_platform.stages.daily.issues import Issue

_FILES_SHOWN = 5


def reproduce(
    study: StudyName,
    day: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="The day forecast.")],
    version: Annotated[int | None, typer.Option(min=0, help="By default the newest.")] = None,
    changes: Changes = None,
    out: Out = None,
) -> None:
    """Show how a past forecast was made, and compute it again. Fails if the result differs."""
    from gtb_platform.cli.display import say
    from gtb_platform.stages.daily import issues, reproducing, timing
    from gtb_platform.stages.daily.issuing import code
    from gtb_platform.stages.export import check_destination, write_frames

    if out:
        check_destination(out)
    _, line, _ = open_line(study, None, changes)
    issue = issues.find(line, timing.read_day(day), version)
    say("\n".join(issue.describe()))
    _print_inputs(reproducing.provenance(line, issue))
    show_models(issue)
    then = issue.record["code"]
    same = "the same as now" if then == code() else f"now {code()['release']}, source {code()['source']}"
    say(f"Code: release {then['release']}, source {then['source']} ({same})")
    result = reproducing.reproduce(line, issue)
    if out:
        write_frames([result.rows], out)
    if not result.matches:
        cause = "A file that the study names" if then == code() else "The code"
        raise GtbError(
            f"The result differs from what was issued, by up to {result.difference:.2g} of a series' size. "
            f"{cause} has changed since."
        )
    say(
        f"Reproduced: {len(result.rows):,} rows, with a largest relative difference of {result.difference:.2g}."
    )


def show_models(issue: Issue) -> None:
    import polars as pl

    from gtb_platform.cli.display import say, show

    record = issue.record
    served = [
        {"model": key, "action": model["action"], "window": model["window"]}
        | {name: model["test"].get(name) for name in ("error", "limit")}
        for key, model in record["models"].items()
    ]
    if served:
        headings = {"model": "model", "action": "that day", "window": "fitted for", "error": "test error"}
        show(pl.DataFrame(served, infer_schema_length=None), headings | {"limit": "limit"}, "\nModels:")
    for target, found in record["combination"].items():
        weights = ", ".join(f"{name} {weight:.3f}" for name, weight in found["weights"].items())
        method = ", ".join(found["reconciliation"]) or "its components"
        say(f"Weights on the total of {target}: {weights}; reconciled by {method}")


def _print_inputs(provenance: dict[str, Any]) -> None:
    import yaml

    from gtb_platform.cli.display import say

    say("\nSettings:\n" + yaml.safe_dump(provenance["settings"], sort_keys=False, default_flow_style=None))
    for part, summary in provenance["data"].items():
        files = summary["files"]
        listed = ", ".join(files[:_FILES_SHOWN]) + f" and {len(files) - _FILES_SHOWN} more" * (
            len(files) > _FILES_SHOWN
        )
        say(f"Inputs, {part}: {summary['version']['label']}" + f"; from {listed}" * bool(files))
        for name, check in summary["checks"].items():
            say(f"  Check {name}: " + ("passed" if check["passed"] else check["summary"]))
