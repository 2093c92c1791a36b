"""Graph networks: one row of features per node in, the whole block out."""

import torch
from torch import Tensor, nn

from gtb_platform.features.design import Design
from gtb_platform.models.neural.network import Network
from gtb_platform.models.neural.topology import Topology
from gtb_platform.models.registry import OWN_OPERATOR
from gtb_platform.panel import Array
from gtb_platform.view import View


class _WithSkip(nn.Module):
    """Adds a linear path from input to output, so that the network has only the rest to learn.

    Each node has its own gain on each input, as one heats with electricity more than another.
    """

    def __init__(self, body: nn.Module, nodes: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = body
        self.skip = nn.Linear(inputs, outputs, bias=False)
        nn.init.zeros_(self.skip.weight)
        self.gain = nn.Parameter(torch.zeros(nodes, inputs))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs * (1 + self.gain)
        return (self.body(inputs) + self.skip(inputs)).transpose(1, 2)


class OperatorNetwork(Network):
    """The paper's meta-model around any convolution."""

    def _encode(self, design: Design) -> Array:
        return self._encoder.by_node(design)

    def _build(self, view: View, design: Design, columns: int) -> nn.Module:
        graph = self.context.graph
        assert graph is not None
        topology = Topology.of(graph, view.coordinates)
        return _WithSkip(self._body(design, columns, topology), topology.nodes, columns, view.clock.width)

    def _body(self, design: Design, columns: int, topology: Topology) -> nn.Module:
        from gtb_platform.models.neural.meta_model import MetaModel

        options = self.options
        return MetaModel(
            columns,
            design.anchor.shape[1],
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

    def _body(self, design: Design, columns: int, topology: Topology) -> nn.Module:
        from gtb_platform.models.neural.cells.recurrent_model import RecurrentModel

        options = self.options
        return RecurrentModel(
            len(design.read_by(self.reader)[0].names),
            columns,
            design.anchor.shape[1],
            topology,
            self.context.name,
            width=options.width,
            unrolled=options.unrolled,
            options=options.arguments,
        )
