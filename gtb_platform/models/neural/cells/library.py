"""The one import of PyTorch Geometric Temporal."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from gtb_platform.errors import ModelError

INSTALL = "pip install --no-deps torch-geometric-temporal==0.56.2"


def temporal_cells() -> ModuleType:
    """The library's recurrent cells.

    It imports torch-sparse, which has no wheel, for one type annotation, so a stand-in is there for the
    length of the import. PyTorch Geometric comes first, or it would take the stand-in for the real thing.
    """
    from torch_geometric.typing import SparseTensor

    stand_in = ModuleType("torch_sparse")
    vars(stand_in)["SparseTensor"] = SparseTensor
    if find_spec("torch_sparse") is None:
        sys.modules["torch_sparse"] = stand_in
    try:
        return import_module("torch_geometric_temporal.nn.recurrent")
    except ImportError as error:
        raise ModelError(
            f"This cell needs torch-geometric-temporal ({error}). Run `make setup`, or `{INSTALL}`."
        ) from error
    finally:
        if sys.modules.get("torch_sparse") is stand_in:
            del sys.modules["torch_sparse"]
