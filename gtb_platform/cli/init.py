"""`gtb init`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from gtb_platform.errors import StudyError


def init(
    table: Annotated[Path, typer.Argument(metavar="FILE", help="A table, or a folder of them.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The study to write. By default, here, named after FILE."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Settle a data setting: data.timezone=Europe/Paris."),
    ] = None,
) -> None:
    """Write a commented study for your table. It never overwrites a file."""
    from gtb_platform.cli.display import say
    from gtb_platform.stages.starter import starter, study_name

    out = out or Path(f"{study_name(table.absolute())}.yaml")
    if out.exists():
        raise StudyError(f"{out} exists, and is left as it is. Name another file with --out.")
    made = starter(table, out, changes or ())
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("x", encoding="utf-8") as file:
        file.write(made.text)
    say("\n  ".join(["Found:", *made.found]))
    if made.checks:
        say("\n  ".join([f"Check in {out}:", *made.checks]))
    say(f"Wrote {out}. Next: gtb run {shlex.quote(str(out))}")
