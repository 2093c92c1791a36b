"""How the models' forecasts become the study's `final`."""

from typing import Literal

from pydantic import Field

from gtb_platform.study.base import Settings

Rule = Literal["uniform", "mlpol", "ewa", "boa"]
Loss = Literal["square", "absolute", "percentage"]
Reconciliation = Literal["auto", "bottom_up", "ols", "wls", "mint_sample", "mint_shrink"]


class CombinationSettings(Settings):
    rule: Rule = "mlpol"
    """How the models are weighted."""
    loss: Loss = "square"
    """What the weights minimise."""
    online: bool = True
    """Update the weights at every origin. If false, they stay as they were when the test period began."""
    half_life: float | None = Field(None, ge=1)
    """Origins after which an outcome counts half in the weights. By default nothing is forgotten."""
    reconciliation: Reconciliation = "auto"
    """How nodes, groups and the total are made to add up. `auto` takes what did best on past origins."""
    onto: str | None = None
    """A model of the total alone, onto which the aggregated nodes are also reconciled, as an experiment."""
