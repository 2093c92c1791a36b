import json

import numpy as np
import plotly.graph_objects as go
import pytest

from gtb_platform.audit import heterogeneity
from gtb_platform.audit.diagnosis import band, diagnose
from gtb_platform.audit.figures import figures
from gtb_platform.audit.verdict import verdict
from gtb_platform.clock import HOUR
from gtb_platform.errors import DataError

NODES = 12
RING = np.stack([np.roll(np.arange(NODES), 1), np.arange(NODES)])


def noise(steps, seed=0, nodes=NODES):
    return np.random.default_rng(seed).standard_normal((steps, nodes))


def audited(values, window=12, edges=RING):
    return diagnose(values, HOUR, edges, np.ones(edges.shape[1]), window, 3 * window)


def wave(steps, period):
    return np.sin(2 * np.pi * np.arange(steps) / period)[:, None]


def test_cycles_are_named_and_harmonics_count_toward_them():
    values = noise(2000) + 2 * wave(2000, 24) + wave(2000, 12) + wave(2000, 168) + 0.7 * wave(2000, 17.3)
    found = audited(values, window=24)
    assert [season["name"] for season in found["seasons"]] == ["daily", "weekly", None]
    assert found["seasons"][0]["share"] == pytest.approx(2.5 / 4.245, abs=0.04)
    assert found["seasons"][2]["period"] == pytest.approx(17.3, abs=0.1)
    assert "covers the cycles: daily, 17.3 hours; it does not cover the cycle: weekly" in verdict(found)[0]


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: (x + 0.3).cumsum(axis=0)])
def test_noise_and_drifting_walks_seldom_have_seasons(shape):
    alone = np.empty((2, 0), int)
    assert sum(bool(audited(shape(noise(600, seed, 1)), edges=alone)["seasons"]) for seed in range(30)) <= 2


def test_the_verdict_tells_links_from_a_common_signal_and_from_nothing():
    linked, common = noise(1500), noise(1500, 1)
    for time in range(1, 1500):
        linked[time] += 0.7 * np.roll(linked[time - 1], 1)
        common[time] += 0.95 * common[time - 1].mean()
    found = audited(linked)
    assert found["gain"]["neighbours"]["median"] == pytest.approx(0.49, abs=0.06)
    assert "add much" in verdict(found)[2] and "common signal" not in verdict(found)[2]
    assert "common signal" in verdict(audited(common))[2]
    assert "add nothing" in verdict(audited(noise(1500) + 3 * wave(1500, 24)))[2]


def test_bands_skip_the_nodes_that_have_no_value():
    curves = np.where(noise(30, 1) > 0.5, np.nan, noise(30))
    curves[0] = np.nan
    found = np.array([*band(curves).values()])
    assert found[:, 0].tolist() == [None] * 3
    np.testing.assert_allclose(found[:, 1:].astype(float), np.nanpercentile(curves[1:], (5, 50, 95), axis=1))


def test_dead_nodes_and_no_graph_give_plain_json():
    values = noise(300)
    values[:, 0], values[:, 1], values[50:90] = np.nan, 0, np.nan
    found = audited(values, edges=np.empty((2, 0), int))
    json.dumps(found, allow_nan=False)
    assert "nothing to measure" in verdict(found)[2]


@pytest.mark.parametrize(("values", "cause"), [(noise(10), "10 steps"), (np.ones((50, NODES)), "no series")])
def test_too_little_data_is_refused(values, cause):
    with pytest.raises(DataError, match=cause):
        audited(values)


def test_the_figures_are_valid_for_plotly_and_hold_the_curves():
    found = audited(noise(100))
    lagged, spectrum = (go.Figure(*figure) for figure in figures(found).values())
    drawn = {trace.name: list(trace.y) for trace in lagged.data if trace.name}
    assert drawn["partial spatial"] == found["curves"]["partial"]["median"] and len(drawn) == 3
    assert lagged.layout.shapes[-1].x0 == 12 and spectrum.layout.xaxis.type == "log"


def test_the_simulation_follows_its_transition_matrix():
    random = np.random.default_rng(0)
    transition, weights, _ = heterogeneity.draw(random, 0.3, 0.2, (0.38, 0.38))
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert not weights.diagonal().any()
    runs = np.stack([heterogeneity.simulate(random, transition) for _ in range(20)])
    before, after = (part.reshape(-1, 10) for part in (runs[:, :-1], runs[:, 1:]))
    np.testing.assert_allclose(np.linalg.lstsq(before, after)[0].T, transition, atol=0.04)


def test_a_cycle_whose_size_drifts_is_one_cycle():
    values = noise(24_000, nodes=2) + (2 + wave(24_000, 4800)) * wave(24_000, 24)
    assert [season["name"] for season in audited(values, edges=np.empty((2, 0), int))["seasons"]] == ["daily"]
