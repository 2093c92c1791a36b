"""Graph networks: one row of features per node in, the whole block out."""

import numpy as np
import torch
from torch import Tensor, nn

from gtb_platform.features.design import Design
from gtb_platform.models.neural.network import Network
from gtb_platform.models.neural.topology import Topology
from gtb_platform.models.registry import OWN_OPERATOR
from gtb_platform.panel import Array
from gtb_platform.view import View


class _WithSkip(nn.Module):
    """Adds a linear path from input to output, so that the network has only the rest to learn."""

    def __init__(self, body: nn.Module, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = body
        self.skip = nn.Linear(inputs, outputs, bias=False)
        nn.init.zeros_(self.skip.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.body(inputs) + self.skip(inputs)).transpose(1, 2)


class _WithDecoder(nn.Module):
    """As `_WithSkip`, plus a decoder that is the same for every slot, so it learns from all of them at once.

    The inputs are the node's row, then each slot's own columns. The body gives the block, then a state.
    """

    def __init__(self, body: nn.Module, inputs: int, slots: int, columns: int, width: int) -> None:
        super().__init__()
        self.sizes = (inputs, slots, columns, width)
        self.main = _WithSkip(body, inputs, slots + width)
        self.encoder = nn.Linear(columns, width, bias=False)
        self.position = nn.Parameter(torch.zeros(slots, width))
        self.readout = nn.Parameter(torch.zeros(slots, width))
        self.shared = nn.Parameter(torch.zeros(width))

    def forward(self, inputs: Tensor) -> Tensor:
        row, slots, columns, width = self.sizes
        block, state = self.main(inputs[..., :row]).transpose(1, 2).split([slots, width], dim=2)
        own = self.encoder(inputs[..., row:].reshape(-1, columns)).view(*inputs.shape[:2], slots, width)
        hidden = nn.functional.silu(own + state[:, :, None] + self.position)
        return (block + (hidden * (self.readout + self.shared)).sum(dim=3)).transpose(1, 2)


class OperatorNetwork(Network):
    """The paper's meta-model around any convolution."""

    def _encode(self, design: Design) -> Array:
        rows = self._encoder.by_node(design)
        if not self.options.decoder:
            return rows
        return np.concatenate([rows, self._encoder.within_block(design).reshape(*rows.shape[:2], -1)], axis=2)

    def _build(self, view: View, design: Design, columns: int) -> nn.Module:
        graph = self.context.graph
        assert graph is not None
        positions = None if view.coordinates is None else torch.tensor(view.coordinates, dtype=torch.float32)
        topology = Topology(
            len(view.nodes), torch.tensor(graph.edges), torch.tensor(graph.weights), positions
        )
        slots, width = view.clock.width, self.options.decoder
        if not width:
            return _WithSkip(self._body(design, columns, slots, topology), columns, slots)
        own = self._encoder.within_block(design).shape[-1]
        columns -= slots * own
        return _WithDecoder(self._body(design, columns, slots + width, topology), columns, slots, own, width)

    def _body(self, design: Design, columns: int, outputs: int, topology: Topology) -> nn.Module:
        from gtb_platform.models.neural.meta_model import MetaModel

        options = self.options
        return MetaModel(
            columns,
            outputs,
            topology,
            self.context.name.removeprefix(OWN_OPERATOR),
            width=options.width,
            layers=options.layers,
            heads=options.heads,
            dropout=options.dropout,
            options=options.arguments,
        )


class CellNetwork(OperatorNetwork):
    """A recurrent graph cell over the ordered lags, with the other features joined after it."""

    def _body(self, design: Design, columns: int, outputs: int, topology: Topology) -> nn.Module:
        from gtb_platform.models.neural.cells.recurrent_model import RecurrentModel

        options = self.options
        return RecurrentModel(
            len(design.read_by(self.reader)[0].names),
            columns,
            outputs,
            topology,
            self.context.name,
            width=options.width,
            unrolled=options.unrolled,
            options=options.arguments,
        )
