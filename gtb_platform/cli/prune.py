"""`gtb prune`"""

from typing import Annotated

import typer

from gtb_platform.cli.arguments import Changes, StudyName
from gtb_platform.cli.daily import open_line


def prune(
    study: StudyName,
    caches: Annotated[
        bool, typer.Option("--caches", help="Also all studies' ingested data that can be read again.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Remove nothing.")] = False,
    changes: Changes = None,
) -> None:
    """Remove what daily operation can compute again. Every forecast can still be reproduced."""
    from gtb_platform.cli.display import say
    from gtb_platform.stages.daily import pruning

    experiment, line, _ = open_line(study, None, changes)
    with line.lock():
        freed = pruning.prune(line, experiment.study, dry_run)
        freed |= {"caches": pruning.clear_caches(line.store, dry_run)} if caches else {}
    for kind, size in freed.items():
        say(f"{'Would free' if dry_run else 'Freed'} {size / 1e6:,.1f} MB of {kind}.")
    kept = pruning.size(line.folder) + pruning.size(line.published)
    say(f"{line.name} holds {kept / 1e6:,.1f} MB of forecasts, inputs and model states.")
