"""`gtb prune`"""

from datetime import timedelta
from typing import Annotated

import typer

from gtb_platform.cli.arguments import Changes
from gtb_platform.cli.daily import open_line


def prune(
    study: Annotated[
        str | None, typer.Argument(metavar="[STUDY]", help="Remove this study's old daily model states.")
    ] = None,
    caches: Annotated[
        bool, typer.Option("--caches", help="Also all studies' ingested data that can be read again.")
    ] = False,
    older_than: Annotated[
        int | None,
        typer.Option(
            metavar="DAYS", min=0, max=36_500, help="Also all studies' fits and working results this old."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Remove nothing.")] = False,
    changes: Changes = None,
) -> None:
    """Remove what can be computed again. Reports and scores stay, and every forecast can be reproduced."""
    from gtb_platform.cli.display import say
    from gtb_platform.stages.daily import pruning
    from gtb_platform.store import Store

    store = Store.open()
    freed: dict[str, int] = {}
    if study is not None:
        experiment, line, _ = open_line(study, None, changes)
        with line.lock():
            freed |= pruning.prune(line, experiment.study, dry_run)
    if older_than is not None:
        freed |= pruning.clear_old(store, timedelta(older_than), dry_run)
    if caches:
        # A dry run has left the old ones there, to be counted again.
        freed["caches"] = pruning.clear_caches(store, dry_run) + freed.get("caches", 0) * (not dry_run)
    for kind, size in freed.items():
        say(f"{'Would free' if dry_run else 'Freed'} {size / 1e6:,.1f} MB of {kind}.")
    if study is not None:
        kept = pruning.size(line.folder) + pruning.size(line.published)
        say(f"{line.name} holds {kept / 1e6:,.1f} MB of daily forecasts, inputs and model states.")
    hint = " `--older-than DAYS` removes backtests' fits and working results." * (older_than is None)
    say(f"The whole store holds {pruning.size(store.home / 'store') / 1e6:,.1f} MB.{hint}")
