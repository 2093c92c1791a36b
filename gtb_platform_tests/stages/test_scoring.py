"""The tables of a backtest against figures worked out from its exported rows."""

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import StudyError
from gtb_platform.models.protocol import Model
from gtb_platform.stages import scoring
from gtb_platform.stages.board import Board
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.export import forecast_frames
from gtb_platform.stages.final import all_rows
from gtb_platform.stages.significance import graph_ablation
from gtb_platform.study.loading import changed
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame

ERROR = pl.col("forecast") - pl.col("actual")
RMSE = ERROR.pow(2).mean().sqrt()


class Degree(Model):
    """Forecasts each node's number of neighbours."""

    def predict(self, view):
        source, target = self.context.graph.edges
        return np.tile(
            np.bincount(target[source != target], minlength=len(view.nodes)), (view.clock.width, 1)
        )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring")
    frame = grid_frame(3).with_columns(supply=pl.col("demand").shift(5, fill_value=100) * 0.4)
    perfect = frame.filter(pl.col("time").dt.date() == pl.date(2023, 3, 22), pl.col("time").dt.hour() < 2)
    perfect.select("time", node="zone", forecast="demand").write_parquet(folder / "vendor.parquet")
    vendor = {"model": "file", "name": "vendor", "targets": "demand", "options": {"path": "vendor.parquet"}}
    experiment = experiment_in(
        folder,
        frame,
        data={"targets": ["demand", "supply"]},
        derived={"net": "demand - supply"},
        horizon=2,
        windows={"length": "month", "warmup": "28d"},
        models=["persistence", "ridge", "gam_national", vendor],
        combination={"onto": "gam_national"},
    )
    board = Board(fit_all(experiment))
    return board, pl.concat(forecast_frames(board))


def test_each_lead_day_is_scored_on_its_own_rows(run):
    board, rows = run
    day = pl.col("time", "origin").dt.convert_time_zone("Europe/Paris").dt.date()
    own = rows.filter(model="persistence", target="demand", node="total").with_columns(day)
    expected = (
        own.group_by(lead=(pl.col("time") - pl.col("origin")).dt.total_days() + 1).agg(RMSE).sort("lead")
    )
    found = scoring.table(board, "leads").filter(model="persistence", target="demand")
    assert found["lead"].to_list() == [1, 2]
    np.testing.assert_allclose(found["rmse"], expected["forecast"], rtol=1e-4)


def test_coverage_and_pinball_are_those_of_the_exported_quantiles(run):
    board, rows = run
    own = rows.filter(model="final", target="net", node="total")
    found = scoring.table(board, "intervals").filter(target="net", node="total").row(0, named=True)
    assert found["coverage_90"] == pytest.approx(
        100 * own["actual"].is_between(own["q05"], own["q95"]).mean()
    )
    misses = {level: (own["actual"] - own[f"q{level:02}"]).to_numpy() for level in (5, 10, 50, 90, 95)}
    pinball = [
        np.maximum(level / 100 * miss, (level / 100 - 1) * miss).mean() for level, miss in misses.items()
    ]
    assert found["pinball"] == pytest.approx(np.mean(pinball), rel=1e-4)


def test_coverage_says_how_many_points_had_an_interval(tmp_path):
    experiment = experiment_in(tmp_path, grid_frame(2), windows={"warmup": 0}, models=["persistence"])
    board = Board(fit_all(experiment))
    own = pl.concat(forecast_frames(board)).filter(model="final", node="total")
    found = scoring.table(board, "intervals").filter(node="total")["banded"].item()
    assert 0 < found == own["q05"].count() < len(own)


def test_components_share_the_whole_error(run):
    board, rows = run
    found = scoring.table(board, "components")
    assert found["share"].sum() == pytest.approx(100)
    supply = rows.filter(model="final", target="supply", node="total").select(RMSE).item()
    assert found.filter(component="supply")["rmse"].item() == pytest.approx(supply, rel=1e-4)


def test_a_pairs_statistic_favours_the_better_model(run):
    pair = scoring.table(run[0], "pairs").filter(target="demand", model="persistence", other="ridge")
    assert len(pair) == 3 and (pair["statistic"] > 0).all() and (pair["p_holm"] >= pair["p_value"]).all()


def test_reconciling_onto_a_national_model_lands_between_it_and_the_nodes(run):
    totals = (
        run[1]
        .filter(target="demand", node="total")
        .pivot("model", index=["origin", "time"], values="forecast")
    )
    # With three nodes and one total, OLS closes three quarters of the gap.
    expected = totals["mlpol_bottom_up"] + 0.75 * (totals["gam_national"] - totals["mlpol_bottom_up"])
    np.testing.assert_allclose(totals["ols@gam_national"], expected, rtol=1e-5)


def test_a_forecast_of_a_few_points_is_ranked_last_and_said_to_be(run):
    last = scoring.table(run[0], "leaderboard").filter(target="demand").row(-1, named=True)
    assert (last["model"], last["points"]) == ("vendor", 4) and last["rmse"] < 1e-3
    assert any("vendor covers only 4 points" in note for note in scoring.notes(run[0]))


def test_the_leaderboard_says_which_models_really_adapt(run):
    adapts = dict(
        scoring.table(run[0], "leaderboard").filter(target="demand").select("model", "adapts").rows()
    )
    assert (adapts["ridge"], adapts["persistence"]) == (True, False)


def test_results_follow_the_order_of_derived_targets_and_the_members_of_groups(run):
    experiment = run[0].experiment

    def totals(*changes):
        board = Board(Experiment(changed(experiment.study, changes), experiment.store, only=("persistence",)))
        scores = scoring.table(board, "scores").filter(model="final")
        return board, {(target, node): rmse for target, node, rmse in scores["target", "node", "rmse"].rows()}

    net, gross = "net: demand - supply", "gross: demand + supply"
    one, other = (totals(f"derived={{{a}, {b}}}")[0] for a, b in ((net, gross), (gross, net)))
    np.testing.assert_array_equal(*(all_rows(board, "net")["final"] for board in (one, other)))
    totals("groups={a: [z0, z1], b: [z2]}")
    _, found = totals("groups={a: [z0], b: [z1, z2]}")
    assert found["demand", "a"] == pytest.approx(found["demand", "z0"])


def test_own_model_with_a_graph_and_several_seeds_can_be_ablated_and_reconciled_onto(tmp_path):
    own = {"model": f"{__name__}:Degree", "graph": {"method": "correlation", "neighbours": None}, "seeds": 2}
    settings = {"models": [own], "ablation": True, "combination": {"onto": "Degree"}, "network": {"width": 8}}
    rows = all_rows(Board(fit_all(experiment_in(tmp_path, **settings))), "demand")
    linked, alone = (set(rows[name][..., :4].ravel()) for name in ("Degree", "Degree@identity"))
    assert (linked, alone) == ({3}, {0}) and "ols@Degree" in rows


def test_a_morning_origin_is_refused_where_it_would_be_ignored(tmp_path):
    with pytest.raises(StudyError, match="origin is for day-ahead"):
        fit_all(experiment_in(tmp_path, origin="10:00", day_ahead=False))


def test_a_control_is_paired_with_the_first_seed_of_its_own_kind():
    sizes = {"X@seed0@direct": 8, "X@seed1@direct": 9, "X@identity@direct": 7, "X@direct": 6}
    sizes |= {"X@seed0": 2, "X@seed1": 3, "X@identity": 4, "X": 1}
    found = graph_ablation(
        {name: np.full((20, 2), float(size)) for name, size in sizes.items()}, np.zeros((20, 2))
    )
    assert set(found.select("model", "rmse", "control_rmse").rows()) == {
        ("X@direct", 8, 7),
        ("X", 2, 4),
        ("all", 5, 5.5),
    }
