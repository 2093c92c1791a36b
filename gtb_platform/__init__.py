"""Day-ahead forecasts of related series on a graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gtb_platform.api import Backtest, backtest, forecast

__all__ = ["Backtest", "backtest", "forecast"]


def __getattr__(name: str) -> Any:
    """The Python API loads on first use, so that importing the package stays instant."""
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.api"), name)
