"""`gtb inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from gtb_platform.cli.arguments import Out


def inspect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")], out: Out = None
) -> None:
    """Say what is in these files: format, nodes, span, gaps and checks."""
    raise NotImplementedError
