"""The names under which an earlier release left its work. Were they to change, an upgrade would reissue
today's forecast and start the weights and the intervals from nothing."""

from gtb_platform.stages.daily.ledger import Ledger
from gtb_platform.stages.daily.line import settings_key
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
