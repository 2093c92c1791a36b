"""PyTorch Geometric Temporal's cells, run on a batch of samples that share one static graph.

The cells keep their parameters and gates. Their convolutions, which would normalise the graph at every
call and know one sample only, are swapped for products with a filter built once.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from gtb_platform.errors import ModelError
from gtb_platform.models.neural.cells.cell import Cell, Layout, StepAttention
from gtb_platform.models.neural.cells.filters import Filter, Shift, adjacency, averaging, chebyshev, smoothing
from gtb_platform.models.neural.cells.library import temporal_cells
from gtb_platform.models.neural.templates import without_templates

AGCRN_NODES = 2_000
AGCRN_NODE_STEPS = 20_000


class _Static(nn.Module):
    """Stands in for a convolution: its parameters and its call, with `convolve` on a fixed graph."""

    def __init__(
        self, conv: nn.Module, graph: nn.Module, convolve: Callable[[Any, Any, Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.conv, self.graph, self.convolve = conv, graph, convolve

    def forward(self, x: Tensor, edge_index: None, edge_weight: None, lambda_max: None = None) -> Tensor:
        return self.convolve(self.conv, self.graph, x)


def _chebyshev_conv(conv: Any, views: Filter, x: Tensor) -> Tensor:
    return nn.functional.linear(views(x), torch.cat([term.weight for term in conv.lins], 1), conv.bias)


def _gated_conv(conv: Any, shift: Shift, x: Tensor) -> Tensor:
    return conv.rnn(shift(x @ conv.weight[0]), x)


def _gcn_conv(conv: Any, shift: Shift, x: Tensor) -> Tensor:
    """Rows are (batch, step, node) here, as MPNNLSTM orders them."""
    by_node = x.unflatten(0, (-1, shift.nodes)).transpose(0, 1)
    return conv.lin(shift(by_node).transpose(0, 1).flatten(0, 1)) + conv.bias


class ChebyshevLSTM(Cell):
    """GConvLSTM (Seo et al. 2018) and GCLSTM (Chen et al. 2018).

    GCLSTM convolves only its state, so an input reaches the neighbours one update late. It therefore takes
    its last input twice: otherwise the newest lag, or all of them in one shot, would never leave a node.
    """

    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(layout.width)
        self.cell = getattr(temporal_cells(), name)(layout.channels, layout.width, layout.options["K"])
        views = chebyshev(layout.topology, layout.options["K"])
        for gate, conv in list(self.cell.named_children()):
            setattr(self.cell, gate, _Static(conv, views, _chebyshev_conv))
        self.repeat_last = name == "GCLSTM"

    def forward(self, sequence: Tensor) -> Tensor:
        steps = sequence.flatten(1, 2).unbind()
        state = memory = sequence.new_zeros(len(steps[0]), self.features)
        for x in steps + steps[-1:] * self.repeat_last:
            state, memory = self.cell(x, None, None, state, memory)
        return state


class AdaptiveGRU(Cell):
    """AGCRN (Bai et al. 2020) learns its own graph and each node's weights from node embeddings."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.width)
        nodes, size = layout.topology.nodes, layout.options["embedding_dimensions"]
        if nodes > AGCRN_NODES or nodes * layout.steps > AGCRN_NODE_STEPS:
            raise ModelError(
                f"AGCRN takes at most {AGCRN_NODES:,} nodes and {AGCRN_NODE_STEPS:,} nodes x steps, not "
                f"{nodes:,} x {layout.steps}. Use fewer lags, the one-shot mode or GConvGRU."
            )
        self.cell = temporal_cells().AGCRN(nodes, layout.channels, layout.width, layout.options["K"], size)
        self.embeddings = nn.Parameter(torch.randn(nodes, size) / size**0.5)

    def forward(self, sequence: Tensor) -> Tensor:
        steps = sequence.transpose(1, 2)
        state = sequence.new_zeros(*steps.shape[1:3], self.features)
        for x in steps:
            state = self.cell(x, self.embeddings, state)
        return state.transpose(0, 1).flatten(0, 1)


class GatedGraphLSTM(Cell):
    """DyGrEncoder (Taheri et al. 2019). Its convolution keeps the width, so an encoder comes first."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.width)
        self.encoder = nn.Linear(layout.channels, layout.width)
        self.cell = temporal_cells().DyGrEncoder(layout.width, 1, "add", layout.width, 1)
        shift = Shift(averaging(adjacency(layout.topology)))
        self.cell.conv_layer = _Static(self.cell.conv_layer, shift, _gated_conv)

    def forward(self, sequence: Tensor) -> Tensor:
        steps = sequence.flatten(1, 2)
        state = memory = sequence.new_zeros(steps.shape[1], self.features)
        for x in steps:
            _, state, memory = self.cell(self.encoder(x), None, None, state, memory)
            state, memory = state.view(-1, self.features), memory.view(-1, self.features)  # it squeezes them
        return state


class MessagePassingLSTM(Cell):
    """MPNNLSTM (Panagopoulos et al. 2021) takes the whole window, and passes its input on with its states."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(2 * layout.width + layout.channels + layout.steps - 1)
        nodes, shift = layout.topology.nodes, Shift(smoothing(layout.topology))
        self.cell = temporal_cells().MPNNLSTM(layout.channels, layout.width, nodes, layout.steps, dropout=0.0)
        for name in ("_convolution_1", "_convolution_2"):
            setattr(self.cell, name, _Static(getattr(self.cell, name), shift, _gcn_conv))

    def forward(self, sequence: Tensor) -> Tensor:
        rows = sequence.permute(2, 0, 1, 3).flatten(0, 2).contiguous()
        for norm in (self.cell._batch_norm_1, self.cell._batch_norm_2):
            norm.train(self.training and len(rows) > 1)  # a single row has no variance
        return self.cell(rows, None, None).unflatten(0, (sequence.shape[2], -1)).transpose(0, 1).flatten(0, 1)


class EvolvingGCN(Cell):
    """EvolveGCN (Pareja et al. 2020): a GRU moves a convolution's weights from step to step.

    The library keeps one weight matrix on the module, from call to call. Here each call starts afresh and,
    in variant H, each sample evolves its own from its own top nodes. Nodes have no state, so the steps'
    outputs are joined by attention: otherwise variant O would see the last lag alone.
    """

    def __init__(self, summarise: bool, layout: Layout) -> None:
        super().__init__(layout.width)
        cells, width = temporal_cells(), layout.width
        self.encoder = nn.Linear(layout.channels, width)
        self.cell = cells.EvolveGCNH(layout.topology.nodes, width) if summarise else cells.EvolveGCNO(width)
        self.summarise = summarise
        self.shift = Shift(smoothing(layout.topology))
        self.attention = StepAttention(layout.steps)

    def forward(self, sequence: Tensor) -> Tensor:
        return self.attention(self._outputs(sequence)).transpose(0, 1).flatten(0, 1)

    def _outputs(self, sequence: Tensor) -> Iterator[Tensor]:
        weight = self.cell.initial_weight.repeat(1, sequence.shape[2] if self.summarise else 1, 1)
        for step in sequence:
            x = self.encoder(step)
            _, weight = self.cell.recurrent_layer(self._summary(x) if self.summarise else weight, weight)
            yield (self.shift(x).transpose(0, 1) @ weight.view(-1, self.features, self.features)).relu()

    def _summary(self, x: Tensor) -> Tensor:
        """[1, batch * width, width]: each sample's top nodes, repeated if fewer than the width."""
        x, direction = x.transpose(0, 1), self.cell.pooling_layer.select.weight[0]
        scores = x @ direction / direction.norm()
        top = scores.topk(min(self.features, x.shape[1])).indices
        top = top[:, torch.arange(self.features, device=x.device) % top.shape[1]]
        return (x * scores.tanh()[..., None]).take_along_dim(top[..., None], 1).flatten(0, 1)[None]


ADAPTED: Mapping[str, Callable[[Layout], Cell]] = {
    "GConvLSTM": partial(ChebyshevLSTM, "GConvLSTM"),
    "GCLSTM": partial(ChebyshevLSTM, "GCLSTM"),
    "AGCRN": AdaptiveGRU,
    "DyGrEncoder": GatedGraphLSTM,
    "MPNNLSTM": MessagePassingLSTM,
    "EvolveGCNH": partial(EvolvingGCN, True),
    "EvolveGCNO": partial(EvolvingGCN, False),
}


def adapted(cell: str, layout: Layout) -> Cell:
    with without_templates():
        return ADAPTED[cell](layout)
