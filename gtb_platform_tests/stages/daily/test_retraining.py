from datetime import date
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import ModelError
from gtb_platform.stages.daily import issues, pinning, retraining
from gtb_platform.stages.daily.ledger import Step
from gtb_platform.stages.daily.moves import marker
from gtb_platform.stages.daily.reproducing import reproduce
from gtb_platform_tests.grids import grid_frame
from gtb_platform_tests.moody import moody


def step(desk, issue, name="ridge"):
    model = issue.record["models"][name]
    return Step.at(desk.line.folder / "steps" / model["ledger"] / model["step"])


def total(issue, model):
    return issue.rows.filter(model=model, node="total")["forecast"].to_numpy()


def factor(desk, issue):
    """What Moody had learnt, from its forecast and the table."""
    rows = issue.rows.filter(model="Moody", node="z0").with_columns(pl.col("time") - pl.duration(days=14))
    both = rows.join(grid_frame().filter(zone="z0"), on="time")
    return round((both["forecast"] / both["demand"]).median(), 3)


def test_a_revised_history_costs_one_step_and_old_days_reproduce_after_pruning(desk):
    desk.settings = {"daily": {"keep": 1}}
    issued = []
    for day in range(20, 25):
        desk.frame = grid_frame().with_columns(pl.col("demand") * (1 + day / 1000))
        issued.append(desk.issue(day))
    last = step(desk, issued[-1])
    assert (last.first, last.parent) == (last.last, step(desk, issued[-2]))
    assert [path.parent for path in last.folder.parent.glob("*/*.pickle")] == [last.folder]
    store = desk.line.store
    assert len(list(store.path("models", "").iterdir())) == 2
    assert len(list(store.path("data", "").iterdir())) <= 10
    assert reproduce(desk.line, issued[2]).difference == 0
    path = issued[2].folder / "forecast.parquet"
    pl.read_parquet(path).with_columns(pl.col("q95") * 1.001).write_parquet(path)
    assert not reproduce(desk.line, issued[2]).matches


def test_a_state_of_other_code_is_refitted_and_a_damaged_one_computed_again(desk, twin):
    expected = [total(twin.issue(day), "final") for day in (21, 22, 23)]
    (state,) = step(desk, desk.issue(21)).folder.glob("*.pickle")
    state.rename(state.with_name("of-older-code.pickle"))
    refitted = desk.issue(22)
    (state,) = step(desk, refitted).folder.glob("*.pickle")
    state.write_bytes(state.read_bytes()[:100])
    mended = desk.issue(23)
    assert [issue.record["models"]["ridge"]["action"] for issue in (refitted, mended)] == ["refit", "update"]
    np.testing.assert_allclose([total(refitted, "final"), total(mended, "final")], expected[1:], rtol=1e-5)


@pytest.mark.parametrize(
    ("mood", "reason"),
    [
        ("1.5", "mean error over the last 7"),
        ("40", "from persistence"),
        ("nan", "not finite"),
        ("raise", "sorts"),
    ],
)
def test_a_model_whose_retraining_goes_wrong_serves_as_it_was(desk, mood, reason):
    desk.settings = {"models": [moody(desk.folder)]}
    desk.issue(21)
    (desk.folder / "mood").write_text(mood)
    held = desk.issue(22)
    assert factor(desk, held) == 1 and reason in held.reasons[0]
    (desk.folder / "mood").write_text("1.01")
    mended = desk.issue(23)
    assert factor(desk, mended) == 1.01 and not mended.reasons


def test_a_refit_that_fails_leaves_the_last_window_serving_and_is_tried_again(desk):
    desk.settings = {"models": [moody(desk.folder)]}
    desk.issue(19)
    (desk.folder / "mood").write_text("raise")
    assert desk.issue(20).record["models"]["Moody"]["window"] == "2023-03-13"
    (desk.folder / "mood").unlink()
    assert desk.issue(21).record["models"]["Moody"]["window"] == "2023-03-20"


def test_with_no_model_at_all_persistence_goes_out(desk):
    desk.settings = {"models": [moody(desk.folder)]}
    (desk.folder / "mood").write_text("raise")
    issue = desk.issue(22)
    assert "Moody is left out" in issue.reasons[0] and "persistence stands in" in issue.reasons[1]
    fallback = issues.find(desk.line, issue.day, issues.FALLBACK)
    np.testing.assert_allclose(total(issue, "final"), total(fallback, "final"), rtol=1e-6)
    assert (issue.forecast["q95"] >= fallback.forecast["q95"]).all()


def test_one_action_rolls_back_to_pruned_models_and_another_resumes(desk):
    desk.settings = {"models": [moody(desk.folder)], "daily": {"keep": 1}}
    good = desk.issue(20)
    (desk.folder / "mood").write_text("1.02")
    assert [factor(desk, desk.issue(day)) for day in (21, 22)] == [1.02, 1.02]
    assert not list(step(desk, good, "Moody").folder.glob("*.pickle"))
    with pytest.raises(ModelError, match="Nothing was pinned"):
        pinning.pin(desk.line, date(2023, 3, 20))
    assert desk.line.recall("pin") is None
    (desk.folder / "mood").unlink()
    pinning.pin(desk.line, date(2023, 3, 20))
    rolled_back = desk.issue(23)
    (desk.folder / "mood").write_text("1.03")
    assert [factor(desk, issue) for issue in (rolled_back, desk.issue(24))] == [1, 1]
    assert "pinned" in rolled_back.record["notes"][0]
    pinning.release(desk.line)
    assert factor(desk, desk.issue(25)) == 1.03


def test_the_events_file_can_be_edited_or_mistyped_between_days(desk):
    desk.settings = {"events": "events.csv"}
    events, header = desk.folder / "events.csv", "name,start,end,use\n"
    events.write_text(header + "outage,2023-02-01,2023-02-01,exclude\n")
    first = desk.issue(20)
    events.write_text(header + "strike,2023-03-07,2023-03-07,feature\n")
    declared = desk.issue(21)
    assert declared.record["models"]["ridge"]["action"] == "refit"
    assert reproduce(desk.line, first).difference == 0
    events.write_text(header + "strike,2023-03-07,2023-03-07,exclued\n")
    mistyped = desk.issue(22)
    assert len(total(mistyped, "final")) == 24
    assert any("exclued" in reason for reason in mistyped.reasons)


def test_yesterdays_model_gets_its_minute_though_others_were_queued_behind_the_hung_one(desk, monkeypatch):
    """On a made-up clock and one worker, where Moody's update never ends and any other move takes 10 s."""
    clock = SimpleNamespace(monotonic=lambda: clock.seconds, seconds=0.0)

    def one_worker(work, items, runtime, seconds):
        end = clock.seconds + seconds
        for item in items:
            if clock.seconds < end:
                marker(item[0]).touch()
                clock.seconds += np.inf if (item[0].fit.key, item[0].action) == ("Moody", "update") else 10
            in_time = clock.seconds < end
            clock.seconds = min(clock.seconds, end)
            yield item, work(item) if in_time else TimeoutError()

    desk.settings = {"models": [moody(desk.folder), "persistence"]}
    desk.issue(21)
    monkeypatch.setattr(retraining, "time", clock)
    monkeypatch.setattr(retraining, "run_all", one_worker)
    desk.settings["daily"] = {"deadline": "1min"}
    served = desk.issue(22).record["models"]
    assert {key: model["action"] for key, model in served.items()} == {
        "Moody": "hold",
        "persistence": "update",
    }
