"""Graph filters, normalised once. Signals are node first, so that a whole batch is one matrix product."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from gtb_platform.models.neural.sparse import SparseMatrix
from gtb_platform.models.neural.topology import Topology
from gtb_platform.panel import Array

DENSE_NODES = 32
DENSE_SHARE = 0.1
"""A matrix is kept dense up to that many nodes, or when that share of its entries is filled."""


class Shift(nn.Module):
    """The product of a fixed [target, source] matrix with a signal [node, ...] or [node * batch, channel]."""

    dense: Tensor | None

    def __init__(self, matrix: sparse.sparray) -> None:
        super().__init__()
        self.nodes = matrix.shape[0]
        dense = None
        if self.nodes <= DENSE_NODES or matrix.nnz >= DENSE_SHARE * self.nodes**2:
            dense = torch.tensor(matrix.toarray()).float()
        else:
            entries = matrix.tocoo()
            self.sparse = SparseMatrix(
                self.nodes, *map(torch.tensor, (entries.row, entries.col, entries.data))
            )
        self.register_buffer("dense", dense, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        flat = x.reshape(self.nodes, -1)
        return (self.sparse(flat) if self.dense is None else self.dense @ flat).view(x.shape)


class Filter(nn.Module):
    """A signal's views through the graph, side by side: [..., channel] -> [..., terms * channel]."""

    def __init__(self, matrices: Sequence[sparse.sparray] = (), own: bool = True) -> None:
        """With `own`, the first term is the signal itself."""
        super().__init__()
        self.shifts = nn.ModuleList(Shift(matrix) for matrix in matrices)
        self.own = own
        self.terms = own + len(matrices)

    def forward(self, x: Tensor) -> Tensor:
        views = [x] * self.own + [shift(x) for shift in self.shifts]
        return torch.cat(views, -1) if len(views) > 1 else views[0]


def adjacency(topology: Topology) -> sparse.csr_array:
    """[target, source], in float64."""
    source, target = topology.edge_index.cpu().numpy()
    weights = topology.edge_weight.detach().cpu().double().numpy()
    return sparse.csr_array((weights, (target, source)), shape=(topology.nodes, topology.nodes))


def _inverse(degrees: Array) -> sparse.dia_array:
    return sparse.diags_array(1 / np.where(degrees > 0, degrees, np.inf))


def averaging(matrix: sparse.sparray) -> sparse.csr_array:
    """One step of a random walk: each node takes the weighted mean of its sources."""
    return _inverse(matrix.sum(1)) @ matrix


def smoothing(topology: Topology) -> sparse.csr_array:
    """Kipf and Welling's normalised adjacency with self-loops."""
    looped = adjacency(topology) + sparse.eye_array(topology.nodes)
    scale = _inverse(np.sqrt(looped.sum(1)))
    return scale @ looped @ scale


def chebyshev(topology: Topology, order: int) -> Filter:
    """Chebyshev polynomials of the scaled symmetric Laplacian (Defferrard et al. 2016).

    An edge is scaled by its source's out-degree and its target's in-degree. On an undirected graph that
    is ChebConv. On a directed one ChebConv uses out-degrees alone, so a node that only receives is deaf.
    """
    matrix = adjacency(topology)
    scaled = -_inverse(np.sqrt(matrix.sum(1))) @ matrix @ _inverse(np.sqrt(matrix.sum(0)))
    terms = [sparse.eye_array(topology.nodes), scaled]
    while len(terms) < order:
        terms.append(2 * scaled @ terms[-1] - terms[-2])
    return Filter(terms[1:])


def diffusion(topology: Topology, order: int) -> Filter:
    """Random walks of 1 to `order - 1` steps, along the edges and then against them (Li et al. 2018)."""
    matrix = adjacency(topology)
    walks = averaging(matrix), averaging(matrix.T)
    return Filter([sparse.linalg.matrix_power(walk, hops) for walk in walks for hops in range(1, order)])
