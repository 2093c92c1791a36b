"""`gtb status`"""

import json
from typing import Annotated

import typer

from gtb_platform.cli.arguments import Changes, StudyName
from gtb_platform.cli.daily import open_line, show_scores


def status(
    study: StudyName,
    day: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="By default the last day due.")
    ] = None,
    changes: Changes = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say whether the forecast is out and sound. Exits 0 if so, 1 on a warning, and 2 if it is missing."""
    from gtb_platform.cli.display import say
    from gtb_platform.stages.daily import issues, monitoring, timing
    from gtb_platform.stages.daily.health import health

    experiment, line, _ = open_line(study, None, changes)
    found = health(line, experiment.study, None if day is None else timing.read_day(day))
    rolling = monitoring.summary(monitoring.scores(line), None, found.day)
    if as_json:
        print(json.dumps(found.as_json(line) | {"rolling": rolling.to_dicts()}))
        raise typer.Exit(found.level)
    say(f"{found.level.name}: " + (" ".join(found.messages) or f"the forecast for {found.day} is out."))
    if found.issue:
        say("\n".join(found.issue.describe()))
        for feed in found.issue.record["feeds"]:
            say(f"  Feed {feed['name']}: " + (f"up to {feed['latest']}" if feed["latest"] else "nothing yet"))
    elif days := issues.days(line):
        say(f"The last forecast of {line.name} is for {days[-1]}.")
    show_scores(rolling, f"Over the last {monitoring.ROLLING} days that have outcomes")
    raise typer.Exit(found.level)
