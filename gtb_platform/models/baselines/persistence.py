"""The last known season, again."""

import numpy as np

from gtb_platform.models.options import PersistenceOptions
from gtb_platform.models.protocol import Model, last_seasons
from gtb_platform.panel import Array
from gtb_platform.view import View


class Persistence(Model[PersistenceOptions]):
    """A missing value is taken from an earlier season, up to two long seasons back."""

    def predict(self, view: View) -> Array:
        short, long = view.clock.seasons
        season, count = short if self.options.season == "short" else long, self.options.seasons
        history = last_seasons(view, max(2 * long // season, count), season)
        usual = history.reshape(-1, season, history.shape[1])[-count:].mean(axis=0)
        return usual[(np.arange(view.clock.width) + view.gap) % season]
