"""`gtb serve`"""

from typing import Annotated

import typer

from gtb_platform.cli.arguments import Changes, StudyName
from gtb_platform.cli.daily import open_line
from gtb_platform.cli.reproduce import show_models
from gtb_platform.errors import GtbError


def serve(
    study: StudyName,
    pin: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="Serve the models of this day's forecast.")
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="Go on retraining.")] = False,
    changes: Changes = None,
) -> None:
    """Show the models that serve. Pin the last day's to hold them, or an earlier day's to roll back."""
    from gtb_platform.cli.display import say
    from gtb_platform.stages.daily import issues, pinning, timing

    if pin is not None and release:
        raise GtbError("Give --pin or --release, not both.")
    _, line, _ = open_line(study, None, changes)
    if pin is not None:
        pinning.pin(line, timing.read_day(pin))
    elif release:
        pinning.release(line)
    pinned, days = line.recall("pin"), issues.days(line)
    if not days:
        raise GtbError(f"{line.name} has no forecast yet. Run `gtb daily` first.")
    issue = issues.find(line, timing.read_day(pinned["day"]) if pinned else days[-1])
    if pinned:
        say(f"Pinned: the models of {issue.day} serve every later run, and learn nothing until --release.")
    else:
        say(f"Not pinned: every run retrains. These are the models of {issue.day}.")
    show_models(issue)
