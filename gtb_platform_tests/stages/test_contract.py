"""Every model of the registry keeps the contract, and each check catches the fault that it is for."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.nn import GraphConv

from gtb_platform.cli import main
from gtb_platform.models.protocol import Model, last_seasons
from gtb_platform.models.registry import MODELS
from gtb_platform.stages.contract import check_model

HERE = "gtb_platform_tests.stages.test_contract"
# The pretrained ones are checked on a small checkpoint, beside their other tests.
RUNNABLE = [
    name for name, spec in MODELS.items() if not spec.unavailable and "checkpoint" not in spec.defaults
]


def failures(name):
    return {found.check: found.detail for found in check_model(name) if found.status == "failed"}


@pytest.mark.parametrize("name", RUNNABLE)
def test_the_registry_keeps_the_contract(name):
    assert failures(name) == {}


class Sound(Model):
    def predict(self, view):
        cuts, width = view.cuts(view.now), view.clock.width
        usual = last_seasons(view, 7, width)[-width:][(cuts.block + view.gap) % width]
        return usual - cuts.at_nodes(cuts.stations("temperature", cuts.block))[0]


class ScalesByAllTime(Sound):
    def fit(self, view):
        self.mean = np.nanmean(view._dataset.series.values["load"])

    def predict(self, view):
        return super().predict(view) + self.mean


class AdaptsToTheFuture(Sound):
    shift = 0

    def update(self, view):
        if view.origin > self.fitted:
            self.shift = view._dataset.series.values["load"][-1]

    def fit(self, view):
        self.fitted = view.origin

    def predict(self, view):
        return super().predict(view) + self.shift


class Unseeded(Sound):
    def predict(self, view):
        return super().predict(view) + np.random.default_rng().normal()


class ForgetsWhenStored(Sound):
    shift = 0

    def fit(self, view):
        self.shift = 1

    def predict(self, view):
        return super().predict(view) + self.shift

    def __getstate__(self):
        return {}


class CountsItsCalls(Sound):
    calls = 0

    def predict(self, view):
        self.calls += 1
        return super().predict(view) + self.calls


class IgnoresWeather(Model):
    def predict(self, view):
        return last_seasons(view, 7, view.clock.width)[-view.clock.width :]


class SaysItIgnoresWeather(IgnoresWeather):
    reads_weather = False


class TrustsTheData(Sound):
    def predict(self, view):
        return super().predict(view) + view.history(1)[0]


class Transposed(Sound):
    def predict(self, view):
        return super().predict(view).T


class SoundConv(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.inner = GraphConv(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.inner(x, edge_index)


class MixesSamples(SoundConv):
    def forward(self, x, edge_index):
        return self.inner(x - x.mean(dim=0), edge_index)


class DoesNothing(SoundConv):
    def forward(self, x, edge_index):
        return self.inner(x, edge_index[:, :0])


class DividesByDegree(SoundConv):
    def forward(self, x, edge_index):
        others = edge_index[1, edge_index[0] != edge_index[1]]
        return self.inner(x, edge_index) / torch.bincount(others, minlength=len(x))[:, None]


def sound_graph(evidence):
    return np.abs(np.ma.corrcoef(np.ma.masked_invalid(evidence.series.T)).filled(0))


def random_graph(evidence):
    return np.random.default_rng().random((len(evidence.names),) * 2)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("{}:Sound", []),
        ("{}:SaysItIgnoresWeather", []),
        ("{}:ScalesByAllTime", ["future"]),
        ("{}:AdaptsToTheFuture", ["future"]),
        ("{}:Unseeded", ["same seed"]),
        ("{}:ForgetsWhenStored", ["storage"]),
        ("{}:CountsItsCalls", ["days apart"]),
        ("{}:IgnoresWeather", ["weather"]),
        ("{}:TrustsTheData", ["gaps"]),
        ("{}:Transposed", ["forecasts"]),
        ("{}:Absent", ["forecasts"]),
        ("operator:{}:SoundConv", []),
        ("operator:{}:MixesSamples", ["days apart"]),
        ("operator:{}:DoesNothing", ["neighbours"]),
        ("operator:{}:DividesByDegree", ["odd graphs"]),
        ("graph:{}:sound_graph", []),
        ("graph:{}:random_graph", ["same seed"]),
    ],
)
def test_each_fault_fails_its_own_check(path, expected):
    found = failures(path.format(HERE))
    assert list(found) == expected, found


@pytest.mark.parametrize("name", ["GraphConv", "SAGEConv"])
def test_a_wrong_catalogue_is_caught(monkeypatch, name):
    monkeypatch.setitem(MODELS, name, replace(MODELS[name], edge_weights=not MODELS[name].edge_weights))
    assert list(failures(name)) == ["edge weights"]


def test_the_command_exits_non_zero_and_names_the_fault(monkeypatch, capsys):
    def gtb(*arguments):
        monkeypatch.setattr(sys, "argv", ["gtb", "models", "--check", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    code, text = gtb("persistence")
    assert code == 0 and "persistence: passed forecasts" in text and "skipped weather" in text
    code, text = gtb("persistence", f"{HERE}:ScalesByAllTime")
    assert code == 1 and "failed future" in text and "1 of 2 failed" in text
    assert gtb("rigde")[0] == 1 and "cannot be found" in gtb("no_such_module:Model")[1]


def test_the_model_in_the_manual_keeps_the_contract(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
    (tmp_path / "from_the_manual.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    monkeypatch.syspath_prepend(tmp_path)
    assert failures("from_the_manual:Profile") == {}
