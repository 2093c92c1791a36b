"""The `feeds` block of a study: the services that it downloads from, and its weather forecasts."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from gtb_platform.study.base import Settings
from gtb_platform.study.data import TableSettings
from gtb_platform.study.fields import Duration


def _address(given: str) -> str:
    parts = urlsplit(given)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.username:
        raise ValueError("write an address as https://host/path, with no query, password or key in it.")
    return given.rstrip("/")


Address = Annotated[str, AfterValidator(_address)]


class IssuedTable(TableSettings):
    """Weather forecasts, laid out like a weather table with one more column: the time of issue."""

    issued: str | None = None
    """The column of times at which each forecast was in hand. Found by itself if left out."""


class FeedSettings(Settings):
    weather_forecasts: Literal["open_meteo"] | None = None
    """The service that forecasts the `known_ahead` variables."""
    forecast_table: IssuedTable | None = None
    """A table of such forecasts instead. A bare path stands for the whole block."""
    correction: Duration = Field(timedelta(days=28), le=timedelta(days=366))
    """The trailing window over which forecasts are corrected towards the observations; 0 for none."""
    place: tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]] | None = (
        None
    )
    """Latitude and longitude of weather that all nodes share. By default the middle of the nodes."""
    variables: dict[str, str] = Field(default_factory=dict)
    """Open-Meteo's name for a column that bears neither that name nor ours."""
    units: dict[str, str] = Field(default_factory=dict)
    """A column's unit, where it is not °C, m/s, or a fraction of cloud: `°F`, `km/h`, `mph`, `kn`, `%`."""
    model: str = Field("ecmwf_ifs", pattern=r"^\w+$")
    """Open-Meteo's weather model, the same for live forecasts and past runs so that one correction fits."""
    past_runs: Duration = Field(timedelta(days=90), le=timedelta(days=3660))
    """How far back the daily job fetches each day's exact 00 UTC run; 0 for none, in backtests too."""
    run_delay: Duration = Field(timedelta(hours=6), ge=timedelta(hours=4))
    """How long after its start a past run counts as issued."""

    history: Duration = Field(timedelta(days=1826), le=timedelta(days=36_600))
    """How much French data to download before the test period."""
    version: Literal["real_time", "final"] | None = None
    """Which French values are the target. By default real time, where the study reaches past the others."""

    odre: Address = "https://odre.opendatasoft.com/api/explore/v2.1"
    synop: Address = "https://meteofrance.s3.sbg.io.cloud.ovh.net/data/OBS/SYNOP"
    open_meteo: Address = "https://api.open-meteo.com/v1"
    open_meteo_runs: Address = "https://single-runs-api.open-meteo.com/v1"
    timeout_seconds: float = Field(60, gt=0, le=3600)
    """Of silence from a service. A whole reply may take five times as long."""
    attempts: int = Field(4, ge=1, le=10)
    backoff_seconds: float = Field(1, ge=0, le=600)
    """The first wait between attempts, which then doubles."""
    longest_wait_seconds: float = Field(90, ge=0, le=3600)
    """A service that asks for a longer wait is left alone until then, and its feed fails meanwhile."""
    calls_per_minute: int = Field(600, ge=50)
    """Open-Meteo's quota, in which each place counts as a call."""
    calls_per_hour: int = Field(5_000, ge=1)
    calls_per_day: int = Field(10_000, ge=1)

    @property
    def forecasts_weather(self) -> bool:
        return bool(self.weather_forecasts or self.forecast_table)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("forecast_table"), str | list):
            return given | {"forecast_table": {"path": given["forecast_table"]}}
        return given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.weather_forecasts and self.forecast_table:
            raise ValueError("set weather_forecasts or forecast_table, not both.")
        if self.forecast_table and not self.forecast_table.path:
            raise ValueError("forecast_table needs a path.")
        return self
