"""The `report` block of a study."""

from pathlib import Path

from pydantic import Field

from gtb_platform.study.base import Settings
from gtb_platform.study.data import Names
from gtb_platform.study.fields import Period


class Figures(Settings):
    """One row of a published table, for the total."""

    name: str | None = None
    """What the publication calls the row."""
    rmse: float | None = None
    spread: float | None = None
    """The figure after the RMSE's plus-or-minus sign."""
    mape: float | None = None
    smape: float | None = None


class ReportSettings(Settings):
    unit: str | None = None
    """Of the targets, for labels. By default MW for French and synthetic data."""
    outline: Path | None = None
    """GeoJSON in longitude and latitude, drawn under the maps. By default one found beside the data."""
    explain: bool | Names = True
    """The models to explain. By default each target's best, an attention network and any additive one."""
    explain_seconds: float = Field(10, gt=0, le=3600)
    """CPU time that the explanations share. Fewer origins are sampled to fit in it."""
    published: dict[str, dict[str, Figures]] = Field(default_factory=dict)
    """Figures to show beside ours, by target and by our row's name."""
    published_in: str = "the publication"
    published_for: Period | None = None
    """Their test period. Results for another one are marked as not comparable."""
