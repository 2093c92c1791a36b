"""A forecaster around any recurrent cell: lags through the cell, other features joined after it."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gtb_platform.errors import ModelError
from gtb_platform.models.neural.cells.adapters import adapted
from gtb_platform.models.neural.cells.catalogue import cell_options
from gtb_platform.models.neural.cells.cell import Layout
from gtb_platform.models.neural.cells.gated import GATED
from gtb_platform.models.neural.topology import Topology


class RecurrentModel(nn.Module):
    """[batch, node, inputs] -> [batch, node, outputs], zero until trained.

    The first `lags` columns are the target's past, oldest first. One-shot, they are the channels of a
    single update; unrolled, each is one update, and the state is carried from one to the next.
    """

    def __init__(
        self,
        lags: int,
        inputs: int,
        outputs: int,
        topology: Topology,
        cell: str,
        width: int = 64,
        unrolled: bool = False,
        options: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__()
        chosen = cell_options(cell, options or {})
        if not 1 <= lags <= inputs:
            raise ModelError(f"{cell} needs between 1 and {inputs} lags of the target, and got {lags}.")
        self.lags = lags
        self.sequence_shape = (lags, 1) if unrolled else (1, lags)
        layout = Layout(topology, *self.sequence_shape, width, chosen)
        self.cell = GATED[cell](layout) if cell in GATED else adapted(cell, layout)
        self.join = nn.Linear(self.cell.features + inputs - lags, width)
        self.embedding = nn.Parameter(0.02 * torch.randn(topology.nodes, width))
        self.refine = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
        self.readout = nn.Linear(width, outputs)
        nn.init.zeros_(self.readout.weight)
        nn.init.zeros_(self.readout.bias)

    def forward(self, x: Tensor) -> Tensor:
        batch, nodes, _ = x.shape
        sequence = x[..., : self.lags].unflatten(2, self.sequence_shape).permute(2, 1, 0, 3).contiguous()
        state = self.cell(sequence).unflatten(0, (nodes, batch)).transpose(0, 1)
        hidden = self.join(torch.cat([state, x[..., self.lags :]], 2)) + self.embedding
        return self.readout(hidden + self.refine(hidden))
