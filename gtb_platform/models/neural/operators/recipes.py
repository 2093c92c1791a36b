"""The exceptions: what a convolution needs beyond what its signatures say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import gcd
from typing import Any

from torch import nn
from torch_geometric.nn import GCNConv, SAGEConv

from gtb_platform.models.neural.operators.graph import EDGE_TYPE, Graph


@dataclass(frozen=True)
class Recipe:
    settings: Callable[[int], Mapping[str, Any]] = lambda width: {}
    """Constructor arguments for a width. The user's options override them."""
    rewire: Callable[[Graph], Graph] = lambda graph: graph
    """`Graph.looped` for the classes that would otherwise lose a node's own input."""
    project: bool = False
    """End with a linear map, for a class that has none of its own or ends with a ReLU."""
    inputs: tuple[str, ...] | None = None
    """The arguments of `forward`, where its signature misleads."""
    history: bool = False
    """`x` is [row, layer, width]: the encoder's output, then this layer's input."""
    network: Callable[[int, int], nn.Module] | None = None
    """The argument `nn`, from the width and the option `hidden`."""
    hidden: int = 0


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _rectified(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())


def _pair_network(width: int, hidden: int) -> nn.Module:
    return mlp(2 * width, hidden, width) if hidden else _rectified(2 * width, width)


def _point_networks(features: int) -> Callable[[int], Mapping[str, Any]]:
    return lambda width: {
        "local_nn": _rectified(features + width, width),
        "global_nn": nn.Linear(width, width),
    }


RECIPES: Mapping[str, Recipe] = {
    "ChebConv": Recipe(lambda width: {"K": 3}),
    "SSGConv": Recipe(lambda width: {"alpha": 0.1, "K": 2}),
    "LGConv": Recipe(rewire=Graph.looped),
    "GCN2Conv": Recipe(lambda width: {"alpha": 0.1}),
    "FAConv": Recipe(project=True, inputs=("x", "x_0", "edge_index")),
    "APPNP": Recipe(lambda width: {"K": 10, "alpha": 0.1}),
    "MixHopConv": Recipe(lambda width: {"out_channels": max(1, width // 3)}),
    "PANConv": Recipe(lambda width: {"filter_size": 2}),
    "AGNNConv": Recipe(project=True),
    "DNAConv": Recipe(history=True),
    # Batch normalisation, the default of GPSConv and GENConv, would mix the samples of a batch.
    "GPSConv": Recipe(
        lambda width: {"conv": GCNConv(width, width), "norm": "layer_norm", "norm_kwargs": {"mode": "node"}}
    ),
    "GENConv": Recipe(lambda width: {"norm": "layer"}),
    "SimpleConv": Recipe(lambda width: {"aggr": "mean", "combine_root": "sum"}),
    "EGConv": Recipe(lambda width: {"num_heads": gcd(width, 8)}),
    "PNAConv": Recipe(
        lambda width: {"aggregators": ["mean", "max"], "scalers": ["identity", "amplification"]}, Graph.looped
    ),
    "GeneralConv": Recipe(lambda width: {"heads": 1}, Graph.looped),
    "DirGNNConv": Recipe(lambda width: {"conv": SAGEConv(width, width, root_weight=False)}),
    "GINEConv": Recipe(lambda width: {"edge_dim": 1}),
    "WLConv": Recipe(project=True),
    "NNConv": Recipe(network=lambda width, hidden: mlp(1, hidden, width * width), hidden=3),
    "CGConv": Recipe(lambda width: {"dim": 1}, Graph.looped),
    "GMMConv": Recipe(lambda width: {"kernel_size": 3}),
    "SplineConv": Recipe(lambda width: {"kernel_size": 3}),
    "PDNConv": Recipe(lambda width: {"hidden_channels": 16}),
    "GatedGraphConv": Recipe(lambda width: {"num_layers": 1}),
    "AntiSymmetricConv": Recipe(inputs=("x", "edge_index", "edge_weight")),
    "RGATConv": Recipe(rewire=Graph.looped),
    "SignedConv": Recipe(lambda width: {"first_aggr": True, "out_channels": (width + 1) // 2}),
    "HypergraphConv": Recipe(lambda width: {"heads": 1}, Graph.looped),
    "HeteroConv": Recipe(
        lambda width: {"convs": {EDGE_TYPE: SAGEConv(width, width)}}, inputs=("x_dict", "edge_index_dict")
    ),
    "HANConv": Recipe(rewire=Graph.looped, project=True),
    "HEATConv": Recipe(lambda width: {"edge_type_emb_dim": 4, "edge_attr_emb_dim": 4}),
    "EdgeConv": Recipe(rewire=Graph.looped, project=True, network=_pair_network),
    "DynamicEdgeConv": Recipe(lambda width: {"nn": _rectified(2 * width, width), "k": 4}, project=True),
    "GravNetConv": Recipe(lambda width: {"space_dimensions": 4, "propagate_dimensions": 16, "k": 4}),
    "XConv": Recipe(lambda width: {"dim": 3, "kernel_size": 4, "hidden_channels": 16}),
    "PointNetConv": Recipe(_point_networks(3)),
    "PPFConv": Recipe(_point_networks(4)),
    "PointGNNConv": Recipe(
        lambda width: {
            "mlp_h": nn.Linear(width, 3),
            "mlp_f": _rectified(3 + width, width),
            "mlp_g": nn.Linear(width, width),
        },
        Graph.looped,
    ),
    "MeshCNNConv": Recipe(rewire=Graph.as_mesh),
}
