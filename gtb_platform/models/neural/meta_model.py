"""One network for any convolution: encoder, residual blocks, read-out (Campagne et al., GraphToolbox)."""

from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn

from gtb_platform.models.neural.operators.adapter import Operator, build_operator
from gtb_platform.models.neural.topology import Topology


class MetaModel(nn.Module):
    """[batch, node, inputs] -> [batch, node, outputs].

    The embedding lets nodes that share every weight differ. The read-out starts at zero, so that
    training starts from whatever is added outside the network, not from noise.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        topology: Topology,
        operator: str,
        width: int = 64,
        layers: int = 2,
        heads: int = 2,
        dropout: float = 0.0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.encoder = nn.Linear(inputs, width)
        self.embedding = nn.Parameter(0.1 * torch.randn(topology.nodes, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers + 1))
        self.operators = nn.ModuleList(
            build_operator(operator, width, topology, heads, options) for _ in range(layers)
        )
        self.dropout = dropout
        self.readout = nn.Linear(width, outputs)
        nn.init.zeros_(self.readout.weight)
        nn.init.zeros_(self.readout.bias)

    def forward(self, x: Tensor) -> Tensor:
        hidden = encoded = (self.encoder(x) + self.embedding).flatten(0, 1)
        *norms, last = self.norms
        for norm, operator in zip(norms, self.operators, strict=True):
            hidden = hidden + cast(Operator, operator).on_rows(self._activate(norm(hidden)), encoded)
        return self.readout(self._activate(last(hidden))).unflatten(0, x.shape[:2])

    def _activate(self, normalised: Tensor) -> Tensor:
        active = normalised.relu_()
        return nn.functional.dropout(active, self.dropout) if self.dropout and self.training else active
