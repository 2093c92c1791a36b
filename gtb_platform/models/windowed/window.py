"""What these models share: the last few values of each node as input, and time as Fourier terms."""

from abc import abstractmethod

import numpy as np

from gtb_platform.audit.calendar import cycles, usual_window
from gtb_platform.clock import EPOCH
from gtb_platform.errors import ModelError
from gtb_platform.features.lags import fill, nan_mean
from gtb_platform.models.protocol import MIN_ORIGINS, Model, training_origins
from gtb_platform.models.windowed.catalogue import WindowOptions
from gtb_platform.panel import Array
from gtb_platform.view import View

_MOST_VALUES = 20_000_000
"""Origins x (lags + horizon) x nodes that a fit reads. Of more, origins are drawn at random."""
_BATCH_VALUES = 1_000_000


class Windowed[Options: WindowOptions](Model[Options]):
    """Fitted once and stateless after that, so any set of origins can be forecast at once."""

    reads_weather = False

    def fit(self, view: View) -> None:
        self.lags = self.options.lags or usual_window(view.clock)
        self._fit(view)

    def predict(self, view: View) -> Array:
        return self.forecasts(view, view.now)[0]

    def forecasts(self, view: View, origins: Array) -> Array:
        """[origin, slot, node], each from what its own origin knew. NaN for a node never seen in training."""
        batches = -(-len(origins) * (self.lags + view.clock.width) * len(view.nodes) // _BATCH_VALUES)
        parts = [self._forecast(view, part) for part in np.array_split(origins, min(batches, len(origins)))]
        return np.where(self._seen, np.concatenate(parts), np.nan).astype(np.float32)

    @abstractmethod
    def _fit(self, view: View) -> None: ...

    @abstractmethod
    def _forecast(self, view: View, origins: Array) -> Array: ...

    def _examples(self, view: View) -> tuple[Array, Array]:
        """The training origins whose window lies within the data, and their outcomes [origin, slot, node]."""
        origins = training_origins(view)
        early = origins[: self.lags // view.clock.stride + view.settled + 1]
        started = np.isfinite(view.history(self.lags, early)[:, 0]).any(axis=1)
        origins = origins[int(started.argmax()) if started.any() else len(early) :]
        if len(origins) < MIN_ORIGINS:
            raise ModelError(
                f"Too little history for {self.lags} lags: {MIN_ORIGINS} whole windows are needed, and there are "
                f"{len(origins)}. Lower `lags`."
            )
        most = max(_MOST_VALUES // ((self.lags + view.clock.width) * len(view.nodes)), MIN_ORIGINS)
        if len(origins) > most:
            origins = np.sort(np.random.default_rng(self.context.seed).choice(origins, most, replace=False))
        outcomes = view.outcomes(origins).astype(float)
        self._note_level(outcomes.reshape(-1, len(view.nodes)))
        return origins, outcomes

    def _note_level(self, values: Array) -> None:
        self._seen = np.isfinite(values).any(axis=0)
        if not self._seen.any():
            raise ModelError("There is no known value to learn from.")
        self._mean, self._spread = moments(values)

    def _window(self, view: View, origins: Array) -> Array:
        return lagged(view, self.lags, origins, self._mean)


def lagged(view: View, lags: int, origins: Array, usual: Array) -> Array:
    """[origin, lag, node], oldest first. A gap repeats the value before it; an empty window is `usual`."""
    values = fill(view.history(lags, origins), 1)
    return np.where(np.isnan(values), usual, values)


def moments(values: Array) -> tuple[Array, Array]:
    """Each node's mean and deviation of [row, node]; 0 and 1 where there is none."""
    mean = np.nan_to_num(nan_mean(values, axis=0)[0])
    spread = np.sqrt(nan_mean((values - mean) ** 2, axis=0)[0])
    return mean, np.where(spread > 0, spread, 1)


def local_steps(view: View, origins: Array, offsets: Array) -> Array:
    """[origin, offset]: wall-clock time in steps since 1970. Offset 0 is the first slot forecast."""
    return (view.clock.local(view.cuts(origins).slots(offsets)) - EPOCH) / view.clock.step


def frequencies(view: View, harmonics: int, share: float = 0.5) -> Array:
    """In cycles a step. A cycle longer than that `share` of the training span would only extrapolate noise."""
    steps = len(view.training) * view.clock.stride
    periods = [period for period in cycles(view.clock.step).values() if period <= share * steps]
    found = np.unique([round(k / period, 12) for period in periods for k in range(1, harmonics + 1)])
    return found[found < 0.5]


def fourier(steps: Array, rates: Array) -> Array:
    """[..., 2 x frequency]"""
    angles = 2 * np.pi * steps[..., None] * rates
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)


def own_seasons(view: View, harmonics: int, steps: Array, values: Array, penalty: float) -> Array:
    """[Fourier term and constant, node] for values [row, node] at `steps` [row].

    A node that starts late gets no terms for a cycle that is longer than what is known of it.
    """
    rates, shares = frequencies(view, harmonics), np.isfinite(values).mean(axis=0)
    time = with_constant(fourier(steps, rates))
    coefficients = np.zeros((time.shape[1], len(shares)))
    periods = np.array([*cycles(view.clock.step).values()])
    held = (periods <= shares[:, None] * len(view.training) * view.clock.stride).sum(axis=1)
    for nodes in (held == count for count in np.unique(held)):
        kept = np.isin(rates, frequencies(view, harmonics, shares[nodes].min()))
        terms = np.r_[kept, kept, True]
        coefficients[np.ix_(terms, nodes)] = ridge(time[:, terms], values[:, nodes], penalty)
    return coefficients


def with_constant(inputs: Array) -> Array:
    return np.concatenate([inputs, np.ones((*inputs.shape[:-1], 1))], axis=-1)


def ridge(inputs: Array, labels: Array, penalty: float) -> Array:
    """[column, output] for [row, column] and [row, output]. Each output skips the rows where it is missing."""
    coefficients = np.zeros((inputs.shape[1], labels.shape[1]))
    gram, known = inputs.T @ inputs, np.isfinite(labels)
    # In large units a fixed penalty would be lost in rounding.
    gram[np.diag_indices_from(gram)] += max(penalty, 1e-12 * gram.diagonal().max())
    moments, whole = inputs.T @ np.nan_to_num(labels), known.all(axis=0)
    coefficients[:, whole] = np.linalg.solve(gram, moments[:, whole])
    for output in np.flatnonzero(~whole & known.any(axis=0)):
        absent = inputs[~known[:, output]]
        coefficients[:, output] = np.linalg.solve(gram - absent.T @ absent, moments[:, output])
    return coefficients
