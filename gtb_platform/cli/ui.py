"""`gtb ui`"""

import os
import signal
import socket
import sys
from typing import Annotated

import typer

from gtb_platform.errors import GtbError

_HOST = "127.0.0.1"


def ui(port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000) -> None:
    """Serve Dagster's UI and daemon on 127.0.0.1, with the history of the other commands."""
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise GtbError(f"Cannot listen on port {port} ({reason}). Choose another with --port.") from None

    from gtb_platform.orchestration.catalogue import shown_files
    from gtb_platform.orchestration.instance import environment, shared_instance
    from gtb_platform.store import Store

    store = Store.open()
    shown_files(store.home)
    # The web server and the daemon would race to create the instance's tables.
    with shared_instance(store):
        print(f"Starting the UI at http://{_HOST}:{port}. Ctrl-C stops it.", flush=True)
    arguments = [
        "dev",
        "-m",
        "gtb_platform.definitions",
        "-h",
        _HOST,
        "-p",
        str(port),
        "--log-level",
        "error",
    ]
    command = [sys.executable, "-W", "ignore", "-m", "dagster", *arguments]
    # Dagster treats SIGTERM as it does Ctrl-C, which a job started in the background would ignore.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, command, os.environ | environment(store))
