"""Aggregation rules: from each expert's past regrets to weights. Arrays are [series, expert].

A regret is positive when leaning towards the expert would have lowered the loss. Every learning rate is a
function of past regrets, so no rule has a parameter to tune or depends on the unit of the data.
"""

import numpy as np

from gtb_platform.combination.feedback import divide
from gtb_platform.panel import Array


class Uniform:
    """The plain mean, and the record of regrets on which the other rules draw."""

    def __init__(self, series: int, experts: int) -> None:
        self.regret = np.zeros((series, experts))
        self.squares = np.zeros((series, experts))
        self.peak = np.zeros((series, experts))

    def learn(self, regret: Array, weights: Array, keep: Array) -> None:
        """One origin's regrets under the `weights` then used. The past fades by `keep` [series, 1]."""
        square, fade = regret**2, keep**2
        self.regret = keep * self.regret + regret
        self.squares = fade * self.squares + square
        self.peak = np.maximum(fade * self.peak, square)

    def trust(self) -> Array:
        """Weights up to a factor. Experts that all have zero share equally."""
        return np.ones_like(self.regret)

    def _log_count(self) -> Array:
        """Counts only experts already heard, so that one that joins later changes nothing before."""
        return np.log(np.maximum(np.count_nonzero(self.squares, axis=1, keepdims=True), 2))


class MLpol(Uniform):
    """Polynomial potentials with a rate per expert (Gaillard, Stoltz and van Erven, 2014), as in opera."""

    def trust(self) -> Array:
        return divide(np.maximum(self.regret, 0), self.squares + self.peak.max(axis=1, keepdims=True))


class EWA(Uniform):
    """Exponential weights, paced by the regrets' variance (Cesa-Bianchi, Mansour and Stoltz, 2007)."""

    def __init__(self, series: int, experts: int) -> None:
        super().__init__(series, experts)
        self.variance = np.zeros((series, 1))

    def learn(self, regret: Array, weights: Array, keep: Array) -> None:
        super().learn(regret, weights, keep)
        self.variance = keep**2 * self.variance + (weights * regret**2).sum(axis=1, keepdims=True)

    def trust(self) -> Array:
        return _exponential(np.sqrt(divide(self._log_count(), self.variance)) * self.regret)


class BOA(Uniform):
    """Bernstein online aggregation (Wintenberger, 2017): erratic experts pay a second-order penalty."""

    def learn(self, regret: Array, weights: Array, keep: Array) -> None:
        super().learn(regret, weights, keep)
        self.regret -= self._rates() * regret**2

    def trust(self) -> Array:
        rates = self._rates()
        return rates * _exponential(rates * self.regret)

    def _rates(self) -> Array:
        spread = np.maximum(self.squares / self._log_count(), 4 * self.peak)
        # An expert with no record yet starts at the most cautious rate.
        spread = np.where(spread > 0, spread, spread.max(axis=1, keepdims=True))
        return divide(np.ones(1), np.sqrt(spread))


def _exponential(exponent: Array) -> Array:
    return np.exp(exponent - exponent.max(axis=1, keepdims=True))


RULES = {"uniform": Uniform, "mlpol": MLpol, "ewa": EWA, "boa": BOA}
