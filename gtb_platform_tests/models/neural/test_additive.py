import pickle

import numpy as np
import pytest

from gtb_platform.explain.changes import ShiftWeather, changed_views
from gtb_platform.stages.fitting import fit_models
from gtb_platform.view import View
from gtb_platform_tests.grids import experiment_in, grid_frame


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    entry = {"model": "additive_graph", "options": {"width": 8, "epochs": 4}}
    experiment = experiment_in(tmp_path_factory.mktemp("additive"), grid_frame(minutes=180), models=[entry])
    origin = int(experiment.origins(experiment.windows[-1])[0])
    model = pickle.loads(pickle.dumps(fit_models(experiment, experiment.fits[0], origin)[0]))
    return model, experiment.data.dataset("demand"), origin


def test_the_contributions_sum_to_the_forecast(fitted):
    model, dataset, origin = fitted
    terms = model.contributions(View(dataset, origin))
    assert {"history", "temperature", "calendar"} <= set(terms)
    assert all(np.abs(term).max() > 0 for term in terms.values())
    np.testing.assert_allclose(sum(terms.values()), model.predict(View(dataset, origin)), rtol=1e-6)


def test_an_input_moves_the_term_of_its_own_group_alone(fitted):
    model, dataset, origin = fitted
    warmer = next(changed_views(dataset, np.array([origin]), ShiftWeather("temperature", 3, ahead=True)))
    before, after = model.contributions(View(dataset, origin)), model.contributions(warmer)
    assert [group for group in before if not np.allclose(before[group], after[group], atol=1e-3)] == [
        "temperature"
    ]
