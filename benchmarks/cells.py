"""CPU time of an epoch of unrolled GConvGRU, ours beside GraphToolbox's TemporalGNN.

Run `.venv/bin/python benchmarks/cells.py`; it exits 1 when we are under the target. Both sides go through
the same loop, on batches built beforehand: the script runs itself again in the peer's environment.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import peer
import torch
from torch import Tensor, nn

sys.path.append(str(Path(__file__).resolve().parents[1]))  # the peer's environment does not install us

from gtb_platform.models.neural.cells.library import temporal_cells
from gtb_platform.models.neural.cells.recurrent_model import RecurrentModel
from gtb_platform.models.neural.topology import Topology

NODES, LAGS, INPUTS, OUTPUTS, WIDTH, BATCH = 12, 48, 187, 48, 64, 16
BATCHES, EPOCHS = 8, 5
ORDERS = (2, 3)
TARGET = 2.0

Side = tuple[nn.Module, Callable[[Tensor], Tensor]]


def ours(graph: Topology, order: int) -> Side:
    model = RecurrentModel(LAGS, INPUTS, OUTPUTS, graph, "GConvGRU", WIDTH, True, {"K": order})
    return model, model


def theirs(graph: Topology, order: int) -> Side:
    from graphtoolbox.models import TemporalGNN

    lags, static = list(range(LAGS)), list(range(LAGS, INPUTS))
    model = TemporalGNN(INPUTS, WIDTH, OUTPUTS, temporal_cells().GConvGRU, lags, static, {"K": order})
    edges = torch.cat([graph.edge_index + sample * NODES for sample in range(BATCH)], 1)
    weights = graph.edge_weight.repeat(BATCH)
    return model, lambda x: model(x.flatten(0, 1), edges, weights).view(BATCH, NODES, OUTPUTS)


def measure(side: Callable[[Topology, int], Side], order: int) -> tuple[float, int]:
    """Median CPU milliseconds an epoch, after one to warm up, and the number of parameters."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    edges = (1 - torch.eye(NODES)).nonzero().T
    closeness = torch.rand(NODES, NODES)
    graph = Topology(NODES, edges, ((closeness + closeness.T) / 2)[edges[0], edges[1]])
    inputs, targets = (torch.randn(BATCHES, BATCH, NODES, columns) for columns in (INPUTS, OUTPUTS))
    model, forward = side(graph, order)
    optimiser = torch.optim.Adam(model.parameters())
    times = []
    for _ in range(1 + EPOCHS):
        start = time.process_time()
        for x, y in zip(inputs, targets, strict=True):
            optimiser.zero_grad()
            nn.functional.mse_loss(forward(x), y).backward()
            optimiser.step()
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times[1:]), sum(parameter.numel() for parameter in model.parameters())


def main() -> int:
    print(f"Unrolled GConvGRU: {NODES} nodes, {LAGS} lags, width {WIDTH}, {BATCHES} batches of {BATCH}")
    ratios = []
    for order, (their_time, their_size) in zip(ORDERS, peer.run(Path(__file__), ORDERS), strict=True):
        our_time, our_size = measure(ours, order)
        ratios.append(their_time / our_time)
        print(
            f"K={order}: ours {our_time:.0f} ms ({our_size:,} parameters), GraphToolbox {their_time:.0f} ms "
            f"({their_size:,} parameters): {ratios[-1]:.2f}x, for a target of {TARGET:g}x"
        )
    return int(min(ratios) < TARGET)


if __name__ == "__main__":
    if Path(sys.prefix) == peer.HOME:
        orders = json.loads(Path("request.json").read_text())
        Path("reply.json").write_text(json.dumps([measure(theirs, order) for order in orders]))
    else:
        sys.exit(main())
