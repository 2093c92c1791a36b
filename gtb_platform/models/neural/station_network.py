"""Wind and solar output from the weather at every station."""

from torch import nn

from gtb_platform.errors import ModelError
from gtb_platform.features.design import Design, Reader
from gtb_platform.models.neural.network import Network
from gtb_platform.panel import Array
from gtb_platform.view import View


class StationNetwork(Network):
    """One small network, the same for each slot, maps all the stations to each node's share of its capacity.

    Its first layer is a learnt adjacency from stations to nodes: wind farms are seldom near one mast.
    """

    reader = Reader.STATIONS

    def fit(self, view: View) -> None:
        if view.kind not in ("wind", "solar"):
            raise ModelError("station_network is for targets whose kind is wind or solar.")
        super().fit(view)

    def _encode(self, design: Design) -> Array:
        return self._encoder.over_stations(design)

    def _build(self, view: View, design: Design, columns: int) -> nn.Module:
        width = self.options.width
        layers: list[nn.Module] = [nn.Linear(columns, width), nn.SiLU()]
        for _ in range(self.options.layers - 1):
            layers += [nn.Dropout(self.options.dropout), nn.Linear(width, width), nn.SiLU()]
        return nn.Sequential(*layers, nn.Linear(width, len(view.nodes)))
