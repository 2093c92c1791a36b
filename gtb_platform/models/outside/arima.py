"""ARIMA-X: for each slot, a regression on the shared features whose errors follow an ARIMA process."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from statsmodels.tools.sm_exceptions import ConvergenceWarning
from statsmodels.tsa.statespace.sarimax import SARIMAX

from gtb_platform.errors import ModelError
from gtb_platform.features.recipe import designs
from gtb_platform.models.baselines.linear import MAX_SYSTEMS
from gtb_platform.models.baselines.ridge import Ridge
from gtb_platform.models.options import RidgeOptions
from gtb_platform.models.outside.catalogue import ArimaOptions
from gtb_platform.models.protocol import MIN_ORIGINS, Model
from gtb_platform.panel import Array
from gtb_platform.view import View

_MOST_FITTED = 730
"""The last origins that the few ARIMA coefficients are estimated on."""
_FILTERED = 60
"""Origins of errors that a forecast filters: the state has long forgotten earlier ones."""


@dataclass(frozen=True)
class Processes:
    """Many ARIMA processes in statsmodels' state-space form, stacked so that all are filtered at once."""

    coefficients: Array
    """[series, coefficient]"""
    design: Array
    """[series, 1, state]"""
    transition: Array
    """[series, state, state], like the two covariances."""
    noise: Array
    prior: Array

    @classmethod
    def estimate(cls, errors: Array, order: tuple[int, int, int]) -> Self:
        """Of [series, origin]. One with nothing to model, such as solar at night, has zero coefficients."""
        parts = []
        for series in errors:
            seen = series[np.isfinite(series)]
            usable = len(seen) >= MIN_ORIGINS + sum(order) and seen.std() > 1e-6
            process = SARIMAX(series / seen.std() if usable else np.zeros(len(series)), order=order)
            coefficients = np.append(np.zeros(process.k_params - 1), 1.0)
            if usable:
                with warnings.catch_warnings():
                    # Where errors are white noise, the likelihood is flat and any stop forecasts alike.
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    coefficients = process.fit(coefficients, disp=False, return_params=True, factr=1e10)
            prior = process.filter(coefficients, return_ssm=True).initial_state_cov
            noise = process["selection"] @ process["state_cov"] @ process["selection"].T
            parts.append((coefficients, process["design"], process["transition"], noise, prior))
        return cls(*map(np.stack, zip(*parts, strict=True)))

    def following(self, errors: Array) -> Array:
        """The expected next value of each of [series, origin], by a Kalman filter that passes over NaN."""
        design, transition, covariance = self.design, self.transition, self.prior
        state = np.zeros(design.mT.shape)
        for values in errors.T[..., None, None]:
            spread = covariance @ design.mT
            gain = np.isfinite(values) * spread / (design @ spread)
            state = transition @ (state + gain * np.nan_to_num(values - design @ state))
            covariance = transition @ (covariance - gain @ spread.mT) @ transition.mT + self.noise
        return (design @ state)[:, 0, 0]


class ArimaX(Model[ArimaOptions]):
    """Fitted once, in two steps: the regression, then statsmodels' likelihood on its errors.

    Maximising over a hundred regressors jointly would be far slower. A forecast filters the errors that its
    origin knows and steps on from there to the block, whatever the gap.
    """

    def fit(self, view: View) -> None:
        if view.clock.width * len(view.nodes) > MAX_SYSTEMS:
            raise ModelError(
                f"arimax fits a model per node and slot, at most {MAX_SYSTEMS:,}. Set `level: total`."
            )
        settings = RidgeOptions(knots=self.options.knots, without=self.options.without, forgetting=1)
        self._regression = Ridge(settings, self.context)
        self._regression.fit(view)
        self._fitted: dict[int, tuple[Array, Array]] = {}
        errors = self._errors(view, view.training[-_MOST_FITTED:])
        self._processes = Processes.estimate(errors, self.options.order)
        self.parameters = self._regression.parameters + self._processes.coefficients.size

    def predict(self, view: View) -> Array:
        # The origins not yet settled count too: part of their block may already be published.
        errors = self._errors(view, np.arange(view.origin - _FILTERED, view.origin + 1))
        regression, scale = self._fitted[view.origin]
        return regression + scale * self._processes.following(errors[:, :-1]).reshape(regression.shape)

    def _errors(self, view: View, origins: Array) -> Array:
        """[slot x node, origin] errors of the regression, relative to each origin's scale."""
        new = origins[[origin not in self._fitted for origin in origins.tolist()]]
        for design in designs(view, new):
            for origin, scale in zip(design.origins.tolist(), design.scale, strict=True):
                self._fitted[origin] = self._regression.predict(view.at(origin)), scale
        self._fitted = {origin: self._fitted[origin] for origin in origins.tolist()}
        regression, scale = map(np.stack, zip(*self._fitted.values(), strict=True))
        return ((view.outcomes(origins) - regression) / scale).reshape(len(origins), -1).T.astype(float)
