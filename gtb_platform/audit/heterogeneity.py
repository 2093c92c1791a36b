"""The paper's synthetic graph process (Appendix C), and the regression on how unlike its nodes are."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gtb_platform.panel import Array

CONCENTRATIONS = (0.3, 1.0, 2.0, 5.0)
COUPLINGS = (0.025, 0.05, 0.10, 0.15, 0.2)
NODES, STEPS = 10, 500
NOISE = 0.1
"""Deviation of the innovations. The paper does not give it; errors and coefficients scale with its square."""
FACTORS = ("variance_of_a", "variance_of_b", "lambda", "alpha", "variance_of_weights")

_BURN_IN = 100


def spreads(count: int) -> Array:
    """Half-widths of the uniform laws of the nodes' coefficients."""
    return np.linspace(0.015**0.5, 0.15**0.5, count)


def draw(
    random: np.random.Generator, concentration: float, coupling: float, spread: Sequence[float]
) -> tuple[Array, Array, dict[str, float]]:
    """A stable transition matrix, its weights (both [node, source]), and its `FACTORS`.

    `spread` is for the temporal coefficients a, then the spatial ones b. An unstable draw is made again.
    """
    while True:
        own, shared = (random.uniform(0.5 - half, 0.5 + half, NODES) for half in spread)
        shares = random.dirichlet(np.full(NODES - 1, concentration), NODES)
        weights = np.zeros((NODES, NODES))
        weights[~np.eye(NODES, dtype=bool)] = shares.ravel()
        transition = np.diag(own) + coupling * shared[:, None] * weights
        if np.abs(np.linalg.eigvals(transition)).max() < 1:
            factors = (own.var(), shared.var(), coupling, concentration, weights.var(axis=1).mean())
            return transition, weights, dict(zip(FACTORS, map(float, factors), strict=True))


def simulate(random: np.random.Generator, transition: Array) -> Array:
    """[time, node] of equation 10."""
    series = random.normal(0, NOISE, (_BURN_IN + STEPS, NODES))
    for time in range(1, len(series)):
        series[time] += transition @ series[time - 1]
    return series[_BURN_IN:]


def regression(samples: pl.DataFrame) -> pl.DataFrame:
    """Table 6: least squares of the column `gap` on the `FACTORS`, then the fit's own statistics."""
    from statsmodels.regression.linear_model import OLS

    inputs = np.column_stack([np.ones(len(samples)), samples.select(FACTORS).to_numpy()])
    fit = OLS(samples["gap"].to_numpy(), inputs).fit()
    terms = {
        "term": ["intercept", *FACTORS],
        "value": fit.params,
        "standard_error": fit.bse,
        "p": fit.pvalues,
    }
    overall = {
        "term": ["observations", "r_squared", "adjusted_r_squared", "f_statistic"],
        "value": [fit.nobs, fit.rsquared, fit.rsquared_adj, fit.fvalue],
        "p": [None, None, None, fit.f_pvalue],
    }
    return pl.concat([pl.DataFrame(terms), pl.DataFrame(overall)], how="diagonal")
