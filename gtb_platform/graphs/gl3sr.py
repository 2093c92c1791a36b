"""Graph learning for smooth and sparse spectral representation (Humbert et al., JMLR 2021).

Signals Y [node, time] are explained by a Laplacian X diag(l) X' and spectral coefficients H that minimise

    |Y - X H|^2 + SMOOTHNESS |diag(l)^(1/2) H|^2 + SPARSITY sum_i |H_i|

with X orthonormal, its first column constant, no positive entry off the Laplacian's diagonal, and a trace
equal to the number of nodes. This is the fast variant, which relaxes the sign constraint in the step for X.
That step is then a Procrustes problem, of which the signals' principal directions are a fixed point. So X
is computed once, and only H (a shrinkage of its rows) and l (a linear programme) alternate.
"""

import numpy as np

from gtb_platform.errors import ModelError
from gtb_platform.graphs.covariance import gapless
from gtb_platform.graphs.evidence import Evidence
from gtb_platform.graphs.links import Links, from_similarity

SMOOTHNESS = 0.1
SPARSITY = 0.1
"""Relative to the median size of a spectral component."""
ROUNDS = 5


def gl3sr(evidence: Evidence, neighbours: int | None) -> Links:
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    signals = gapless(evidence.series)
    nodes = signals.shape[1]
    contrasts = null_space(np.ones((1, nodes)))
    energy, directions = np.linalg.eigh(contrasts.T @ (signals.T @ signals / len(signals)) @ contrasts)
    basis = contrasts @ directions  # [node, node - 1]: X without its constant column, whose eigenvalue is 0
    size = np.sqrt(np.maximum(energy, 0))
    shrunk = np.maximum(size - SPARSITY * np.median(size) / 2, 0)
    first, second = np.triu_indices(nodes, 1)
    off_diagonal = basis[first] * basis[second]
    spectrum = np.zeros(nodes - 1)
    for _ in range(ROUNDS):
        cost = (shrunk / (1 + SMOOTHNESS * spectrum)) ** 2
        solution = linprog(
            cost / (cost.max() or 1), off_diagonal, np.zeros(len(first)), np.ones((1, nodes - 1)), [nodes]
        )
        if not solution.success:
            raise ModelError(f"GL3SR found no Laplacian ({solution.message}). Use another graph method.")
        settled, spectrum = np.allclose(spectrum, solution.x, atol=1e-6), solution.x
        if settled:
            break
    adjacency = -(basis * spectrum) @ basis.T
    return from_similarity(np.where(adjacency > 1e-6, adjacency / adjacency.max(), 0), neighbours)
