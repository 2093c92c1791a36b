"""`gtb ui`"""

import os
import sys
from typing import Annotated

import typer


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000) -> None:
    """Serve Dagster's UI and daemon on 127.0.0.1, with the history of the other commands."""
    from gtb_platform.orchestration.instance import environment
    from gtb_platform.store import Store

    arguments = ["-m", "dagster", "dev", "-m", "gtb_platform.definitions", "-h", "127.0.0.1", "-p", str(port)]
    os.execve(sys.executable, [sys.executable, *arguments], os.environ | environment(Store.open()))
