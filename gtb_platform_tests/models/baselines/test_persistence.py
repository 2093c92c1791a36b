import numpy as np
import pytest

from gtb_platform.clock import HOUR
from gtb_platform.models.baselines.persistence import Persistence
from gtb_platform.models.options import PersistenceOptions
from gtb_platform.models.protocol import Context
from gtb_platform.view import View
from gtb_platform_tests.datasets import FIRST_DAY, small_dataset


@pytest.mark.parametrize(
    ("season", "notice", "lead", "days"),
    [
        ("short", 0, 0, [29] * 8),
        ("short", 0, 2, [29] * 8),
        ("short", 14, 0, [29] * 4 + [28] * 4),
        ("long", 14, 0, [23] * 8),
        ("long", 14, 2, [25] * 8),
    ],
)
def test_each_slot_repeats_the_last_day_that_published_it(season, notice, lead, days):
    dataset = small_dataset(notice=notice * HOUR)
    model = Persistence(PersistenceOptions(season=season), Context("persistence"))
    expected = dataset.series.values["load"][8 * np.array(days) + np.arange(8)]
    np.testing.assert_array_equal(model.predict(View(dataset, FIRST_DAY + 30, lead)), expected)
