"""The one static graph that every sample of a batch shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gtb_platform.graphs import Graph
from gtb_platform.panel import Array


@dataclass(frozen=True)
class Topology:
    nodes: int
    edge_index: Tensor
    """int64 [2, edge]: source, then target. No self-loops, so the identity graph has no edge."""
    edge_weight: Tensor
    """float32 [edge], not negative."""
    positions: Tensor | None = None
    """float32 [node, 2]: latitude and longitude, when every node has them."""

    @classmethod
    def of(cls, graph: Graph, coordinates: Array | None = None) -> Self:
        placed = coordinates is not None and np.isfinite(coordinates).all()
        positions = torch.tensor(coordinates, dtype=torch.float32) if placed else None
        return cls(graph.nodes, torch.tensor(graph.edges), torch.tensor(graph.weights), positions)
