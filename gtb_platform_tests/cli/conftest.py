import signal
import sys

import pytest

from gtb_platform.cli import main


@pytest.fixture
def gtb(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, and gives its exit status and all that it printed."""
    monkeypatch.setenv("GTB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GTB_WORKERS", "1")
    monkeypatch.delenv("DAGSTER_HOME", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gtb", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
