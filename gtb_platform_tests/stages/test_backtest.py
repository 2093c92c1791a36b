"""From a table to the exported rows and the scores, without Dagster."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gtb_platform.errors import DataError
from gtb_platform.stages import scoring
from gtb_platform.stages.board import Board
from gtb_platform.stages.export import QUANTILES, forecast_frames, write_frames
from gtb_platform.stages.graphs import graph, stored_graph
from gtb_platform.store import read_json
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame

FRAME = grid_frame(4, 56, datetime(2023, 2, 5, 23, tzinfo=UTC))
WEEK = {"test": "2023-03-20..2023-03-26", "windows": {"length": "week", "warmup": "0d"}}
TINY = {"width": 4, "epochs": 1, "replay_steps": 0}
DAY = pl.col("time").dt.convert_time_zone("Europe/Paris").dt.date()


def backtest(folder, frame=FRAME, **settings):
    board = Board(fit_all(experiment_in(folder, frame, **WEEK | settings)))
    return board, pl.concat(forecast_frames(board))


def wide(rows, on, **where):
    return rows.filter(**where).pivot(on, index=[c for c in ("node", "time") if c != on], values="forecast")


@pytest.mark.parametrize(("day", "steps"), [(date(2023, 3, 26), 46), (date(2023, 10, 29), 50)])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_clock_change_day_has_its_real_steps_in_the_file(tmp_path, day, steps, suffix):
    frame = grid_frame(2, 24, datetime(day.year, day.month, day.day, tzinfo=UTC) - timedelta(20), 30)
    test = f"{day - timedelta(1)}..{day + timedelta(1)}"
    board, _ = backtest(tmp_path, frame, test=test, models=["persistence"], origin="10:00")
    path = tmp_path / f"out.{suffix}"
    write_frames(forecast_frames(board), path)
    rows = pl.read_csv(path, try_parse_dates=True) if suffix == "csv" else pl.read_parquet(path)
    assert rows.columns[:13] == [
        *("model", "target", "node", "origin", "time", "forecast", "actual", "weather_mode", *QUANTILES)
    ]
    local = pl.col("origin", "time").dt.convert_time_zone("Europe/Paris")
    days = (
        rows.filter(model="final", node="z1").group_by("origin").agg(pl.len(), pl.min("time")).sort("origin")
    )
    assert days["len"].to_list() == [48, steps, 48]
    assert set(days.select(local.dt.strftime("%H:%M")).rows()) == {("10:00", "00:00")}
    joined = rows.join(frame, left_on=["node", "time"], right_on=["zone", "time"])
    np.testing.assert_allclose(joined["actual"], joined["demand"], rtol=1e-6)
    assert set(rows["node"]) == {"z0", "z1", "total"} and set(rows["weather_mode"]) == {"observed"}
    assert rows.filter(model="persistence")["q50"].is_null().all()


def test_history_that_ends_early_gives_the_requested_days_flagged_stale_or_a_refusal(tmp_path):
    board, rows = backtest(tmp_path, FRAME.filter(date(2023, 3, 23) > DAY))
    days = rows.filter(model="final", node="total").group_by(DAY).agg(pl.col("stale").all()).sort("time")
    assert days.rows() == [(date(2023, 3, day), day > 23) for day in range(20, 27)]
    assert any("stale" in note for note in scoring.notes(board))
    with pytest.raises(DataError, match="too long before the test period"):
        backtest(tmp_path, FRAME.filter(date(2023, 3, 1) > DAY))


def test_scores_are_those_of_the_exported_rows_and_skip_blanks(tmp_path):
    blank = (date(2023, 3, 22) == DAY) & (pl.col("zone") == "z2")
    board, rows = backtest(tmp_path, FRAME.with_columns(demand=pl.when(~blank).then("demand")))
    error = (pl.col("forecast") - pl.col("actual")).cast(pl.Float64)
    leaves = rows.filter(pl.col("node") != "total").select("model", "node", "time", error=error)
    # A total of meters is scored over those that reported.
    sums = leaves.group_by("model", "time").agg(pl.sum("error"), node=pl.lit("total")).select(leaves.columns)
    error = pl.col("error")
    expected = (
        pl.concat([leaves, sums])
        .group_by("model", "node")
        .agg(rmse=(error**2).mean().sqrt(), points=error.count())
    )
    found = scoring.table(board, "scores").select(expected.columns)
    assert_frame_equal(found, expected, check_row_order=False, check_dtypes=False, rel_tol=1e-4)
    assert found.filter(model="final", node="z2")["points"].item() == 6 * 24 - 1
    assert rows.filter(model="final", node="total")["actual"].null_count() == 24
    assert any("24 missing" in note for note in scoring.notes(board))


def test_final_adds_up_over_groups_and_derived_targets(tmp_path):
    _, rows = backtest(
        tmp_path,
        FRAME.with_columns(supply=pl.col("demand").shift(7, fill_value=100) * 0.9),
        data={"targets": ["demand", "supply"]},
        derived={"net": {"formula": "demand - supply", "direct": True}},
        groups={"north": ["z0", "z1"], "south": ["z2", "z3"]},
        models=["persistence", "ridge", "gam_national"],
        combination={"reconciliation": "ols"},
    )
    for target in ("demand", "net"):
        nodes = wide(rows, "node", model="final", target=target)
        np.testing.assert_allclose(nodes["north"], nodes["z0"] + nodes["z1"], atol=1e-2)
        np.testing.assert_allclose(nodes["total"], nodes["north"] + nodes["south"], atol=1e-2)
    for model in ("final", "ridge"):
        targets = wide(rows, "target", model=model)
        np.testing.assert_allclose(targets["net"], targets["demand"] - targets["supply"], atol=1e-2)
    assert (
        len(rows.filter(model="ridge@direct", target="net"))
        and rows.filter(target="net")["forecast"].min() < 0
    )
    bands = rows.filter(model="final").drop_nulls("q50").select(QUANTILES).to_numpy()
    assert len(bands) and (np.diff(bands) >= 0).all()


def test_seeds_differ_and_their_mean_is_the_model_and_controls_stay_out_of_final(tmp_path):
    settings = {"models": [{"model": "GraphConv", "seeds": 2, "options": TINY}], "graph": {"neighbours": 1}}
    board, rows = backtest(tmp_path, ablation=True, **settings)
    models = wide(rows, "model")
    first, second = models["GraphConv@seed0"], models["GraphConv@seed1"]
    np.testing.assert_allclose(models["GraphConv"], (first + second) / 2, rtol=1e-5)
    for other in (second, models["GraphConv@identity"], models["GraphConv@shuffled"]):
        assert (other != first).any()
    assert len(scoring.table(board, "ablation")) and len(scoring.table(board, "seeds"))
    assert_frame_equal(backtest(tmp_path, **settings)[1].filter(model="final"), rows.filter(model="final"))


@pytest.fixture
def vendor(tmp_path):
    """Two runs of each day: 5% high and issued the evening before, then perfect and issued too late."""
    midnight = (
        pl.col("time").dt.convert_time_zone("Europe/Paris").dt.truncate("1d").dt.convert_time_zone("UTC")
    )
    runs = [
        FRAME.select(
            "time", node="zone", issued=midnight.dt.offset_by(shift), forecast=pl.col("demand") * bias
        )
        for shift, bias in {"-6h": 1.05, "1m": 1}.items()
    ]
    pl.concat(runs).write_parquet(tmp_path / "vendor.parquet")
    return {"model": "file", "name": "vendor", "options": {"path": "vendor.parquet"}}


def test_a_files_forecasts_are_those_issued_by_the_origin(tmp_path, vendor):
    _, rows = backtest(tmp_path, models=["ridge", vendor])
    theirs = rows.filter(model="vendor")
    assert len(theirs) == len(rows.filter(model="ridge"))
    np.testing.assert_allclose(theirs["forecast"], 1.05 * theirs["actual"], rtol=1e-5)
    leaves = wide(rows.filter(pl.col("node") != "total"), "model")
    np.testing.assert_allclose(leaves["mlpol"], leaves["ridge"], rtol=1e-5)


def test_a_model_can_correct_a_files_forecasts(tmp_path, vendor):
    board, _ = backtest(tmp_path, models=[vendor, {"model": "ridge", "residuals_of": "vendor"}])
    errors = dict(scoring.table(board, "leaderboard").select("model", "rmse").rows())
    assert errors["ridge"] < errors["vendor"] / 2


def test_auto_picks_the_graph_of_least_validation_error_from_earlier_data(tmp_path):
    def choose(folder, frame):
        settings = {"method": "auto", "candidates": ["identity", "correlation"]}
        experiment = experiment_in(folder, frame, graph=settings, **WEEK)
        where = (
            experiment,
            experiment.study.graph,
            "demand",
            int(experiment.origins(experiment.windows[0])[0]),
        )
        return read_json(stored_graph(*where) / "choice.json"), graph(*where)

    choice, built = choose(tmp_path / "a", FRAME)
    errors = choice["validation_rmse"]
    assert errors[choice["method"]] == min(errors.values()) < max(errors.values())
    assert bool(len(built.weights)) == (choice["method"] == "correlation")
    assert choose(tmp_path / "b", FRAME.filter(date(2023, 3, 20) > DAY)) == (choice, built)


def test_a_kept_value_is_scored_and_an_excluded_one_is_not_learnt(tmp_path):
    """Each event is for one node and day: a spike that was real, and an outage."""
    spike = (pl.col("time") == datetime(2023, 3, 21, 12, tzinfo=UTC)) & (pl.col("zone") == "z0")
    outage = (date(2023, 2, 14) == DAY) & (pl.col("zone") == "z1")
    frame = FRAME.with_columns(pl.col("demand") * pl.when(spike).then(30).otherwise(1))
    (tmp_path / "events.csv").write_text(
        "name,node,start,end,use\nmatch,z0,2023-03-21,2023-03-21,keep\noutage,z1,2023-02-14,2023-02-14,exclude\n"
    )
    settings = {"kinds": {"demand": "demand"}, "models": ["persistence"]}
    assert (
        backtest(tmp_path, frame, **settings)[1].filter(model="final", node="z0")["actual"].null_count() == 1
    )
    board, rows = backtest(tmp_path, frame, events="events.csv", **settings)
    assert rows["actual"].null_count() == 0
    view = board.experiment.data.view("demand", "nodes", board.origins[0])
    blank = np.isnan(view.outcomes(view.training))
    assert blank.sum() == blank[..., 1].sum() == len(FRAME.filter(outage))
    assert np.datetime64(int(view.training[blank.any(axis=(1, 2))].item()), "D") == np.datetime64(
        "2023-02-14"
    )


def test_a_fit_is_reused_when_only_later_data_changes(tmp_path):
    def stored(frame):
        backtest(tmp_path, frame, models=["ridge"])
        return [len(list((tmp_path / "home" / "store" / kind).iterdir())) for kind in ("models", "forecasts")]

    def nudged(day):
        return FRAME.with_columns(pl.col("demand") + (date(2023, 3, day) == DAY))

    assert [stored(frame) for frame in (FRAME, nudged(30), nudged(22), nudged(15))] == [
        [1, 1],
        [1, 1],
        [1, 2],
        [2, 3],
    ]
