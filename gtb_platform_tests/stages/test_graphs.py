from datetime import date

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import ModelError
from gtb_platform.stages import graphs
from gtb_platform.study.graph import GraphSettings
from gtb_platform_tests.grids import experiment_in, grid_frame

FRAME = grid_frame()
DAY = pl.col("time").dt.convert_time_zone("Europe/Paris").dt.date()
TEST_BEGINS = date(2023, 3, 20)
ORIGIN = (TEST_BEGINS - date(1970, 1, 1)).days


def evidence(folder, frame=FRAME, method="splines", **settings):
    experiment = experiment_in(folder, frame, **settings)
    return graphs.evidence(experiment, GraphSettings(method=method), "demand", ORIGIN)


def test_evidence_is_what_had_been_published_each_value_at_its_own_time(tmp_path):
    known = evidence(tmp_path, delays={"series": "2h", "weather": "26h"})
    columns = FRAME.filter(DAY < TEST_BEGINS).pivot("zone", index="time", values=["demand", "temperature"])
    demand, temperature = np.hsplit(columns.drop("time").to_numpy(), 2)
    temperature[-26:] = np.nan
    np.testing.assert_allclose(known.series, demand[:-2], rtol=1e-6)
    np.testing.assert_allclose(known.temperature, temperature[:-2], atol=1e-4)


def test_temperature_is_gathered_only_for_a_method_that_reads_it(tmp_path):
    assert evidence(tmp_path, method="default").temperature is None
    assert evidence(tmp_path, method="mine:function").temperature is not None


def test_an_excluded_period_is_no_evidence_once_it_is_announced(tmp_path):
    (tmp_path / "events.csv").write_text(
        "name,node,start,end,use,announced\n"
        "outage,z1,2023-02-14,2023-02-14,exclude,\n"
        "found later,z2,2023-02-20,2023-02-20,exclude,2023-03-25\n"
    )
    rows, nodes = np.nonzero(np.isnan(evidence(tmp_path, events="events.csv").series))
    days = FRAME.filter(zone="z1").select(DAY).to_series()
    assert set(nodes) == {1} and rows.tolist() == (days == date(2023, 2, 14)).arg_true().to_list()


@pytest.fixture
def judged(monkeypatch):
    """The graphs that `auto` trained on. The one with the most edges wins."""
    seen = []

    def error(recipe, graph_of, view, start):
        seen.append(graph_of(None))
        return -len(seen[-1].weights)

    monkeypatch.setattr(graphs, "validation_error", error)
    return seen


def test_auto_judges_graphs_that_never_saw_its_validation_span(tmp_path, judged):
    settings = GraphSettings(method="auto", candidates=("correlation",))
    noise = pl.Series(np.random.default_rng(0).uniform(0.9, 1.1, len(FRAME)))
    late = FRAME.with_columns(pl.col("demand") * pl.when(date(2023, 3, 2) < DAY).then(noise).otherwise(1))
    first, second = (
        graphs.graph(experiment_in(tmp_path / name, frame), settings, "demand", ORIGIN)
        for name, frame in (("a", FRAME), ("b", late))
    )
    assert judged[0] == judged[1] and first != second


def test_auto_and_its_shuffled_control_share_one_comparison(tmp_path, judged):
    auto = {"method": "auto", "candidates": ["identity", "correlation"], "neighbours": 1}
    experiment = experiment_in(tmp_path, graph=auto, models=["GCNConv"], ablation=True)
    chosen, _, shuffled = (
        graphs.graph(experiment, fit.recipe.graph, "demand", ORIGIN) for fit in experiment.fits
    )
    assert shuffled == chosen.shuffled(0) != chosen and len(judged) == 2


def test_auto_names_a_candidate_that_cannot_be_built_before_it_trains(tmp_path, judged):
    settings = GraphSettings(method="auto", candidates=("identity", "spatial"))
    with pytest.raises(ModelError, match=r"'spatial': take it out of 'graph\.candidates'.*coordinates"):
        graphs.graph(experiment_in(tmp_path), settings, "demand", ORIGIN)
    assert not judged
