"""The audit paper's closed-form baselines (its Table 2). Each step of the horizon has its own coefficients."""

import numpy as np

from gtb_platform.errors import ModelError
from gtb_platform.models.windowed.catalogue import AverageOptions, RegressionOptions
from gtb_platform.models.windowed.window import Windowed, local_steps, ridge, with_constant
from gtb_platform.panel import Array
from gtb_platform.view import View

MAX_VAR_INPUTS = 20_000
_MOST_EQUATIONS = 5_000


class HistoricalAverage(Windowed[AverageOptions]):
    """Each node's mean at that place in the period. A place never seen takes the last training value."""

    def _fit(self, view: View) -> None:
        origins, outcomes = self._examples(view)
        self._period = self.options.period or view.clock.seasons[1]
        values, places = outcomes.reshape(-1, len(view.nodes)), self._places(view, origins).ravel()
        sums, counts = np.zeros((2, self._period, len(view.nodes)))
        np.add.at(sums, places, np.nan_to_num(values))
        np.add.at(counts, places, np.isfinite(values))
        last = values[-1 - np.isfinite(values)[::-1].argmax(axis=0), np.arange(len(view.nodes))]
        self._averages = np.where(counts > 0, sums / np.maximum(counts, 1), last)
        self.parameters = int(np.count_nonzero(counts))

    def _forecast(self, view: View, origins: Array) -> Array:
        return self._averages[self._places(view, origins)]

    def _places(self, view: View, origins: Array) -> Array:
        return (local_steps(view, origins, np.arange(view.clock.width)) % self._period).astype(int)


class Autoregression(Windowed[RegressionOptions]):
    """A ridge regression for each node on its own window, with an intercept."""

    def _fit(self, view: View) -> None:
        origins, outcomes = self._examples(view)
        windows, penalty = self._window(view, origins), self.options.penalty
        self._coefficients = np.stack(
            [
                ridge(with_constant(own.T), labels.T, penalty)
                for own, labels in zip(windows.T, outcomes.T, strict=True)
            ]
        )
        self.parameters = self._coefficients.size

    def _forecast(self, view: View, origins: Array) -> Array:
        inputs = with_constant(self._window(view, origins).transpose(2, 0, 1))
        return (inputs @ self._coefficients).transpose(1, 2, 0)


class RidgeVar(Windowed[RegressionOptions]):
    """One ridge regression from every node's window to every node. The intercept is penalised too.

    All outputs share one system. For one with missing outcomes, those origins are taken out of its solution
    afterwards (Woodbury's identity), by the smaller of two equivalent systems again.
    """

    def _fit(self, view: View) -> None:
        if (columns := self.lags * len(view.nodes)) > MAX_VAR_INPUTS:
            raise ModelError(
                f"ridge_var takes up to {MAX_VAR_INPUTS:,} lags x nodes, not {columns:,}. Lower `lags`, or use ar."
            )
        origins, outcomes = self._examples(view)
        if columns > _MOST_EQUATIONS:
            origins, outcomes = origins[-_MOST_EQUATIONS:], outcomes[-_MOST_EQUATIONS:]
        inputs, labels = self._inputs(view, origins), outcomes.reshape(len(origins), -1)
        # The smaller of the two equivalent systems.
        wide = inputs.shape[1] > len(inputs)
        gram = inputs @ inputs.T if wide else inputs.T @ inputs
        gram[np.diag_indices_from(gram)] += max(self.options.penalty, 1e-12 * gram.diagonal().max())
        solver = np.linalg.solve(gram, inputs).T if wide else np.linalg.solve(gram, inputs.T)
        coefficients, missing = solver @ np.nan_to_num(labels), np.isnan(labels)
        alike: dict[bytes, list[int]] = {}
        for output in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)).tolist():
            alike.setdefault(missing[:, output].tobytes(), []).append(output)
        for outputs in alike.values():
            rows = np.flatnonzero(missing[:, outputs[0]])
            absent, pull, own = inputs[rows], solver[:, rows], coefficients[:, outputs]
            if len(rows) < len(own):
                own += pull @ np.linalg.solve(np.eye(len(rows)) - absent @ pull, absent @ own)
            else:
                own = np.linalg.solve(np.eye(len(own)) - pull @ absent, own)
            coefficients[:, outputs] = own
        self._coefficients = coefficients.astype(np.float32)
        self.parameters = self._coefficients.size

    def _forecast(self, view: View, origins: Array) -> Array:
        outputs = self._inputs(view, origins).astype(np.float32) @ self._coefficients
        return outputs.reshape(len(origins), -1, len(view.nodes))

    def _inputs(self, view: View, origins: Array) -> Array:
        return with_constant(self._window(view, origins).reshape(len(origins), -1))
