"""The networks' layers. Each maps [batch, node, column] to [batch, slot, node].

The columns are the target's window, oldest first, then those that `Shape` counts.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gtb_platform.models.neural.cells.adapters import ADAPTED
from gtb_platform.models.neural.cells.catalogue import cell_options
from gtb_platform.models.neural.cells.cell import Layout
from gtb_platform.models.neural.cells.filters import Shift, smoothing
from gtb_platform.models.neural.cells.gated import GATED
from gtb_platform.models.neural.topology import Topology

_TREND = 25
"""DLinear's moving average, in steps."""


@dataclass(frozen=True)
class Shape:
    lags: int
    series: int
    """Windows side by side: the target's, then the raw series' where the target is a residual."""
    columns: int
    slots: int
    nodes: int
    width: int
    layers: int


def _readout(features: int, shape: Shape) -> nn.Linear:
    """Zero until trained: the forecast starts as the mean, or as the baseline's."""
    layer = nn.Linear(features, shape.slots)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Decomposed(nn.Module):
    """DLinear (Zeng et al. 2023): a linear map of the window's moving average, and one of the remainder."""

    average: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        half = min(_TREND, shape.lags) // 2
        sources = (torch.arange(shape.lags)[:, None] + torch.arange(-half, half + 1)).clamp(0, shape.lags - 1)
        self.register_buffer("average", torch.eye(shape.lags)[sources].mean(1).T)
        self.trend, self.remainder = _readout(shape.lags, shape), _readout(shape.columns, shape)

    def forward(self, x: Tensor) -> Tensor:
        lags = len(self.average)
        trend = x[..., :lags] @ self.average
        remainder = torch.cat([x[..., :lags] - trend, x[..., lags:]], 2)
        return (self.trend(trend) + self.remainder(remainder)).transpose(1, 2)


class Sequential(nn.Module):
    """One LSTM for all nodes, which steps through the windows and knows nothing of the graph."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.lstm = nn.LSTM(shape.series + shape.columns - shape.series * shape.lags, shape.width)
        self.readout = _readout(shape.width, shape)

    def forward(self, x: Tensor) -> Tensor:
        rows, (series, lags) = x.flatten(0, 1), (self.shape.series, self.shape.lags)
        windows = rows[:, : series * lags].unflatten(1, (series, lags)).permute(2, 0, 1)
        states, _ = self.lstm(torch.cat([windows, rows[:, series * lags :].expand(lags, -1, -1)], 2))
        return self.readout(states[-1]).unflatten(0, x.shape[:2]).transpose(1, 2)


class PlainCell(nn.Module):
    """The benchmarks' usual model: one update of a graph cell on all columns, a ReLU and a linear layer."""

    def __init__(self, shape: Shape, topology: Topology, cell: str, arguments: Mapping[str, object]) -> None:
        super().__init__()
        layout = Layout(topology, 1, shape.columns, shape.width, cell_options(cell, arguments))
        self.cell = {**GATED, **ADAPTED}[cell](layout)
        self.readout = _readout(self.cell.features, shape)

    def forward(self, x: Tensor) -> Tensor:
        state = self.cell(x.transpose(0, 1)[None].contiguous())
        return self.readout(state.relu()).unflatten(0, (x.shape[1], -1)).permute(1, 2, 0)


class LearnedOrder(nn.Module):
    """TDE-GNN (Eliasof et al. 2024): each layer is an Euler step of a graph equation whose order in time is
    learned, `F[l+1] = sum_p c[p] F[l+1-p] + h s(F[l])` with the `c` summing to one.

    The first states are the embedded lags. The spatial term `s` is diffusion plus a learned reaction. With
    `attention`, the `c` also follow each sample: the latest state scores the earlier ones, on average over nodes.
    """

    def __init__(self, shape: Shape, topology: Topology, attention: bool) -> None:
        super().__init__()
        self.shift = Shift(smoothing(topology))
        self.embed, self.context = nn.Linear(1, shape.width), nn.Linear(shape.columns, shape.width)
        self.coefficients = nn.Parameter(torch.zeros(shape.layers, shape.lags))
        self.steps = nn.Parameter(torch.full((shape.layers,), 0.5))
        self.reactions = nn.ModuleList(nn.Linear(2 * shape.width, shape.width) for _ in range(shape.layers))
        self.readout = _readout(shape.width, shape)
        self.query = nn.Linear(shape.width, shape.width) if attention else None

    def forward(self, x: Tensor) -> Tensor:
        x, lags = x.transpose(0, 1), self.coefficients.shape[1]
        states = (self.embed(x[..., :lags].permute(2, 0, 1)[..., None]) + self.context(x)).relu()
        for free, step, reaction in zip(self.coefficients, self.steps, self.reactions, strict=True):
            last = states[-1]
            diffusion = self.shift(last) - last
            spatial = diffusion + reaction(torch.cat([last, diffusion], 2)).relu()
            state = torch.tensordot(free - free.mean() + 1 / lags, states, 1) + step * spatial
            if self.query is not None:
                # Bounded, or a large input would grow as its cube in each layer.
                scores = (states * self.query(last)).mean((1, 3), keepdim=True).tanh() / lags
                state = state + ((scores - scores.mean(0)) * states).sum(0)
            states = torch.cat([states[1:], state[None]])
        return self.readout(states[-1]).permute(1, 2, 0)


class Identities(nn.Module):
    """STID (Shao et al. 2022): a residual MLP on the window, and on embeddings of the node and of the time.

    The last columns are the places in the `cycles`, as whole numbers. Their embeddings start at zero, so that
    a weekday that training never saw adds nothing.
    """

    def __init__(self, shape: Shape, cycles: tuple[int, ...]) -> None:
        super().__init__()
        self.series = nn.Linear(shape.columns - len(cycles), shape.width)
        self.nodes = nn.Parameter(0.1 * torch.randn(shape.nodes, shape.width))
        self.times = nn.ParameterList(torch.zeros(size, shape.width) for size in cycles)
        size = (2 + len(cycles)) * shape.width
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
            for _ in range(shape.layers)
        )
        self.readout = _readout(size, shape)

    def forward(self, x: Tensor) -> Tensor:
        values, places = x.split([self.series.in_features, len(self.times)], 2)
        times = (nn.functional.embedding(places[..., k].long(), table) for k, table in enumerate(self.times))
        hidden = torch.cat([self.series(values), self.nodes.expand(len(x), -1, -1), *times], 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.readout(hidden).transpose(1, 2)
