"""What is known about each convolution of PyTorch Geometric without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class OperatorSpec:
    family: str
    cost: float = 1.0
    """Rough cost of an epoch on a sparse 12-node graph, GCNConv being 1. It only orders the fits."""
    edge_weights: bool = False
    """Whether other weights on the same edges change the output, at the default settings."""
    own_neighbours: bool = False
    """It picks neighbours itself or attends to every node, so the identity graph does not isolate a node."""
    reads_neighbours: bool = True
    """False when only the graph's shape enters, not the neighbours' inputs."""
    most_nodes: int | None = None
    """The limit of a class that weighs every pair of nodes, whatever the graph."""
    unavailable: str | None = None
    """Why it cannot run."""


_CUGRAPH = "needs an NVIDIA GPU and the compiled cugraph-ops library"

OPERATORS: Mapping[str, OperatorSpec] = {
    "GCNConv": OperatorSpec("spectral", 1.0, edge_weights=True),
    "ChebConv": OperatorSpec("spectral", 1.7, edge_weights=True),
    "SGConv": OperatorSpec("spectral", 1.0, edge_weights=True),
    "SSGConv": OperatorSpec("spectral", 1.2, edge_weights=True),
    "LGConv": OperatorSpec("spectral", 1.0, edge_weights=True),
    "GCN2Conv": OperatorSpec("spectral", 1.1, edge_weights=True),
    "ClusterGCNConv": OperatorSpec("spectral", 1.2),
    "FAConv": OperatorSpec("spectral", 1.4),
    "APPNP": OperatorSpec("multi-hop", 2.2, edge_weights=True),
    "TAGConv": OperatorSpec("multi-hop", 1.9, edge_weights=True),
    "ARMAConv": OperatorSpec("multi-hop", 1.5, edge_weights=True),
    "MixHopConv": OperatorSpec("multi-hop", 1.6, edge_weights=True),
    "PANConv": OperatorSpec("multi-hop", 1.3),
    "GATConv": OperatorSpec("attention", 1.6),
    "GATv2Conv": OperatorSpec("attention", 2.1),
    "SuperGATConv": OperatorSpec("attention", 1.9),
    "TransformerConv": OperatorSpec("attention", 2.3),
    "AGNNConv": OperatorSpec("attention", 1.6),
    "DNAConv": OperatorSpec("attention", 3.1, edge_weights=True),
    "FeaStConv": OperatorSpec("attention", 1.7),
    "GPSConv": OperatorSpec("attention", 4.1, own_neighbours=True, most_nodes=2_000),
    "SAGEConv": OperatorSpec("aggregation", 1.3),
    "GraphConv": OperatorSpec("aggregation", 1.2, edge_weights=True),
    "LEConv": OperatorSpec("aggregation", 1.6, edge_weights=True),
    "SimpleConv": OperatorSpec("aggregation", 1.0, edge_weights=True),
    "GENConv": OperatorSpec("aggregation", 2.4),
    "MFConv": OperatorSpec("aggregation", 2.2),
    "EGConv": OperatorSpec("aggregation", 1.5),
    "PNAConv": OperatorSpec("aggregation", 4.8),
    "GeneralConv": OperatorSpec("aggregation", 1.1),
    "DirGNNConv": OperatorSpec("aggregation", 1.6),
    "GINConv": OperatorSpec("isomorphism", 1.3),
    "GINEConv": OperatorSpec("isomorphism", 1.5, edge_weights=True),
    "WLConv": OperatorSpec("isomorphism", 1.1, reads_neighbours=False),
    "WLConvContinuous": OperatorSpec("isomorphism", 1.1, edge_weights=True),
    "NNConv": OperatorSpec("edge-conditioned", 2.5, edge_weights=True),
    "CGConv": OperatorSpec("edge-conditioned", 3.1, edge_weights=True),
    "GMMConv": OperatorSpec("edge-conditioned", 2.1, edge_weights=True),
    "SplineConv": OperatorSpec("edge-conditioned", 1.7, edge_weights=True),
    "PDNConv": OperatorSpec("edge-conditioned", 1.5, edge_weights=True),
    "GatedGraphConv": OperatorSpec("gated", 2.7, edge_weights=True),
    "ResGatedGraphConv": OperatorSpec("gated", 2.3),
    "FiLMConv": OperatorSpec("gated", 2.8),
    "AntiSymmetricConv": OperatorSpec("gated", 1.5, edge_weights=True),
    "RGCNConv": OperatorSpec("relational", 1.5, edge_weights=True),
    "FastRGCNConv": OperatorSpec("relational", 1.5, edge_weights=True),
    "RGATConv": OperatorSpec("relational", 2.4, edge_weights=True),
    "SignedConv": OperatorSpec("relational", 1.2),
    "HypergraphConv": OperatorSpec("relational", 1.1),
    "HeteroConv": OperatorSpec("heterogeneous", 1.3),
    "HANConv": OperatorSpec("heterogeneous", 1.9),
    "HGTConv": OperatorSpec("heterogeneous", 3.0),
    "HEATConv": OperatorSpec("heterogeneous", 3.0, edge_weights=True),
    "EdgeConv": OperatorSpec("point cloud", 2.1),
    "DynamicEdgeConv": OperatorSpec("point cloud", 2.3, own_neighbours=True, most_nodes=5_000),
    "GravNetConv": OperatorSpec("point cloud", 2.2, own_neighbours=True, most_nodes=5_000),
    "XConv": OperatorSpec("point cloud", 2.9, own_neighbours=True),
    "PointNetConv": OperatorSpec("point cloud", 1.9),
    "PPFConv": OperatorSpec("point cloud", 1.9),
    "PointGNNConv": OperatorSpec("point cloud", 2.1),
    "PointTransformerConv": OperatorSpec("point cloud", 2.4),
    "MeshCNNConv": OperatorSpec("point cloud", 2.2, edge_weights=True),
    "FusedGATConv": OperatorSpec(
        "attention", unavailable="needs an NVIDIA GPU and the compiled dgNN library"
    ),
    "CuGraphGATConv": OperatorSpec("attention", unavailable=_CUGRAPH),
    "CuGraphSAGEConv": OperatorSpec("aggregation", unavailable=_CUGRAPH),
    "CuGraphRGCNConv": OperatorSpec("relational", unavailable=_CUGRAPH),
}

ALIASES: Mapping[str, str] = {"ECConv": "NNConv", "PointConv": "PointNetConv"}
"""Other names that PyTorch Geometric exports for the same classes."""
