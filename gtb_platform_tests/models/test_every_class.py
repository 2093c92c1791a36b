"""What the contract cannot ask of a user's model, checked on one name for each of our own classes."""

from dataclasses import replace

import numpy as np
import pytest

from gtb_platform.clock import DAY
from gtb_platform.errors import ModelError
from gtb_platform.graphs import Graph
from gtb_platform.models.protocol import Context, walk
from gtb_platform.models.registry import MODELS
from gtb_platform.view import Event, View
from gtb_platform_tests.datasets import FIRST_DAY, START, small_dataset

LEARNERS = sorted(
    {
        spec.path: name
        for name, spec in [*MODELS.items(), *((name, MODELS[name]) for name in ("GraphConv", "GConvGRU"))]
        if spec.family not in ("naive", "supplied") and "checkpoint" not in spec.defaults
    }.values()
)


def built(name, **options):
    spec = MODELS[name]
    known = {key: value for key, value in options.items() if key in spec.options.model_fields}
    graph = Graph.from_edges(2, np.array([0, 1]), np.array([1, 0]), np.ones(2)) if spec.graph else None
    return spec.load()(spec.options(**spec.defaults | known), Context(name, 0, graph))


@pytest.mark.parametrize("name", LEARNERS)
def test_the_least_history_gives_a_forecast_and_less_states_the_need(name):
    dataset, refusals = replace(small_dataset(days=24), kind=(*MODELS[name].kinds, "demand")[0]), []
    for days in range(1, 21):
        model, view = built(name, width=4, epochs=1, trees=2), View(dataset, FIRST_DAY + days)
        try:
            model.fit(view)
        except ModelError as error:
            refusals.append(str(error))
        else:
            break
    assert 0 < len(refusals) < 20
    assert all("need" in refusal and any(map(str.isdigit, refusal)) for refusal in refusals), refusals
    assert np.isfinite(walk(model, [view], adapt=True)[..., :2]).all()


# ridge_var's penalised intercept, and the network for wind and solar, cannot learn this swing at all.
@pytest.mark.parametrize("name", sorted(set(LEARNERS) - {"ridge_var", "station_network"}))
def test_blank_labels_do_not_pull_a_forecast(name):
    """Days are at 100 and 120 in turn, and six in ten have no label. Taken as zero, as the mean or as the
    day before, those would leave less than half of the swing."""

    def swing(load):
        load[:] = np.where(np.arange(len(load)) // 8 % 2, 120, 100)[:, None]
        load += np.random.default_rng(0).normal(0, 0.2, load.shape)

    blank = [day for day in range(100) if day % 10 < 6]
    events = tuple(Event("out", "exclude", START + d * DAY, START + (d + 1) * DAY, (0, 1)) for d in blank)
    dataset = replace(small_dataset(days=104, edit=swing), events=events)
    views = [View(dataset, FIRST_DAY + day) for day in (100, 101)]
    model = built(name, width=8, epochs=40, rate=0.1 if "lightgbm" in name else 0.02, trees=60)
    model.fit(views[0])
    low, high = walk(model, views, adapt=False).mean(axis=(1, 2))
    assert high - low == pytest.approx(20, abs=5)
