import sys
from datetime import UTC, datetime

import polars as pl
import pytest

from gtb_platform.cli import main
from gtb_platform.errors import ModelError, StudyError
from gtb_platform.orchestration.instance import shared_instance
from gtb_platform.stages import tuning
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.graphs import graph, validation_start
from gtb_platform.stages.plan import plan
from gtb_platform.stages.recipes import validation_error
from gtb_platform.store import Store
from gtb_platform.study.loading import load_study
from gtb_platform_tests.grids import experiment_in, grid_frame, write_study

SPACE = {
    "width": [4, 8],
    "layers": [1, 2],
    "operator": ["GraphConv", "SAGEConv"],
    "graph": ["identity", "dtw"],
}
SETTINGS = {
    "models": ["persistence", {"model": "GraphConv", "options": {"epochs": 4, "width": 2, "rate": 1e-5}}],
    "tuning": {"trials": 6, "parallel": 3, "space": SPACE},
}
TEST_BEGINS = datetime(2023, 3, 19, 23, tzinfo=UTC)


def frame():
    return grid_frame(3, 49, datetime(2023, 2, 12, 23, tzinfo=UTC))


def in_this_process(work, items, runtime, store=None):
    """Each worker process would import PyTorch anew. The test of the command uses the real ones."""
    for item in items:
        work(item)
        yield item, None


@pytest.fixture
def evaluated(monkeypatch):
    calls = []
    monkeypatch.setattr(tuning, "run_all", in_this_process)
    monkeypatch.setattr(tuning, "validation_error", lambda *a: calls.append(a[0]) or validation_error(*a))
    return calls


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "run_all", in_this_process)
        return tuning.tune(experiment_in(tmp_path_factory.mktemp("tuned"), frame(), **SETTINGS))


def test_weak_trials_stop_early_and_the_best_beats_a_poor_start(tuned):
    assert sorted(trial.number for trial in tuned.trials) == list(range(7))
    assert {(trial.state, trial.epochs) for trial in tuned.trials} == {("pruned", 1), ("complete", 4)}
    assert tuned.best.error == tuned.table["error"][0] < tuned.trials[0].error
    assert tuned.span[1] == "2023-03-19"


def test_the_written_study_is_the_best_trial(tuned):
    experiment = Experiment.open(load_study(tuned.path), tuned.path.parents[1])
    assert [fit.name for fit in experiment.fits] == ["persistence", "GraphConv", "tuned"]
    assert "Tuned on data up to 2023-03-19" in experiment.fits[-1].note
    recipe, origin = experiment.fits[-1].recipe, int(experiment.data.clock.origins(*experiment.study.test)[0])
    assert (recipe.model, recipe.graph.method, recipe.options.rate) == tuple(
        tuned.best.choice[name] for name in ("operator", "graph", "rate")
    )
    start, view = (
        validation_start(experiment, "demand", origin),
        experiment.data.view("demand", "nodes", origin),
    )
    error = validation_error(recipe, lambda given: graph(experiment, given, "demand", start), view, start)
    assert error == tuned.best.error


def test_the_tuned_entry_is_refused_on_the_days_that_chose_it(tuned):
    assert plan(load_study(tuned.path, ["test=2023-03-20..2023-03-21"]))
    earlier = load_study(tuned.path, ["test=2023-03-19..2023-03-21"])
    with pytest.raises(StudyError, match=r"tuned on data up to 2023-03-19.*gtb tune"):
        plan(earlier)
    assert [fit.name for fit in plan(earlier, ["GraphConv"])] == ["GraphConv"]


@pytest.mark.parametrize(("hours_early", "same"), [(0, True), (1, False)])
def test_only_data_before_the_test_period_counts(tmp_path, tuned, evaluated, hours_early, same):
    later = pl.col("time").dt.offset_by(f"{hours_early}h") >= TEST_BEGINS
    other = frame().with_columns(pl.col("demand", "temperature") * pl.when(later).then(1.05).otherwise(1))
    assert (tuning.tune(experiment_in(tmp_path, other, **SETTINGS)).trials == tuned.trials) is same


def test_an_interrupted_search_resumes_to_the_same_result(tmp_path, tuned, evaluated):
    def interrupt(trial):
        if trial.number > 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuning.tune(experiment_in(tmp_path, frame(), **SETTINGS), interrupt)
    assert tuning.tune(experiment_in(tmp_path, frame(), **SETTINGS)).trials == tuned.trials
    promoted = sum(trial.state == "complete" for trial in tuned.trials)
    assert len(evaluated) == 6 + promoted


def test_failed_trials_are_named_and_cost_no_other(tmp_path, evaluated):
    def search(*graphs):
        space = SPACE | {"graph": graphs}
        changes = {"tuning": {"trials": 4, "rungs": 1, "space": space}}
        return tuning.tune(experiment_in(tmp_path, frame(), **SETTINGS | changes))

    trials = search("identity", "math:sqrt").trials[1:]
    assert {(t.choice["graph"], t.state) for t in trials} == {
        ("identity", "complete"),
        ("math:sqrt", "failed"),
    }
    with pytest.raises(ModelError, match="math:sqrt"):
        search("math:sqrt")


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"model": "persistence"}, "is not a network"),
        ({"target": "demnd"}, "Did you mean 'demand'"),
        ({"space": {"operator": ["GCNCnv"]}}, "Did you mean 'GCNConv'"),
        ({"space": {"operator": ["ridge"]}}, "not a convolution"),
        ({"space": {"width": [1]}}, "width"),
        ({"model": "lstm", "space": {"width": [], "batch": [], "rate": []}}, "none of the settings"),
        ({"space": {"rate": [0.1, 0.01]}}, "the lowest and the highest"),
    ],
)
def test_a_wrong_search_is_refused_before_any_trial(tmp_path, evaluated, block, message):
    with pytest.raises(StudyError, match=message):
        tuning.tune(experiment_in(tmp_path, frame(), **SETTINGS | {"tuning": block}))
    assert not evaluated


def test_the_command_runs_the_job_on_workers(tmp_path, tuned, monkeypatch, capsys):
    monkeypatch.setenv("GTB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GTB_WORKERS", "1")
    monkeypatch.setattr(sys, "argv", ["gtb", "tune", str(write_study(tmp_path, frame(), **SETTINGS))])
    with pytest.raises(SystemExit) as stop:
        main()
    path, printed = tmp_path / "home" / "tuned" / "grid_tuned.yaml", capsys.readouterr()
    assert stop.value.code == 0, printed.err
    assert f"gtb run {path}" in printed.out and load_study(path).models == load_study(tuned.path).models
    with shared_instance(Store.open()) as instance:
        assert [(run.job_name[-5:], run.is_success) for run in instance.get_runs()] == [("_tune", True)]
