"""Ridge regression per slot, for each node or pooled. With many knots it is a penalised-spline GAM."""

import numpy as np

from gtb_platform.features.recipe import current
from gtb_platform.models.baselines.linear import Linear, suits_each_node
from gtb_platform.models.options import RidgeOptions
from gtb_platform.models.protocol import MIN_ORIGINS, walk
from gtb_platform.panel import Array
from gtb_platform.view import Baseline, View

_PENALTIES = np.geomspace(1e-4, 30, 23)
"""Per effective observation."""
_BURN_IN = 180
_REFRESH = 7
"""Per-node systems are solved again once in this many origins; pooled ones, being few, each time."""
_SYSTEMS_TO_CHOOSE = 48


class Ridge(Linear[RidgeOptions]):
    """Keeps the normal equations, so an update costs one day's data. The penalty is chosen by GCV."""

    def fit(self, view: View) -> None:
        self._reset(view)
        self._absorb(view, view.training)
        self._settle()

    def backcast(self, view: View) -> Baseline:
        """One pass: a short start, then each origin is forecast before it is learnt from."""
        self._reset(view)
        finished = view.finished
        early = finished[: max(min(len(finished) // 4, _BURN_IN), MIN_ORIGINS)]
        self._absorb(view, early)
        self._settle()
        start = int(early[-1]) + view.settled
        forecasts = [np.empty((0, view.clock.width, len(view.nodes)), np.float32)]
        for origin in range(start, view.origin):
            if (origin - start + 1).bit_count() == 1:
                self._settle()
            forecasts.append(walk(self, [view.at(origin)], adapt=True))
        self._absorb(view, finished)
        self._settle()
        return Baseline(start, np.concatenate(forecasts))

    def _reset(self, view: View) -> None:
        columns = self._start(view)
        pooled = self.options.pooled
        self._pooled = not suits_each_node(view) if pooled is None else pooled
        shape = (view.clock.width, 1 if self._pooled else len(view.nodes))
        # The label is the last row and column.
        self._gram = np.zeros((*shape, columns + 1, columns + 1))
        self._sharing = len(view.nodes) if self._pooled else 1

    def _settle(self) -> None:
        self._penalty = self._choose_penalty(self._sharing)
        self._solve()
        self.parameters = self._coefficients.size

    def update(self, view: View) -> None:
        if self._absorb(view, view.finished) and (self._pooled or view.origin % _REFRESH == 0):
            self._solve()

    def predict(self, view: View) -> Array:
        design = current(view)
        return design.decode((self._inputs(design) @ self._coefficients)[..., 0, 0])[0]

    def _absorb(self, view: View, origins: Array) -> bool:
        before = self._learnt
        for design, inputs, labels in self._unseen(view, origins):
            last = design.origins[-1]
            weight = np.isfinite(labels) * self.options.forgetting ** (last - design.origins)
            if self._pooled:
                # Large nodes count for more, as they do in the total.
                scale = np.nan_to_num(design.scale[:, 0].T)
                weight = weight * scale / scale.mean(axis=0)
            rows = np.concatenate([inputs, np.nan_to_num(labels)[..., None]], axis=-1)
            rows *= np.sqrt(weight, dtype=np.float32)[..., None]
            rows = rows.reshape(*self._gram.shape[:2], -1, rows.shape[-1])
            self._gram *= self.options.forgetting ** (last - self._learnt)
            self._gram += rows.swapaxes(2, 3) @ rows
        return self._learnt > before

    def _choose_penalty(self, nodes: int) -> float:
        """Generalised cross-validation over a spread of the systems.

        Nodes share their weather and calendar, so pooled rows are worth fewer independent ones.
        """
        systems = self._gram.reshape(-1, *self._gram.shape[2:])
        systems = systems[np.linspace(0, len(systems) - 1, min(len(systems), _SYSTEMS_TO_CHOOSE), dtype=int)]
        rows = np.maximum(systems[:, 0, 0], 1)[:, None]
        spectrum, vectors = np.linalg.eigh(systems[:, :-1, :-1])
        values = np.maximum(spectrum, 0)[:, None]
        explained = np.einsum("sfk,sf->sk", vectors, systems[:, :-1, -1])[:, None] ** 2
        penalties = _PENALTIES * rows.mean()
        inverse = 1 / (values + penalties[:, None])
        errors = systems[:, -1, -1, None] - (explained * inverse * (2 - values * inverse)).sum(axis=-1)
        used = (values * inverse).sum(axis=-1) * np.sqrt(nodes) / rows
        scores = np.maximum(errors, 0) / np.maximum(1 - used, 1e-3) ** 2
        return float(penalties[scores.sum(axis=0).argmin()])

    def _solve(self) -> None:
        gram = self._gram[..., :-1, :-1]
        penalty = self._penalty * np.eye(gram.shape[-1])
        penalty[0, 0] *= 1e-3
        self._coefficients = np.linalg.solve(gram + penalty, self._gram[..., :-1, -1:]).astype(np.float32)
