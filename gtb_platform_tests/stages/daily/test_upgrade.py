"""The names under which an earlier release left its work. Were they to change, an upgrade would reissue
today's forecast and start the weights and the intervals from nothing."""

from gtb_platform.stages.daily.ledger import Ledger
from gtb_platform.stages.daily.line import settings_key
from gtb_platform.stages.daily.snapshots import restored
from gtb_platform.study.loading import load_study


def test_ledgers_and_settings_keep_their_names(desk):
    desk.settings = {"models": ["persistence", "ridge", "GraphConv"]}
    experiment = desk.open()
    names = {fit.key: Ledger.of(desk.line, experiment, fit, 0).folder.name for fit in experiment.fits}
    assert names == {
        "persistence": "665d073da05b0e661e6c06d2",
        "ridge": "d2d1fee981c7226c79f9512b",
        "GraphConv": "390de66d32281837f9569327",
    }
    assert settings_key(load_study("france_live")) == "3d57deb733bcdfbb53d44451"


def test_a_past_run_opens_with_a_setting_that_is_now_refused(desk):
    desk.settings = {"models": ["ridge"]}
    name = desk.issue(20).record["snapshot"]
    content = desk.line.recall(f"snapshots/{name}")
    content["study"]["models"] = [{"model": "persistence", "adapt": True, "seeds": 2}]
    desk.line.note(f"snapshots/{name}", content)
    with restored(desk.line, name) as known:
        assert [fit.key for fit in known.fits] == ["persistence@seed0", "persistence@seed1"]
