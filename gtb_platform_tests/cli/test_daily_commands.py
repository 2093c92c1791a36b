import json

import polars as pl
import pytest
from typer.testing import CliRunner

from gtb_platform.cli import app
from gtb_platform.errors import GtbError
from gtb_platform_tests.grids import write_study


@pytest.fixture
def gtb(tmp_path, monkeypatch):
    monkeypatch.setenv("GTB_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    study = str(write_study(tmp_path))
    return lambda command, *rest: CliRunner().invoke(
        app, [command, study, *map(str, rest)], catch_exceptions=False
    )


def test_a_replay_is_scored_shown_reproduced_pinned_and_pruned(gtb, tmp_path):
    assert gtb("status").exit_code == 2
    assert "MAPE" in gtb("daily", "--day", "2023-03-25..2023-03-26", "--out", tmp_path / "out.csv").output
    rows = pl.read_csv(tmp_path / "out.csv", infer_schema_length=None)
    assert rows.columns[:8] == [
        "model",
        "target",
        "node",
        "origin",
        "time",
        "forecast",
        "actual",
        "weather_mode",
    ]
    assert len(rows.filter(model="final").drop_nulls(["actual", "q05"])) == 5 * (24 + 23)
    status = gtb("status", "--day", "2023-03-26", "--json")
    assert (status.exit_code, json.loads(status.output)["status"]) == (0, "sound")
    assert gtb("status", "--day", "2023-03-26", "--set", "seed=1").exit_code == 2
    assert "Pinned: the models of 2023-03-25" in gtb("serve", "--pin", "2023-03-25").output
    assert "Not pinned" in gtb("serve", "--release").output
    assert gtb("prune", "--caches", "--set", "daily.keep=1").exit_code == 0
    fits = tmp_path / "home" / "store" / "models"
    assert "--older-than" in gtb("prune").output and any(fits.iterdir())
    assert CliRunner().invoke(app, ["prune", "--older-than", "0"]).exit_code == 0 and not any(fits.iterdir())
    (tmp_path / "grid.parquet").unlink()
    shown = gtb("reproduce", "--day", "2023-03-25").output
    assert all(part in shown for part in ("grid.parquet", "Check spikes", "Weights", "Code:", "Reproduced"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["daily", "--day", "25/03/2023"], "is not a day"),
        (["daily", "--day", "2023-03-25..2023-03-01"], "should run forwards"),
        (["daily", "--reissue", " "], "needs the reason"),
        (["daily"], "Choose another --day"),
        (["daily", "--day", "2024-01-01..2025-01-01"], "31 not .* Later days were not tried"),
        (["reproduce", "--day", "2023-03-25"], "has no forecast for 2023-03-25"),
        (["serve", "--pin", "2023-03-25", "--release"], "not both"),
    ],
)
def test_a_mistake_is_named(gtb, arguments, message):
    with pytest.raises(GtbError, match=message):
        gtb(*arguments)
