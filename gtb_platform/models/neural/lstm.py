"""The recurrent baseline: an LSTM that steps through the block, reading each slot's lags and covariates."""

from torch import Tensor, nn

from gtb_platform.features.design import Design, Reader
from gtb_platform.models.neural.network import Network
from gtb_platform.panel import Array
from gtb_platform.view import View


class _Sequence(nn.Module):
    def __init__(self, columns: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(columns, width, batch_first=True)
        self.readout = nn.Linear(width, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        batch, slots, nodes, columns = inputs.shape
        states, _ = self.lstm(inputs.transpose(1, 2).reshape(batch * nodes, slots, columns))
        return self.readout(states).view(batch, nodes, slots).transpose(1, 2)


class Lstm(Network):
    reader = Reader.LINEAR

    def _encode(self, design: Design) -> Array:
        return self._encoder.by_slot(design)

    def _build(self, view: View, design: Design, columns: int) -> nn.Module:
        return _Sequence(columns, self.options.width)
