"""What every cell is built from, and what it does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gtb_platform.models.neural.topology import Topology


@dataclass(frozen=True)
class Layout:
    topology: Topology
    steps: int
    channels: int
    width: int
    options: Mapping[str, int]


class Cell(nn.Module):
    """Maps a sequence [step, node, batch, channel] to a summary [node * batch, features], from no state."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = features


class StepAttention(nn.Module):
    """A mean over the steps' outputs, with one learned weight a step."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.scores = nn.Parameter(torch.rand(steps))

    def forward(self, outputs: Iterable[Tensor]) -> Tensor:
        first, *rest = (share * output for share, output in zip(self.scores.softmax(0), outputs, strict=True))
        return sum(rest, first)
