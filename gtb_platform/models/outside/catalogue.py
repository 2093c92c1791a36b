"""These models by name, and their settings."""

from pydantic import Field

from gtb_platform.models.options import LinearOptions
from gtb_platform.models.spec import ModelSpec
from gtb_platform.models.windowed.catalogue import Order
from gtb_platform.study.base import Settings


class ArimaOptions(LinearOptions):
    order: Order = (0, 1, 1)
    """(p, d, q) of the regression's errors, from one origin to the next."""


class ChronosOptions(Settings):
    checkpoint: str
    """A model's name on Hugging Face, or a folder."""
    context: int = Field(2048, ge=16, le=8192)
    """Slots of history that it reads, up to the checkpoint's own limit."""


def _chronos(path: str, family: str, checkpoint: str, cost: float) -> ModelSpec:
    defaults = {"checkpoint": checkpoint}
    return ModelSpec(
        f".outside.chronos:{path}", family, ChronosOptions, defaults, "total", "torch", cost=cost
    )


OUTSIDE: dict[str, ModelSpec] = {
    "arimax": ModelSpec(".outside.arima:ArimaX", "ARIMA-X", ArimaOptions, level="total", cost=2),
    "chronos_bolt": _chronos("Chronos", "pretrained", "amazon/chronos-bolt-small", 6),
    "chronos_2": _chronos("ChronosWithCovariates", "pretrained with covariates", "amazon/chronos-2", 100),
}
