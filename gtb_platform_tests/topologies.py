"""Small seeded graphs for the tests of graph networks."""

import torch

from gtb_platform.models.neural.operators.catalogue import OPERATORS
from gtb_platform.models.neural.topology import Topology

RUNNABLE = [name for name, spec in OPERATORS.items() if not spec.unavailable]


def random_topology(nodes, edges, seed=0, isolated=False, hub=False):
    """Directed. A ring reaches every node, bar the last if `isolated`; all point to node 0 if `hub`."""
    generator = torch.Generator().manual_seed(seed)
    linked = nodes - isolated
    ring = torch.arange(linked)
    parts = [torch.stack([ring, ring.roll(1)]), torch.randint(linked, (2, edges), generator=generator)]
    if hub:
        parts.append(torch.stack([ring, torch.zeros_like(ring)]))
    index = torch.cat(parts, 1).unique(dim=1)
    index = index[:, index[0] != index[1]]
    weight = 0.1 + torch.rand(index.shape[1], generator=generator)
    return Topology(nodes, index, weight, 42 + 8 * torch.rand(nodes, 2, generator=generator))


def identity_topology(nodes):
    return Topology(nodes, torch.zeros(2, 0, dtype=torch.long), torch.zeros(0))


def signals(*shape, seed=1):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))
