import json
import zipfile
from datetime import date, datetime

import dagster as dg
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from gtb_platform.cli import app
from gtb_platform.orchestration.audit import definitions
from gtb_platform.orchestration.catalogue import load_definitions
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.audit import benchmark_scores, diagnosis, experiments
from gtb_platform.stages.audit.diagnose import write_page
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.export import forecast_frames
from gtb_platform.study.loading import load_study
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame, write_study

BASELINES = ("persistence", "historical_average", "ar", "ridge_var")


def opened(name, home, folder, only=(), changes=()):
    return Experiment.open(load_study(name, changes), home, [folder], only)


def scored(board, column="mse", **where):
    return dict(benchmark_scores(board).filter(**where).select("model", column).rows())


@pytest.fixture
def in_process(monkeypatch):
    """Spares each test the start of a worker that imports torch."""
    monkeypatch.setattr(experiments, "run_all", lambda work, items, _: [(item, work(item)) for item in items])


@pytest.mark.parametrize(
    ("name", "published"),
    [("chickenpox", (3.0316, 1.1485, 0.8353, 1.0348)), ("pedalme", (1.9836, 3.0167, 1.3695, 1.3711))],
)
def test_table_2_comes_from_the_scores_and_from_the_rows(shared, tmp_path, name, published):
    board = Board(fit_all(opened(name, tmp_path, shared / "audit", BASELINES)))
    rows = pl.concat(forecast_frames(board)).filter(pl.col("node") != "total")
    recomputed = dict(
        rows.group_by("model").agg(((pl.col("forecast") - pl.col("actual")) ** 2).mean()).rows()
    )
    for found in (scored(board, units="loader"), recomputed):
        assert [found[model] for model in BASELINES] == pytest.approx(published, abs=5e-5)


def test_dlinear_and_arima_with_time_terms_come_near_the_paper(shared, tmp_path):
    found = scored(
        Board(fit_all(opened("chickenpox", tmp_path, shared / "audit", ("dlinear", "arima_time")))), seeds=1
    )
    assert [found["dlinear"], found["arima_time"]] == pytest.approx([0.8213, 0.728], abs=0.015)


def test_only_the_loaders_chickenpox_is_over_differenced(shared, tmp_path):
    loader, raw = (
        opened(name, tmp_path, shared / "audit", ["persistence"]) for name in ("chickenpox", "chickenpox_raw")
    )
    for experiment, flagged in ((loader, True), (raw, False)):
        (found,) = diagnosis(experiment).values()
        assert found["differencing"]["found"] == flagged and found["seasons"][0]["name"] == "yearly"
        assert experiment.ingested("series").summary["checks"]["differencing"]["passed"] != flagged
    # Repeating the last count is forecasting no change, on the same weeks.
    changes = loader.data.read.values["change"][-52:]
    assert scored(Board(fit_all(raw)), units="loader")["persistence"] == pytest.approx(
        (changes**2).mean(), abs=1e-3
    )


def test_traffic_scores_are_masked_and_labelled_on_an_excerpt(tmp_path):
    speeds = np.random.default_rng(0).uniform(20, 70, (5 * 288, 3))
    speeds[-100, 0] = 0
    np.save(tmp_path / "pems_node_values.npy", speeds[..., None])
    np.save(tmp_path / "pems_adj_mat.npy", np.ones((3, 3)))
    experiment = opened("pems_bay", tmp_path / "home", tmp_path, ["persistence"])
    assert experiment.study.test == (date(2017, 1, 5), date(2017, 1, 5))
    chosen = opened("pems_bay", tmp_path / "home", tmp_path, changes=["test=2017-02-01"])
    assert chosen.study.test[0] == date(2017, 2, 1)
    chosen = opened("pems_bay", tmp_path / "home", tmp_path, changes=["windows.validation=2d"])
    assert chosen.study.test == experiment.study.test and chosen.study.windows.validation.days == 2
    # The UI loads the study alone, and finds the folder that was remembered.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GTB_HOME", str(tmp_path / "home"))
        patch.setenv("GTB_STUDIES", "pems_bay")
        graphs = load_definitions().resolve_assets_def(["pems_bay", "graphs"])
    assert graphs.partitions_def.get_last_partition_key() == "2017-01-05"
    board, last_known = Board(fit_all(experiment)), speeds.copy()
    last_known[-100, 0], speeds[-100, 0] = speeds[-101, 0], np.nan
    errors = {h: np.abs(speeds[-289 + h :] - last_known[-289:-h]).ravel() for h in range(1, 13)}
    expected = {"3": errors[3], "12": errors[12], "mean of 1-12": np.concatenate(list(errors.values()))}
    for horizon, error in expected.items():
        assert scored(board, "mae", horizon=horizon)["persistence"] == pytest.approx(
            np.nanmean(error), rel=1e-5
        )


def test_an_archive_is_unpacked_in_the_home_that_was_given(tmp_path, monkeypatch):
    monkeypatch.setenv("GTB_HOME", str(tmp_path / "other"))
    arrays = {
        "node_values": np.random.default_rng(0).uniform(20, 70, (900, 2, 1)),
        "adj_mat": np.ones((2, 2)),
    }
    with zipfile.ZipFile(tmp_path / "METR-LA.zip", "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array)
    assert diagnosis(opened("metr_la", tmp_path / "home", tmp_path))["speed"]["edges"] == 2
    assert (tmp_path / "home" / "downloads").is_dir() and not (tmp_path / "other").exists()


def test_wikimaths_tests_the_last_tenth_of_its_snapshots(tmp_path):
    visits = np.random.default_rng(0).poisson(50, (731, 3))
    days = {str(day): {"y": row.tolist()} for day, row in enumerate(visits)}
    content = {"edges": [[0, 1], [1, 2]], "weights": [1, 4], "time_periods": 731, **days}
    (tmp_path / "wikivital_mathematics.json").write_text(json.dumps(content))
    board = Board(fit_all(opened("wikimaths", tmp_path / "home", tmp_path)))
    changes = np.diff(visits / visits.std(axis=0), axis=0)[7 + int(0.9 * 723) :]
    assert scored(board, seeds=1)["persistence"] == pytest.approx((changes**2).mean(), rel=1e-5)


def test_a_users_audit_does_not_see_the_test_period(tmp_path):
    frame = grid_frame()
    late = pl.col("time").dt.replace_time_zone(None) >= datetime(2023, 3, 19, 23)
    wild = frame.with_columns(demand=pl.col("demand") * pl.when(late).then(100).otherwise(1))
    plain, other = (
        diagnosis(experiment_in(tmp_path / str(n), given)) for n, given in enumerate((frame, wild))
    )
    assert plain == other
    assert [season["name"] for season in plain["demand"]["seasons"]] == ["daily", "weekly"]


def test_the_command_and_the_job_give_the_verdict_and_the_page(tmp_path, monkeypatch):
    monkeypatch.setenv("GTB_HOME", str(tmp_path / "home"))
    result = CliRunner().invoke(app, ["audit", str(write_study(tmp_path))])
    assert "Seasonality: daily" in result.output
    assert "Seasonality: daily" in (tmp_path / "home" / "reports" / "grid" / "audit.html").read_text("utf-8")
    experiment = experiment_in(tmp_path, audit={"experiments": ["heterogeneity"]})
    defined = definitions(Scope(experiment.study, experiment.fits, lambda: experiment))
    assert {job.name for job in defined.jobs} == {"grid_audit", "grid_heterogeneity_experiment"}
    (made,) = defined.resolve_job_def("grid_audit").execute_in_process().get_asset_materialization_events()
    assert made.asset_key == dg.AssetKey(["grid", "audit"])
    assert "Seasonality: daily" in str(made.materialization.metadata["verdict"])


def test_the_page_holds_its_plots_and_tables_and_keeps_names_as_text(tmp_path):
    table = pl.DataFrame({"model": ["<i>mine</i>", None], "test_mse": [0.123456, None]})
    html = write_page(experiment_in(tmp_path), {"Table": table}).read_text("utf-8")
    assert "&lt;i&gt;mine" in html and ">test mse<" in html and ">0.123<" in html
    assert html.count('class="chart"') == 2 and "<script src" not in html


def test_the_differencing_experiment_in_small(shared, tmp_path, in_process):
    changes = ["audit.seeds=2", "audit.models=GConvGRU"]
    raw, loader = experiments.differencing(
        opened("chickenpox_raw", tmp_path, shared / "audit", (), changes)
    ).to_dicts()
    assert (raw["mode"], raw["seeds"]) == ("raw", 2) and raw["test_deviation"] > 0
    # The paper has 0.537, 0.778 and 0.799.
    found = [raw["test"], raw["test_differenced"], loader["test"]]
    assert found == pytest.approx([0.537, 0.778, 0.799], abs=0.03)
    assert loader["test"] == loader["test_differenced"]
    assert raw["gap"] == pytest.approx((raw["test"] - raw["train"]) / raw["train"])


def test_the_heterogeneity_experiment_in_small(tmp_path, in_process, monkeypatch):
    monkeypatch.setattr(experiments.process, "CONCENTRATIONS", (0.3, 5.0))
    monkeypatch.setattr(experiments.process, "COUPLINGS", (0.025, 0.2))
    experiment = Experiment.open(load_study("chickenpox_raw", ["audit.grid=2"]), tmp_path)
    terms = {row["term"]: row for row in experiments.heterogeneity(experiment).to_dicts()}
    assert terms["observations"]["value"] == 16
    assert terms["variance_of_a"]["value"] > 0 and terms["variance_of_a"]["p"] < 0.05
