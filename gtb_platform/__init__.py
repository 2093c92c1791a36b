"""Day-ahead forecasts of related series on a graph."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gtb_platform.api import Backtest, backtest, forecast

__all__ = ["Backtest", "backtest", "forecast"]

# Importing PyTorch Geometric scripts classes that nothing here uses, and each worker would print this.
warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning)


def __getattr__(name: str) -> Any:
    """The Python API loads on first use, so that importing the package stays instant."""
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.api"), name)
