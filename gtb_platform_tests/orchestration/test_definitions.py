import subprocess
import sys

import dagster as dg
import pytest

from gtb_platform.errors import StudyError
from gtb_platform.orchestration.catalogue import load_definitions
from gtb_platform.study.loading import BUILTIN, study_files
from gtb_platform_tests.grids import write_study

HEAVY = {"torch", "lightgbm", "statsmodels", "sklearn", "great_expectations", "scipy.stats"}

BACKTEST = {
    "ingested_load": ([], None),
    "ingested_weather": ([], None),
    "graphs": (["ingested_load", "ingested_weather"], "window"),
    "trained_models": (["graphs"], "model x window"),
    "forecasts": (["trained_models"], "model x window"),
    "aggregation": (["forecasts"], None),
    "reconciliation": (["aggregation"], None),
    "scores": (["reconciliation"], None),
    "explanations": (["scores"], None),
    "report": (["explanations"], None),
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GTB_HOME", str(tmp_path))
    monkeypatch.delenv("GTB_STUDIES", raising=False)


def partitioned_by(spec):
    if isinstance(spec.partitions_def, dg.MultiPartitionsDefinition):
        return " x ".join(spec.partitions_def.partition_dimension_names)
    return spec.partitions_def and "window"


def test_every_study_has_the_same_backtest_and_every_asset_explains_itself():
    definitions = load_definitions()
    dg.Definitions.validate_loadable(definitions)
    specs = definitions.resolve_all_asset_specs()
    for study in study_files(BUILTIN):
        graph = {
            spec.key.path[1]: (sorted(dep.asset_key.path[1] for dep in spec.deps), partitioned_by(spec))
            for spec in specs
            if spec.group_name == study
        }
        assert graph == BACKTEST
    assert all(spec.description and spec.kinds for spec in specs)
    labelled = {spec.key for spec in specs if spec.description.startswith("SYNTHETIC")}
    assert labelled == {spec.key for spec in specs if spec.key.path[0] == "demo"}


def test_a_broken_study_costs_the_others_nothing(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("GTB_STUDIES", "demo")
    write_study(tmp_path / "studies", name="my-grid")
    (tmp_path / "studies" / "broken.yaml").write_text("nmae: broken")
    assert {spec.key.path[0] for spec in load_definitions().resolve_all_asset_specs()} == {"demo", "my_grid"}
    assert "broken.yaml is left out" in caplog.text


def test_the_setting_may_pick_no_study_but_not_an_unknown_one(monkeypatch):
    monkeypatch.setenv("GTB_STUDIES", "")
    assert not load_definitions().resolve_all_asset_specs()
    monkeypatch.setenv("GTB_STUDIES", "demo,frnace")
    with pytest.raises(StudyError, match="Did you mean 'france'"):
        load_definitions()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["gtb_platform.definitions"], HEAVY), (["gtb_platform.cli", "--help"], HEAVY | {"dagster", "numpy"})],
    ids=["definitions", "help"],
)
def test_starting_imports_nothing_heavy_and_stores_nothing(arguments, unwanted, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "gtb_platform.errors" in imported and not imported & unwanted
    assert not list(tmp_path.iterdir())
