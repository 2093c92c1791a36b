"""Times every operator beside GraphToolbox: training at 12 nodes, and inference at 500.

    python benchmarks/operators.py [OPERATOR]...

One thread each, CPU time, random data. The first run installs GraphToolbox in benchmarks/.peer.
"""

import sys
from itertools import product
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any

import operators_setting as setting
import peer
import torch

from gtb_platform.models.neural import trainer
from gtb_platform.models.neural.meta_model import MetaModel
from gtb_platform.models.neural.operators.adapter import operator_class
from gtb_platform.models.neural.operators.catalogue import OPERATORS
from gtb_platform.models.neural.topology import Topology

STEPS_IN_AN_EPOCH = ceil(1096 / setting.BATCH)
"""Three years of days."""
ROUNDS = 3
"""The sides take turns and each keeps its best time, as a shared machine's speed drifts within a minute."""

type Timing = dict[str, Any]

_EDGE_FEATURE = ("GATConv", "GATv2Conv", "TransformerConv", "ResGatedGraphConv", "GENConv")
PEER_SETTINGS: dict[str, dict[str, Any]] = {
    **{name: {"edge_dim": 1} for name in _EDGE_FEATURE},
    "APPNP": {"K": 4, "alpha": 0.9},
    "SSGConv": {"K": 1},
    "GatedGraphConv": {"num_layers": 2},
    "RGCNConv": {"num_relations": 1},
    "FastRGCNConv": {"num_relations": 1},
    "RGATConv": {"num_relations": 1, "edge_dim": 1},
    "GMMConv": {"kernel_size": 5},
    "NNConv": {"hidden": 64},
    "EdgeConv": {"hidden": 64},
    "PDNConv": {"hidden_channels": 64},
    "GeneralConv": {"heads": 2, "in_edge_channels": 1},
    "PNAConv": {"aggregators": ["mean", "max", "sum"], "scalers": ["identity"], "edge_dim": 1},
}
"""Where GraphToolbox's defaults differ from ours, as its built layers print them. We run at its settings."""


def network(name: str, inputs: int, nodes: int, degree: int) -> MetaModel:
    topology = Topology(nodes, *setting.edge_list(nodes, degree))
    shape = setting.WIDTH, setting.LAYERS, setting.HEADS
    return MetaModel(inputs, setting.OUTPUTS, topology, name, *shape, options=PEER_SETTINGS.get(name))


def training(name: str) -> Timing:
    model = network(name, setting.INPUTS, setting.NODES, setting.NODES - 1)
    x = torch.tensor(setting.samples(setting.DAYS, setting.NODES, setting.INPUTS))
    y = torch.tensor(setting.samples(setting.DAYS, setting.NODES, setting.OUTPUTS))
    samples, adam = trainer.Samples(x, y, torch.ones_like(y)), trainer.optimiser(model, 1e-3, 0.01)

    def train() -> None:
        for _ in range(setting.EPOCHS):
            for days in torch.randperm(setting.DAYS).split(setting.BATCH):
                trainer.step(model, adam, samples.take(days), squared=True)

    return setting.measurement(model, operator_class(name), setting.step_seconds(model, train))


def inference(name: str, degree: int) -> Timing:
    model = network(name, setting.LARGE_INPUTS, setting.LARGE_NODES, degree).eval()
    x = torch.tensor(setting.samples(1, setting.LARGE_NODES, setting.LARGE_INPUTS))
    return setting.measurement(model, operator_class(name), setting.call_seconds(lambda: model(x)))


def best(rounds: list[list[Timing]]) -> list[Timing]:
    return [min(same, key=lambda timing: timing.get("seconds", 0)) for same in zip(*rounds, strict=True)]


def report_training(names: list[str], own_side: list[Timing], theirs: list[Timing]) -> None:
    print(f"Milliseconds an epoch of {STEPS_IN_AN_EPOCH} batches, complete graph of {setting.NODES} nodes")
    print(f"{'operator':22}{'peer':>9}{'ours':>8}{'ratio':>8}{'conv parameters':>17}")
    epochs = {}
    for name, ours, other in zip(names, own_side, theirs, strict=True):
        own = 1000 * STEPS_IN_AN_EPOCH * ours["seconds"]
        if "error" in other:
            print(f"{name:22}{'-':>9}{own:8.0f}   peer: {other['error'][:60]}")
            continue
        if ours["conv_parameters"] != other["conv_parameters"]:
            raise SystemExit(f"{name} is not at equal settings: ours {ours}, the peer's {other}")
        slow = 1000 * STEPS_IN_AN_EPOCH * other["seconds"]
        epochs[name] = slow, own
        print(f"{name:22}{slow:9.0f}{own:8.0f}{slow / own:7.1f}x{ours['conv_parameters']:17,}")
    if epochs:
        ratios = {name: slow / own for name, (slow, own) in epochs.items()}
        lowest = min(ratios, key=ratios.__getitem__)
        slow, own = map(sum, zip(*epochs.values(), strict=True))
        print(
            f"{len(ratios)} operators run on both sides: median {median(ratios.values()):.2f}x, "
            f"lowest {ratios[lowest]:.2f}x ({lowest}), sum {slow / own:.2f}x"
        )


def report_inference(cases: list[tuple[str, int]], own_side: list[Timing], theirs: list[Timing]) -> None:
    print(f"\nMilliseconds a forecast, {setting.LARGE_NODES} nodes; our parameters include a node embedding")
    print(f"{'operator':12}{'edges':>9}{'peer':>9}{'ours':>8}{'ratio':>8}{'parameters: peer':>18}{'ours':>8}")
    for (name, degree), ours, other in zip(cases, own_side, theirs, strict=True):
        slow, own = 1000 * other["seconds"], 1000 * ours["seconds"]
        print(
            f"{name:12}{degree * setting.LARGE_NODES:9,}{slow:9.2f}{own:8.2f}{slow / own:7.1f}x"
            f"{other['parameters']:18,}{ours['parameters']:8,}"
        )


def main() -> None:
    torch.set_num_threads(1)
    names = sys.argv[1:] or [name for name, spec in OPERATORS.items() if not spec.unavailable]
    for name in names:
        operator_class(name)
    cases = list(product([name for name in setting.LARGE_OPERATORS if name in names], setting.LARGE_DEGREES))
    their_rounds, our_rounds = [], []
    for _ in range(ROUNDS):
        reply = peer.run(
            Path(__file__).with_name("operators_peer.py"), {"training": names, "inference": cases}
        )
        their_rounds.append([*map(reply["training"].get, names), *reply["inference"]])
        our_rounds.append([*map(training, names), *(inference(*case) for case in cases)])
    ours, theirs, split = best(our_rounds), best(their_rounds), len(names)
    report_training(names, ours[:split], theirs[:split])
    report_inference(cases, ours[split:], theirs[split:])


if __name__ == "__main__":
    main()
