"""Any model fitted on the out-of-sample errors of another."""

import numpy as np

from gtb_platform.models.protocol import Model, walk
from gtb_platform.panel import Array
from gtb_platform.view import Baseline, View

Footing = tuple[Model, Baseline]
"""A fitted base, and its forecasts so far."""


class Hybrid(Model):
    """Forecasts `base + learner`. The learner never sees an error that the base made in sample."""

    def __init__(self, base: Model, learner: Model) -> None:
        super().__init__(learner.options, learner.context)
        self._base, self._learner = base, learner

    def fit(self, view: View) -> None:
        self.fit_on(view, (self._base, self._base.backcast(view)))

    @property
    def footing(self) -> Footing:
        return self._base, self._baseline

    def fit_on(self, view: View, footing: Footing) -> None:
        """As `fit`, taking over a copy of the `footing` that a hybrid on the same base had after this fit."""
        self._base, self._baseline = footing
        self._latest = self._baseline
        self._room = self._baseline.forecasts
        self._learner.fit(view.minus(self._baseline))
        self.parameters = self._base.parameters + self._learner.parameters

    def update(self, view: View) -> None:
        self._catch_up(view, adapt=True)
        self._learner.update(view.minus(self._baseline))

    def predict(self, view: View) -> Array:
        self._catch_up(view, adapt=False)
        forecast = self._baseline.of(view.now[:, None], np.arange(view.clock.width))[0]
        return forecast + self._learner.predict(view.minus(self._baseline))

    def _catch_up(self, view: View, adapt: bool) -> None:
        """Extend the base's forecasts to this origin, each made from its own."""
        first, done = self._baseline.first, len(self._baseline.forecasts)
        if origins := range(first + done, view.origin + 1):
            total = done + len(origins)
            # With a tenth to spare, a long walk does not copy the whole history at each origin. A copy of this
            # model that was wound back to an earlier origin must not write into the room that it shares.
            if total > len(self._room) or self._baseline is not self._latest:
                self._room = np.resize(self._baseline.forecasts, (total + done // 10, *self._room.shape[1:]))
            self._room[done:total] = walk(self._base, map(view.at, origins), adapt)[..., : len(view.nodes)]
            self._baseline = self._latest = Baseline(first, self._room[:total])
