"""The additive graph model (Campagne et al., GraphToolbox, section III.D): a subnetwork per feature group."""

import numpy as np
import torch
from torch import Tensor, nn

from gtb_platform.features.design import Design
from gtb_platform.features.encoding import Encoder
from gtb_platform.features.recipe import current, designs, sample
from gtb_platform.models.neural.meta_model import MetaModel
from gtb_platform.models.neural.network import Network
from gtb_platform.models.neural.topology import Topology
from gtb_platform.models.protocol import training_origins
from gtb_platform.panel import Array
from gtb_platform.view import View

_HISTORY = "history"
_OPERATOR = "GraphConv"
"""Unless `arguments.operator` names another."""


class _Sum(nn.Module):
    """[batch, node, the groups' columns in turn] -> [batch, slot, node]. Each term has a linear path too."""

    def __init__(self, bodies: list[nn.Module], widths: list[int], slots: int) -> None:
        super().__init__()
        self.widths = widths
        self.bodies = nn.ModuleList(bodies)
        self.skips = nn.ParameterList(torch.zeros(width, slots) for width in widths)

    def terms(self, inputs: Tensor) -> Tensor:
        """[group, batch, slot, node]"""
        parts = zip(inputs.split(self.widths, dim=2), self.bodies, self.skips, strict=True)
        return torch.stack([body(columns) + columns @ skip for columns, body, skip in parts]).transpose(2, 3)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.terms(inputs).sum(dim=0)


class AdditiveGraph(Network):
    """Groups meet only in the final sum, so each one's term can be read alone."""

    def fit(self, view: View) -> None:
        origins = training_origins(view)
        blocks = next(designs(view, origins[:1])).read_by(self.reader)
        groups = list(dict.fromkeys(block.group for block in blocks))
        self._encoders = {
            group: Encoder(sample(view, origins), self.reader, self.knots, [g for g in groups if g != group])
            for group in groups
        }
        super().fit(view)

    def contributions(self, view: View) -> dict[str, Array]:
        """[slot, node] by group, in the target's units, summing to `predict`. The anchor is the history's.

        A constant can pass from one group to another, so it is their variations that mean something.
        """
        design = current(view)
        module, inputs, unit = self.opened(view, design)
        assert isinstance(module, _Sum)
        with torch.no_grad():
            terms = unit * module.terms(inputs)[:, 0].cpu().numpy() * design.scale
        found = dict(zip(self._encoders, terms, strict=True))
        return found | {_HISTORY: found[_HISTORY] + design.anchor[0]}

    def _encode(self, design: Design) -> Array:
        return np.concatenate([encoder.by_node(design) for encoder in self._encoders.values()], axis=2)

    def _build(self, view: View, design: Design, columns: int) -> nn.Module:
        graph, options, slots = self.context.graph, self.options, view.clock.width
        assert graph is not None
        topology = Topology.of(graph)
        arguments = dict(options.arguments)
        operator = arguments.pop("operator", _OPERATOR)
        widths = [encoder.by_node(design).shape[2] for encoder in self._encoders.values()]
        sizes = (options.width, options.layers, options.heads, options.dropout)
        return _Sum(
            [MetaModel(width, slots, topology, operator, *sizes, arguments) for width in widths],
            widths,
            slots,
        )
