from datetime import UTC, date, datetime

import polars as pl
import pytest
import yaml
from typer.testing import CliRunner

from gtb_platform.cli import app
from gtb_platform.stages import scoring
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.study.loading import load_study
from gtb_platform_tests.grids import fit_all, grid_frame

LONG = grid_frame(2, 42, datetime(2023, 1, 2, tzinfo=UTC)).with_columns(
    pl.col("time").dt.replace_time_zone(None)
)
WIDE = LONG.pivot("zone", index="time", values="demand")
BY_HOUR = LONG.select(
    "zone", "demand", date=pl.col("time").dt.date(), hour=pl.format("h{}", pl.col("time").dt.hour() + 1)
).pivot("hour", values="demand")
LAYOUTS = {
    "long.csv": (LONG, {"z0", "z1"}),
    "wide.xlsx": (WIDE, {"z0", "z1"}),
    "with weather.parquet": (WIDE.with_columns(temp=LONG["temperature"][: len(WIDE)]), {"z0", "z1"}),
    "by_hour.csv": (BY_HOUR, {"z0", "z1"}),
    "france.csv": (LONG.filter(zone="z0").select("time", "demand"), {"site"}),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(*arguments):
    return CliRunner().invoke(app, ["init", *arguments])


@pytest.mark.parametrize("name", LAYOUTS)
def test_what_it_writes_runs_from_anywhere(tmp_path, name):
    frame, nodes = LAYOUTS[name]
    {"csv": frame.write_csv, "xlsx": frame.write_excel, "parquet": frame.write_parquet}[name.split(".")[1]](
        name
    )
    said = init(name).output
    (path,) = tmp_path.glob("*.yaml")
    assert "timezone is not set" in said and "country is not set" in said and path.name in said
    assert yaml.safe_load(path.read_text())["data"]["path"] == name
    study = load_study(path)
    assert study.test == (date(2023, 1, 30), date(2023, 2, 12)) and study.name != "france"
    assert ("known_ahead lists" in said) == bool(study.data.known_ahead) == (name[:4] in ("long", "with"))
    board = Board(fit_all(Experiment.open(study, tmp_path / "home", only=["persistence"])))
    scores = scoring.table(board, "scores").filter(model="final")
    assert set(scores["node"]) == nodes | {"total"} and set(scores["points"]) == {14 * 24}


@pytest.mark.parametrize(
    "name", ["NO", "tRue", "007", "a: b # c", "[x], {y}", "*é'\"\\", "two\nlines", "1e3"]
)
def test_names_stay_text(tmp_path, name):
    LONG.rename({"zone": name}).write_parquet("#1 [2].parquet")
    assert init("#1 [2].parquet", "--out", "studies/mine.yaml").exit_code == 0
    path = tmp_path / "studies" / "mine.yaml"
    assert load_study(path).data.node == yaml.safe_load(path.read_text())["data"]["node"] == name
    assert load_study(path).data.path[0].samefile("#1 [2].parquet")


def test_it_never_overwrites(tmp_path):
    WIDE.write_csv("grid.csv")
    (tmp_path / "grid.yaml").write_text("mine")
    assert "--out" in str(init("grid.csv").exception)
    assert (tmp_path / "grid.yaml").read_text() == "mine"


def test_an_ambiguous_table_writes_nothing_until_it_is_settled(tmp_path):
    WIDE.head(12 * 24 - 24).write_csv("grid.csv", datetime_format="%d/%m/%Y %H:%M")
    assert "data.date_order" in str(init("grid.csv").exception) and not (tmp_path / "grid.yaml").exists()
    said = init("grid.csv", "--set", "data.date_order=dmy", "--set", "data.country=NO").output
    study = load_study("grid.yaml")
    assert (study.data.country, study.test[1]) == ("NO", date(2023, 1, 12)) and "country is not" not in said


def test_rows_of_future_weather_are_no_part_of_the_test_period():
    noon = datetime(2023, 2, 10, 12)
    LONG.with_columns(pl.when(pl.col("time") < noon).then("demand")).write_csv("grid.csv")
    init("grid.csv")
    assert load_study("grid.yaml").test == (date(2023, 2, 3), date(2023, 2, 9))
