import numpy as np
import pytest

from gtb_platform.clock import HOUR
from gtb_platform.graphs import Graph
from gtb_platform.models.hybrid import Hybrid
from gtb_platform.models.options import NoOptions
from gtb_platform.models.protocol import Context, Model, walk
from gtb_platform.models.registry import lookup
from gtb_platform.view import View
from gtb_platform_tests.datasets import FIRST_DAY, small_dataset


def named(name, **options):
    spec = lookup(name)
    return spec.load()(spec.options(**{**spec.defaults, **options}), Context(name, 0, Graph.identity(2)))


class Memorises(Model):
    """Perfect on the days that it was fitted on, and 100 on any other."""

    def fit(self, view):
        self.known = dict(zip(view.training.tolist(), view.outcomes(view.training), strict=True))

    def predict(self, view):
        return self.known.get(view.origin, np.full((8, 2), 100, np.float32))


class Mean(Model):
    def fit(self, view):
        self.mean = view.outcomes(view.training).mean(axis=0)

    def predict(self, view):
        return self.mean


@pytest.mark.parametrize(("notice", "lead"), [(0, 0), (14, 2)])
def test_the_learner_sees_only_errors_made_out_of_sample(notice, lead):
    view = View(small_dataset(notice=notice * HOUR), FIRST_DAY + 50, lead)
    base, learner = (kind(NoOptions(), Context("")) for kind in (Memorises, Mean))
    model = Hybrid(base, learner)
    model.fit(view)
    seen = view.finished[view.finished >= model._baseline.first]
    assert len(seen) > 20
    np.testing.assert_allclose(model.predict(view), view.outcomes(seen).mean(axis=0), rtol=1e-5)


def test_the_bases_forecasts_are_those_it_would_issue_alone():
    view = View(small_dataset(notice=14 * HOUR), FIRST_DAY + 55)
    days = [view.at(view.origin - back) for back in range(9, -1, -1)]
    alone, hybrid = named("kalman"), Hybrid(named("kalman"), named("ridge"))
    alone.fit(days[0]), hybrid.fit(days[0])
    walk(hybrid, days[-1:], adapt=True)
    np.testing.assert_allclose(hybrid._baseline.forecasts[-10:], walk(alone, days, adapt=True), rtol=1e-5)


MAKERS = {
    "kalman": lambda: named("kalman"),
    "adaptive": lambda: named("adaptive"),
    "network": lambda: named("GraphConv", width=8, epochs=5),
    "graph hybrid": lambda: Hybrid(named("adaptive"), named("GraphConv", width=8, epochs=3)),
    "tree hybrid": lambda: Hybrid(named("adaptive"), named("lightgbm", trees=20)),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_sudden_drop_of_15_percent_is_followed_within_days(name):
    def drop(load):
        load[100 * 8 :] *= 0.85

    view, model = View(small_dataset(days=116, edit=drop), FIRST_DAY + 115), MAKERS[name]()
    origins = FIRST_DAY + np.arange(98, 114)
    model.fit(view.at(origins[0]))
    forecasts = walk(model, map(view.at, origins), adapt=True).sum(axis=(1, 2))
    bias = forecasts / view.outcomes(origins).sum(axis=(1, 2)) - 1
    assert bias[2] > 0.1, "the drop cannot be foreseen"
    assert np.abs(bias[5:]).mean() < bias[2] / 2, bias.round(3)
