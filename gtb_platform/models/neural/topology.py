"""The one static graph that every sample of a batch shares."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Topology:
    nodes: int
    edge_index: Tensor
    """int64 [2, edge]: source, then target. No self-loops, so the identity graph has no edge."""
    edge_weight: Tensor
    """float32 [edge], not negative."""
    positions: Tensor | None = None
    """float32 [node, 2]: latitude and longitude, when the nodes have them."""
