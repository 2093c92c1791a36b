"""What there is to know about each recurrent cell without importing torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gtb_platform.errors import ModelError, suggest


@dataclass(frozen=True)
class Option:
    default: int
    least: int
    most: int


@dataclass(frozen=True)
class CellSpec:
    family: str
    cost: float
    """Rough cost of a one-shot epoch, where a two-layer GCN costs 1."""
    edge_weights: bool = True
    external: bool = False
    """Needs torch-geometric-temporal."""
    options: Mapping[str, Option] = field(default_factory=dict)


ORDER = {"K": Option(2, 2, 5)}
"""Terms of a graph filter: it reaches K - 1 hops. With one term a cell would ignore the graph."""

CELLS: Mapping[str, CellSpec] = {
    "GConvGRU": CellSpec("graph GRU", 0.7, options=ORDER),
    "DCRNN": CellSpec("graph GRU", 0.7, options=ORDER),
    "TGCN": CellSpec("graph GRU", 0.7),
    "A3TGCN": CellSpec("graph GRU", 0.7),
    "GConvLSTM": CellSpec("graph LSTM", 1.3, external=True, options=ORDER),
    "GCLSTM": CellSpec("graph LSTM", 1.7, external=True, options=ORDER),
    "AGCRN": CellSpec(
        "learned graph",
        1.8,
        edge_weights=False,
        external=True,
        options={**ORDER, "embedding_dimensions": Option(4, 1, 64)},
    ),
    "DyGrEncoder": CellSpec("convolution then LSTM", 1.3, external=True),
    "MPNNLSTM": CellSpec("convolution then LSTM", 1.6, external=True),
    "EvolveGCNH": CellSpec("evolving weights", 2.5, external=True),
    "EvolveGCNO": CellSpec("evolving weights", 1, external=True),
}


def cell_options(cell: str, given: Mapping[str, object]) -> dict[str, int]:
    """Every option of a cell, checked, with defaults for those not given."""
    if cell not in CELLS:
        raise ModelError(f"Unknown recurrent cell '{cell}'. {suggest(cell, CELLS)}")
    known = CELLS[cell].options
    chosen = {name: option.default for name, option in known.items()}
    for name, value in given.items():
        if name not in known:
            raise ModelError(
                f"{cell} has no option '{name}'. {suggest(name, known) if known else 'It takes none.'}"
            )
        least, most = known[name].least, known[name].most
        if type(value) is not int or not least <= value <= most:
            raise ModelError(
                f"{cell}'s '{name}' must be a whole number from {least} to {most}, not {value!r}."
            )
        chosen[name] = value
    return chosen
