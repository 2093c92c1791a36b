"""The graph as convolutions want it: each tensor under the name that their `forward` gives it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.utils import add_self_loops, coalesce, degree, remove_self_loops, scatter

from gtb_platform.models.neural.topology import Topology

NODE_TYPE = "node"
EDGE_TYPE = (NODE_TYPE, "to", NODE_TYPE)


@dataclass(frozen=True)
class Graph:
    nodes: int
    index: Tensor
    """int64 [2, edge]: source, then target."""
    weight: Tensor
    """[edge], in 0..1."""
    directions: Tensor
    """[node, 3]: where each node lies on the unit sphere."""
    relations: int = 2

    @classmethod
    def of(cls, topology: Topology) -> Graph:
        """Edges in one canonical order, and weights divided by the largest.

        A self-loop of weight 1 is then as strong as the strongest edge, whatever the unit of the weights.
        """
        index, weight = remove_self_loops(topology.edge_index.cpu(), topology.edge_weight.cpu().float())
        index, weight = coalesce(index, weight, topology.nodes, sort_by_row=False)
        if weight.any():
            weight = weight / weight.max()
        if topology.positions is None:
            angles = _layout(index, topology.nodes)
        else:
            angles = topology.positions.cpu().float().deg2rad()
        north, east = angles.unbind(1)
        directions = torch.stack([north.cos() * east.cos(), north.cos() * east.sin(), north.sin()], 1)
        return cls(topology.nodes, index, weight, directions)

    @property
    def points(self) -> Tensor:
        """[node, 3]: the nodes centred and scaled into the unit ball."""
        centred = self.directions - self.directions.mean(0)
        return centred / centred.norm(dim=1).max().clamp(min=1e-9)

    @property
    def types(self) -> Tensor:
        """int64 [edge]: the relation of an edge is the quantile bin of its weight, weakest first."""
        if not len(self.weight):
            return self.index[0]
        bounds = self.weight.quantile(torch.linspace(0, 1, self.relations + 1)[1:-1])
        return torch.bucketize(self.weight, bounds)

    def looped(self) -> Graph:
        index, weight = add_self_loops(self.index, self.weight, 1.0, self.nodes)
        return replace(self, index=index, weight=weight)

    def as_mesh(self) -> Graph:
        """Exactly four edges into each node, strongest first; self-loops make up the number."""
        by_weight = self.weight.argsort(descending=True, stable=True)
        source, target = self.index[:, by_weight[self.index[1, by_weight].argsort(stable=True)]]
        rank = torch.arange(len(target)) - torch.searchsorted(target.contiguous(), target.contiguous())
        own = torch.arange(self.nodes).repeat_interleave(4)
        kept = rank < 4
        chosen = own.index_put((4 * target[kept] + rank[kept],), source[kept])
        return replace(self, index=torch.stack([chosen, own]), weight=torch.ones(len(own)))

    def degree_histogram(self) -> Tensor:
        return degree(self.index[1], self.nodes, torch.long).bincount()


def _layout(index: Tensor, nodes: int) -> Tensor:
    """[node, 2] angles for nodes without coordinates: a spiral, smoothed so that neighbours draw together."""
    rank = torch.arange(nodes, dtype=torch.float32)
    spiral = torch.view_as_real(torch.polar(((rank + 1) / nodes).sqrt(), 2.4 * rank))
    place = spiral
    for _ in range(8):
        place = 0.2 * spiral + 0.8 * scatter(place[index[0]], index[1], 0, nodes, "mean")
    return 0.1 * place


GRAPH_INPUTS: Mapping[str, Callable[[Graph], Tensor]] = {
    "edge_index": lambda graph: graph.index,
    "edge_index_dict": lambda graph: graph.index,
    "hyperedge_index": lambda graph: graph.index,  # one hyperedge a node: the nodes that point to it
    "pos_edge_index": lambda graph: graph.index,
    "neg_edge_index": lambda graph: graph.index[:, :0],  # weights are never negative
    "edge_weight": lambda graph: graph.weight,
    "edge_attr": lambda graph: graph.weight[:, None],
    "edge_type": lambda graph: graph.types,
    "node_type": lambda graph: torch.zeros(graph.nodes, dtype=torch.long),
    "batch": lambda graph: torch.zeros(graph.nodes, dtype=torch.long),
    "pos": lambda graph: graph.points,
    "normal": lambda graph: normalize(graph.directions),
}


def tile(name: str, tensor: Tensor, samples: int, nodes: int) -> Tensor:
    """The graph input `name` for `samples` disjoint copies of the graph, as PyTorch Geometric batches."""
    sample = torch.arange(samples, device=tensor.device)
    if name == "batch":
        return sample.repeat_interleave(nodes)
    if "edge_index" in name:
        return (tensor[:, None] + nodes * sample[:, None]).flatten(1)
    return tensor.expand(samples, *tensor.shape).flatten(0, 1)
