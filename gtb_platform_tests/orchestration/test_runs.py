"""Runs in this process, on a real instance: what turns green, under which keys, and what follows."""

import random
from dataclasses import replace

import dagster as dg
import pytest

from gtb_platform.orchestration import automation
from gtb_platform.orchestration.launch import backtest, scope_of, shared_instance
from gtb_platform.orchestration.pipeline import pipeline
from gtb_platform.orchestration.results import RESULTS
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import forecast_key
from gtb_platform.stages.sweep import all_tasks
from gtb_platform.study.loading import changed, load_study
from gtb_platform_tests.grids import grid_frame, write_study

FORECASTS = dg.AssetKey(["grid", "forecasts"])


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    """`published` fails: a user's table holds no publisher's forecast."""
    monkeypatch.setenv("GTB_WORKERS", "1")
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    models = ["persistence", "published", "profile"]
    return Experiment.open(
        load_study(write_study(tmp_path / "studies", grid_frame(2), models=models)), tmp_path
    )


@pytest.fixture
def instance(experiment):
    with shared_instance(experiment.store) as instance:
        yield instance


def fit_range(scope, instance, first, last):
    tags = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    job = pipeline(scope).resolve_job_def("grid_fit")
    return job.execute_in_process(instance=instance, tags=tags, raise_on_error=False)


def statuses(scope, instance):
    found = instance.get_status_by_partition(FORECASTS, scope.tasks.get_partition_keys(), scope.tasks)
    return {key: status.value for key, status in found.items() if status}


def requested(scope, instance, cursor=None):
    [sensor] = automation.definitions([scope]).sensors
    return sensor(dg.build_sensor_context(instance=instance, cursor=cursor))


def test_any_subset_split_as_dagster_splits_it_does_exactly_those_fits(experiment, instance):
    scope, asked = scope_of(experiment), set()
    keys = scope.tasks.get_partition_keys()
    random.Random(1).shuffle(keys)
    for subset in (keys[:4], keys[4:7]):
        asked |= set(subset)
        for span in scope.tasks.subset_with_partition_keys(subset).get_partition_key_ranges(scope.tasks):
            fit_range(scope, instance, span.start, span.end)
        colours = {key: "FAILED" if key.startswith("published") else "MATERIALIZED" for key in asked}
        assert statuses(scope, instance) == colours
        tasks = all_tasks(experiment)
        stored = {
            scope.partition(t)
            for t in tasks
            if experiment.store.has("forecasts", forecast_key(experiment, t))
        }
        assert stored == {key for key, colour in colours.items() if colour == "MATERIALIZED"}


def test_a_failed_fit_is_red_beside_green_ones_and_the_results_follow_once(experiment, instance):
    scope = scope_of(experiment)
    assert not requested(scope, instance).run_requests
    assert not fit_range(scope, instance, "persistence|2023-03-20", "profile|2023-03-27").success
    assert statuses(scope, instance) == {
        f"{model}|{window}": "FAILED" if model == "published" else "MATERIALIZED"
        for model in ("persistence", "published", "profile")
        for window in ("2023-03-20", "2023-03-27")
    }
    tick = requested(scope, instance)
    [request] = tick.run_requests
    assert [key.path[1] for key in request.asset_selection] == list(RESULTS)
    assert not requested(scope, instance, tick.cursor).run_requests

    result = pipeline(scope).resolve_job_def("grid_results").execute_in_process(instance=instance)
    left_out = result.asset_materializations_for_node("grid__aggregation")[0].metadata["left out"].value
    assert "no published forecast" in left_out["published from 2023-03-20"]
    assert not requested(scope, instance).run_requests, "the results are newer than the fits"


def test_a_command_with_some_models_greens_their_fits_but_not_the_study_s_results(experiment, instance):
    backtest(replace(experiment, only=("profile",)))
    scope = scope_of(experiment)
    assert statuses(scope, instance) == {f"profile|{w.key}": "MATERIALIZED" for w in scope.study.schedule}
    own = {key.path[1] for key in instance.get_asset_keys() if key.path[0] == "grid"}
    assert own == {"ingested_load", "ingested_weather", "trained_models", "forecasts"}
    assert [run.tags["gtb/models"] for run in instance.get_runs()] == ["profile"] * 3
    assert not requested(scope, instance).run_requests, "the command has made its own results"


@pytest.mark.parametrize(
    ("changes", "only", "own"),
    [
        ([], (), {"ingested_load", "forecasts", "scores"}),
        (["seed=0", "test=2023-03-20..2023-04-02"], (), {"ingested_load", "forecasts", "scores"}),
        ([], ("profile", "published", "persistence"), {"ingested_load", "forecasts", "scores"}),
        ([], ("persistence", "ridge"), {"ingested_load"}),
        (["test=2023-03-20..2023-03-22"], (), set()),
        (["models.profile.options.seasons=3"], ("persistence",), set()),
    ],
)
def test_a_variant_keeps_the_study_s_keys_only_for_what_it_makes_alike(experiment, changes, only, own):
    scope = scope_of(replace(experiment, study=changed(experiment.study, changes), only=only))
    assert {
        name for name in ("ingested_load", "forecasts", "scores") if scope.key(name).path[0] == "grid"
    } == own
