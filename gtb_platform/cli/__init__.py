"""The `gtb` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import io
import signal
import sys

import typer

from gtb_platform.cli import (
    audit,
    daily,
    init,
    inspect,
    models,
    prune,
    reproduce,
    run,
    serve,
    status,
    tune,
    ui,
)
from gtb_platform.errors import GtbError
from gtb_platform.garbage import collect_seldom

app = typer.Typer(
    help="Day-ahead forecasts of related series on a graph. Everything is stored under GTB_HOME (./data).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    run.run,
    inspect.inspect,
    models.models,
    ui.ui,
    daily.daily,
    status.status,
    reproduce.reproduce,
    serve.serve,
    prune.prune,
    init.init,
    tune.tune,
    audit.audit,
):
    app.command()(_command)


def main() -> None:
    collect_seldom()
    # A scheduler's or a container's stop then winds down as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (GtbError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
