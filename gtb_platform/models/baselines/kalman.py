"""A regression per node and slot whose coefficients drift, tracked by a Kalman filter."""

from collections import deque

import numpy as np

from gtb_platform.errors import ModelError
from gtb_platform.features.recipe import current, designs
from gtb_platform.models.baselines.linear import MAX_SYSTEMS, Linear, suits_each_node
from gtb_platform.models.baselines.ridge import Ridge
from gtb_platform.models.options import KalmanOptions, RidgeOptions
from gtb_platform.models.protocol import Model, physical
from gtb_platform.panel import Array
from gtb_platform.view import Baseline, View

_PENDING = 16
"""Rank-one corrections of the covariance wait, then go in as one matrix product."""
_FIRM_PRIOR = 0.1
"""From this `penalty` up the covariance is kept in single precision, which moves forecasts by a millionth
and halves the time and the size."""
_OUTLIER = 2.5
"""Innovations past this many times their usual size are given less weight (Huber)."""
_BURN_IN = 180
"""Origins before the filter's own forecasts are good enough for another model to learn from."""


class Kalman(Linear[KalmanOptions]):
    """Variances are relative to the noise, so the settings hold for any series."""

    def fit(self, view: View) -> None:
        self._reset(view)
        self._filter(view, view.training)

    def update(self, view: View) -> None:
        self._filter(view, view.finished)

    def predict(self, view: View) -> Array:
        design = current(view)
        return design.decode(np.vecdot(self._inputs(design)[:, :, 0], self._state), 0)

    def backcast(self, view: View) -> Baseline:
        """A filter forecasts each origin before it learns from it, so one pass gives both."""
        self._reset(view)
        states = deque([self._state], maxlen=view.settled)
        forecasts = self._filter(view, view.finished, states)
        for design in designs(view, np.arange(self._learnt + 1, view.origin)):
            for inputs, index in zip(
                np.moveaxis(self._inputs(design), 2, 0), range(view.settled), strict=False
            ):
                forecasts.append(design.decode(np.vecdot(inputs, states[0]), index))
                states.append(self._state)
        skipped = min(_BURN_IN, len(forecasts) // 3)
        origins = np.arange(view.finished[0] + skipped, view.origin)
        return Baseline(int(origins[0]), physical(np.stack(forecasts[skipped:]), view, origins))

    def _reset(self, view: View) -> None:
        shape = (view.clock.width, len(view.nodes))
        if shape[0] * shape[1] > MAX_SYSTEMS:
            raise ModelError(
                f"kalman keeps a matrix per node and slot, at most {MAX_SYSTEMS:,}; use adaptive or ridge."
            )
        columns = self._start(view)
        precision = np.float32 if self.options.penalty >= _FIRM_PRIOR else np.float64
        self._drift = np.full(columns, self.options.drift, precision)
        self._drift[0] = self.options.level_drift
        prior = np.full(columns, 1 / self.options.penalty, precision)
        prior[0] = 10
        self._covariance = np.tile(np.diag(prior), (*shape, 1, 1))
        self._state = np.zeros((*shape, columns))
        self._gains = np.zeros((*shape, _PENDING, columns), precision)
        self._waiting = 0
        self._noise, self._seen = np.zeros((2, *shape))
        self.parameters = self._state.size

    def _filter(self, view: View, origins: Array, states: deque[Array] | None = None) -> list[Array]:
        """Learn from the new origins. Given the `states` of the last origins, also forecast each one."""
        forecasts = []
        for design, inputs, labels in self._unseen(view, origins):
            done = 0
            while done < len(design.origins):
                rows = inputs[:, :, done : done + _PENDING - self._waiting].astype(self._gains.dtype)
                spreads = rows @ self._covariance
                for index in range(rows.shape[2]):
                    row = rows[:, :, index]
                    if states is not None:
                        forecasts.append(design.decode(np.vecdot(row, states[0]), done))
                    self._correct(row, spreads[:, :, index], labels[:, :, done])
                    if states is not None:
                        states.append(self._state)
                    done += 1
                if self._waiting == _PENDING:
                    self._flush()
        return forecasts

    def _correct(self, row: Array, spread: Array, label: Array) -> None:
        """One observation per system. `spread` is the row times the covariance as last flushed."""
        gains = self._gains[:, :, : self._waiting]
        self._waiting += 1
        overlap = (gains @ row[..., None]).swapaxes(2, 3)
        spread = spread + self._waiting * self._drift * row - (overlap @ gains)[:, :, 0]
        doubt = np.maximum(np.vecdot(spread, row), 0)
        seen = np.isfinite(label)
        error = np.where(seen, label - np.vecdot(self._state, row), 0)
        size = np.abs(error) / np.sqrt(1 + doubt)
        self._seen += seen
        self._noise += seen * (size - self._noise) / np.clip(self._seen, 1, 50)
        variance = doubt + np.maximum(size / (_OUTLIER * self._noise + 1e-12), 1)
        self._state = self._state + spread * (error / variance)[..., None]
        self._gains[:, :, self._waiting - 1] = spread * (seen / np.sqrt(variance))[..., None]

    def _flush(self) -> None:
        drift = np.diag(_PENDING * self._drift)
        for covariance, gains in zip(self._covariance, self._gains, strict=True):
            covariance -= gains.swapaxes(1, 2) @ gains - drift
        self._waiting = 0


class Adaptive(Model[KalmanOptions]):
    """The Kalman filter where each node can have its own, and otherwise a pooled ridge that forgets."""

    def fit(self, view: View) -> None:
        self._choose(view).fit(view)
        self.parameters = self._inner.parameters

    def backcast(self, view: View) -> Baseline:
        baseline = self._choose(view).backcast(view)
        self.parameters = self._inner.parameters
        return baseline

    def update(self, view: View) -> None:
        self._inner.update(view)

    def predict(self, view: View) -> Array:
        return self._inner.predict(view)

    def _choose(self, view: View) -> Model:
        pooled = RidgeOptions(knots=self.options.knots, without=self.options.without, pooled=True)
        own = suits_each_node(view)
        self._inner: Model = Kalman(self.options, self.context) if own else Ridge(pooled, self.context)
        return self._inner
