"""One linear model for all nodes, which suits short and noisy series such as weekly counts."""

import numpy as np

from gtb_platform.models.windowed.catalogue import PooledOptions
from gtb_platform.models.windowed.window import (
    Windowed,
    fourier,
    frequencies,
    local_steps,
    moments,
    own_seasons,
    ridge,
    with_constant,
)
from gtb_platform.panel import Array
from gtb_platform.view import View


class Pooled(Windowed[PooledOptions]):
    """A ridge regression on a node's standardised window, the mean window of all nodes, and Fourier terms."""

    def _fit(self, view: View) -> None:
        origins, outcomes = self._examples(view)
        self._rates, nodes = frequencies(view, self.options.harmonics), len(view.nodes)
        values = self._transformed(outcomes)
        self._centre, self._scale = moments(values.reshape(-1, nodes))
        labels, time = (
            (values - self._centre) / self._scale,
            self._time(view, origins, np.arange(view.clock.width)),
        )
        self._seasons = np.zeros((time.shape[-1], nodes))
        if self.options.own_seasons:
            steps = local_steps(view, origins, np.arange(view.clock.width)).ravel()
            self._seasons = own_seasons(
                view, self.options.harmonics, steps, labels.reshape(-1, nodes), self.options.penalty
            )
        labels -= time @ self._seasons
        inputs = self._inputs(view, origins)
        rows = labels.transpose(0, 2, 1).reshape(-1, view.clock.width)
        self._coefficients = ridge(inputs.reshape(len(rows), -1), rows, self.options.penalty)
        errors = ((inputs @ self._coefficients).transpose(0, 2, 1) - labels) * self._scale
        self._variance = np.nansum(errors**2, axis=0) / np.maximum(np.isfinite(errors).sum(axis=0), 1)
        self.parameters = self._coefficients.size + int(np.count_nonzero(self._seasons))

    def _forecast(self, view: View, origins: Array) -> Array:
        values = (self._inputs(view, origins) @ self._coefficients).transpose(0, 2, 1)
        values += self._time(view, origins, np.arange(view.clock.width)) @ self._seasons
        values = values * self._scale + self._centre
        # The mean of a square is the square of the mean plus the variance.
        return np.sign(values) * (values**2 + self._variance) if self.options.root else values

    def _transformed(self, values: Array) -> Array:
        return np.sign(values) * np.sqrt(np.abs(values)) if self.options.root else values

    def _time(self, view: View, origins: Array, offsets: Array) -> Array:
        return with_constant(fourier(local_steps(view, origins, offsets), self._rates))

    def _inputs(self, view: View, origins: Array) -> Array:
        """[origin, node, column]"""
        own = (self._transformed(self._window(view, origins)) - self._centre) / self._scale
        own -= self._time(view, origins, np.arange(-self.lags, 0) - view.gap) @ self._seasons
        shared = own[..., self._seen].mean(axis=2), self._time(view, origins, np.zeros(1, int))[:, 0]
        repeated = np.repeat(np.hstack(shared)[:, None], len(view.nodes), axis=1)
        return np.concatenate([own.transpose(0, 2, 1), repeated], axis=2)
