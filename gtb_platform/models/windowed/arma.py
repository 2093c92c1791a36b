"""One series' SARIMA: its orders and coefficients, and from them the weights of its forecasts."""

import warnings
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import linalg, optimize, signal

from gtb_platform.models.windowed.catalogue import Order
from gtb_platform.panel import Array

_LEAST_VALUES = 12
_MOST_TERMS, _MOST_SEASONAL_TERMS = 5, 2
_LARGEST_PARTIAL = 0.995


@dataclass(frozen=True)
class Process:
    """`ar(B) difference(B) (y - mean) = ma(B) noise`. Polynomials start at lag 0, the seasonal parts multiplied in."""

    ar: Array
    difference: Array
    ma: Array
    mean: float = 0.0
    parameters: int = 0

    def weights(self, memory: int, steps: int) -> Array:
        """[step ahead, lag oldest first]: the best linear forecast from the last `memory` deviations.

        It is what a Kalman filter over those values gives, as one product that needs no state.
        """
        from statsmodels.tsa.arima_process import arma_acovf

        lost = len(self.difference) - 1
        known = memory - lost
        covariance = arma_acovf(self.ar, self.ma, known + steps)
        ahead = covariance[known - np.arange(known)[:, None] + np.arange(steps)]
        on_changes = linalg.solve_toeplitz(covariance[:known], ahead).T
        changes = signal.convolve2d(on_changes, self.difference[None, ::-1])
        levels = np.vstack([np.eye(lost, memory, known), changes])
        for step in range(steps):
            levels[lost + step] -= self.difference[:0:-1] @ levels[step : lost + step]
        return levels[lost:]


@dataclass(frozen=True)
class Search:
    """How a series gets its process. Without an `order`, by AIC among those that reach back `limit` steps."""

    season: int
    order: Order | None
    seasonal_order: Order
    limit: int | None

    def fit(self, series: Array) -> Process:
        """`series` has NaN for gaps, which enter no loss. One too short or too flat to model is its mean."""
        known = np.flatnonzero(np.isfinite(series))
        values = series[known]
        lost = self.order[1] + self.season * self.seasonal_order[1] if self.order else 0
        if len(values) - lost < _LEAST_VALUES or np.ptp(values) < 1e-6:
            return Process(np.ones(1), np.ones(1), np.ones(1), float(values.mean()) if len(values) else 0.0)
        rows = np.arange(known[0], known[-1] + 1)
        series, bridged = series[rows], np.interp(rows, known, values)
        if self.order:
            return self._fixed(series, bridged, self.order, self.seasonal_order)
        # statsforecast cannot pass over gaps. It is spared the seasons that have no value, and then only its
        # orders are kept, as its coefficients would be those of the straight lines.
        seasons = rows // self.season
        best = self._chosen(bridged[np.isin(seasons, seasons[known - known[0]])])
        if len(known) < len(rows):
            p, q, big_p, big_q, _, d, big_d = best["arma"]
            return self._fixed(series, bridged, (p, d, q), (big_p, big_d, big_q))
        ar, difference, ma = (
            np.trim_zeros(np.r_[1, sign * best["model"][name]], "b")
            for name, sign in (("phi", -1), ("delta", -1), ("theta", 1))
        )
        return Process(ar, difference, ma, float(best["coef"].get("intercept", 0)), len(best["coef"]))

    def _chosen(self, series: Array) -> dict[str, Any]:
        """Hyndman and Khandakar's stepwise search, for each way of sharing the limit between p and P."""
        from statsforecast.arima import auto_arima_f, ndiffs, nsdiffs

        season, limit = self.season, self.limit or np.inf
        with warnings.catch_warnings():
            # Candidates that do not converge lose on AIC.
            warnings.simplefilter("ignore")
            seasonal = 1 < season <= min(limit, len(series) // 3)
            big_d = int(nsdiffs(series, period=season)) if seasonal else 0
            d = int(
                min(ndiffs(series[season:] - series[:-season] if big_d else series), limit - season * big_d)
            )
            left = limit - d - season * big_d
            shares = [p for p in range(_MOST_SEASONAL_TERMS * seasonal + 1) if p * season <= left]
            fits = [
                auto_arima_f(
                    series,
                    d=d,
                    D=big_d,
                    max_p=int(min(_MOST_TERMS, left - season * big_p)),
                    max_P=big_p,
                    period=season if seasonal else 1,
                    ic="aic",
                    approximation=False,
                    allowdrift=False,
                )
                for big_p in (shares if self.limit else shares[-1:])
            ]
        return min(fits, key=lambda fit: fit["aic"])

    def _fixed(self, series: Array, bridged: Array, order: Order, seasonal_order: Order) -> Process:
        """Conditional least squares over partial correlations, which keeps the fit stationary and invertible.

        The exact likelihood of a long seasonal model costs a hundred times more, for nearly the same answer.
        """
        (p, d, q), (big_p, big_d, big_q) = order, seasonal_order
        unit = np.array([1.0, -1.0])
        difference = reduce(np.convolve, [unit] * d + [_spaced(unit, self.season)] * big_d, np.ones(1))
        mean = 0.0 if d + big_d else float(np.nanmean(series))
        changes, bounds = np.convolve(bridged - mean, difference, "valid"), np.cumsum([0, p, big_p, q, big_q])
        # Straight lines carry the filter over the gaps. An error counts if its change and the one before are real.
        counted = np.convolve(np.isnan(series), np.abs(difference), "valid") == 0
        counted[1:] &= counted[:-1].copy()
        size = changes[counted].std() if counted.sum() >= _LEAST_VALUES else 0

        def polynomials(free: Array) -> tuple[Array, Array]:
            partials = (_LARGEST_PARTIAL * np.tanh(free)).tolist()
            ar, big_ar, ma, big_ma = (_stable(partials[bounds[k] : bounds[k + 1]]) for k in range(4))
            return np.convolve(ar, _spaced(big_ar, self.season)), np.convolve(
                ma, _spaced(big_ma, self.season)
            )

        def errors(free: Array) -> Array:
            # The small penalty settles factors that cancel out, which the errors leave undecided.
            return np.concatenate([signal.lfilter(*polynomials(free), changes)[counted], 0.1 * size * free])

        free = np.zeros(bounds[-1])
        if len(free) and size:
            free = optimize.least_squares(errors, free, method="lm", ftol=1e-4, x_scale=1.0).x
        ar, ma = polynomials(free)
        return Process(ar, difference, ma, mean, len(free))


def _stable(partials: list[float]) -> Array:
    """The polynomial with these partial autocorrelations (Durbin and Levinson). Its roots are outside the circle."""
    terms: list[float] = []
    for partial in partials:
        terms = [term + partial * mirror for term, mirror in zip(terms, terms[::-1], strict=True)] + [partial]
    return np.array([1.0, *terms])


def _spaced(polynomial: Array, season: int) -> Array:
    spaced = np.zeros((len(polynomial) - 1) * season + 1)
    spaced[::season] = polynomial
    return spaced
