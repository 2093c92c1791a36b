"""The shapes, graphs and clocks that both sides of the operator benchmark share."""

import time
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

NODES, INPUTS, OUTPUTS, WIDTH, LAYERS, HEADS, BATCH = 12, 187, 48, 64, 2, 2, 16
DAYS, EPOCHS = 160, 3
LARGE_NODES, LARGE_INPUTS = 500, 50
LARGE_OPERATORS = ("SAGEConv", "GATConv", "APPNP")
LARGE_DEGREES = (10, 100, LARGE_NODES - 1)


def samples(days: int, nodes: int, columns: int) -> np.ndarray:
    return np.random.default_rng(columns).random((days, nodes, columns), np.float32)


def adjacency(nodes: int, degree: int) -> np.ndarray:
    """[source, target]: a Gaussian kernel from each node's `degree` nearest among random points."""
    points = np.random.default_rng(0).random((nodes, 2))
    kernel = np.exp(-np.square(points[:, None] - points).sum(2))
    np.fill_diagonal(kernel, 0)
    return kernel * (kernel >= np.sort(kernel, 0)[-degree])


def edge_list(nodes: int, degree: int) -> tuple[Tensor, Tensor]:
    matrix = torch.tensor(adjacency(nodes, degree), dtype=torch.float32)
    return matrix.nonzero().T.contiguous(), matrix[matrix > 0]


def step_seconds(model: nn.Module, train: Callable[[], Any]) -> float:
    """The median CPU time from one training batch to the next: batching, forward, loss, backward, update.

    Validation and checkpoints, which come between epochs, fall outside the median.
    """
    starts: list[float] = []
    model.register_forward_pre_hook(lambda *_: starts.append(time.process_time()) if model.training else None)
    train()
    return median(later - earlier for earlier, later in pairwise(starts))


@torch.inference_mode()
def call_seconds(call: Callable[[], Any]) -> float:
    """The median CPU time of at least five calls and a third of a second."""
    starts = [time.process_time()]
    while len(starts) <= 5 or starts[-1] - starts[0] < 0.33:
        call()
        starts.append(time.process_time())
    return median(later - earlier for earlier, later in pairwise(starts))


def measurement(model: nn.Module, cls: type, seconds: float) -> dict[str, Any]:
    """With the parameter counts of the network and of one convolution; the latter shows equal settings."""
    conv = next(module for module in model.modules() if isinstance(module, cls))
    network, single = (sum(parameter.numel() for parameter in part.parameters()) for part in (model, conv))
    return {"seconds": seconds, "parameters": network, "conv_parameters": single}
