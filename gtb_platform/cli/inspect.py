"""`gtb inspect`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gtb_platform.cli.arguments import Out
from gtb_platform.errors import GtbError

if TYPE_CHECKING:
    from gtb_platform.stages.inspection import Part

_VARIABLES = {
    "variable": "variable",
    "nodes": "nodes",
    "first": "first (UTC)",
    "last": "last (UTC)",
    "values": "values",
    "faulty": "faulty",
    "min": "min",
    "max": "max",
}


def inspect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    out: Out = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read a table: timezone=Europe/Paris."),
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Write faulty values too, and those between steps.")
    ] = False,
) -> None:
    """Say what is in these files: format, nodes, span, gaps and checks."""
    from gtb_platform.cli.display import say
    from gtb_platform.stages import inspection
    from gtb_platform.stages.export import check_destination, write_frames

    if out:
        check_destination(out)
        if out.exists() and any(out.resolve().is_relative_to(path.resolve()) for path in paths):
            raise GtbError(f"--out would overwrite {out}, which is being read. Name another file.")
    found = inspection.inspect(paths, changes or ())
    for contents in found.contents:
        say(f"{contents.format}: {_some([path.name for path in contents.files], 3, 'file')}")
        for note in contents.notes:
            say(note)
        for part in contents.parts:
            _print(part)
        say("")
    for path, reason in found.left_out.items():
        say(f"Left out {path.name}: {reason}")
    if out:
        write_frames((frame for contents in found.contents for frame in contents.frames(raw)), out)
        say(f"Values: {out}" + ("" if raw else " (without the faulty ones, which --raw keeps)"))


def _print(part: Part) -> None:
    from gtb_platform.cli.display import say, show

    variables, step = part.variables(), part.panel.step.astype("timedelta64[s]").item()
    say(f"\n{part.title.capitalize()}, every {step}, {_some(part.panel.nodes, 12, 'node')}")
    show(variables, _VARIABLES)
    gaps = [row for row in variables.iter_rows(named=True) if row["gaps"]]
    for row in gaps:
        say(
            f"Gaps in {row['variable']}: {row['gaps']:,}, of {row['missing']:,} steps. Longest: {row['longest']}."
        )
    if not gaps:
        say("No gaps.")
    passed = [check.name for check in part.checks if check.passed]
    say(f"Checks passed: {', '.join(passed) or 'none'}.")
    for check in part.checks:
        if not check.passed:
            say(f"Check FAILED, {check.name}: {check.summary}")


def _some(names: Sequence[str], most: int, noun: str) -> str:
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return f"{len(names):,} {noun}{'s' * (len(names) != 1)} ({', '.join(names[:most])}{more})"
