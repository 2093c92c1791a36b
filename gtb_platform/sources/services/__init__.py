"""Clients of the outside services. They fetch and parse; what to fetch and keep is for `stages.feeds`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gtb_platform.sources.services.forecasts import OpenMeteo
from gtb_platform.sources.services.odre import Odre
from gtb_platform.sources.services.quota import Quota
from gtb_platform.sources.services.synop import Synop
from gtb_platform.sources.services.web import Web
from gtb_platform.study.feeds import FeedSettings

KEY_VARIABLE = "OPEN_METEO_API_KEY"

_ODRE_CALLS_PER_DAY = 1_500
"""Keeps within 50,000 a month."""


@dataclass(frozen=True)
class Services:
    odre: Odre
    synop: Synop
    open_meteo: OpenMeteo

    @classmethod
    def connect(cls, settings: FeedSettings, folder: Path, key_variable: str = KEY_VARIABLE) -> Self:
        """`folder` holds the counts of calls, which all studies and processes share. Nothing is called yet."""
        odre = Quota(folder / "odre.json", _ODRE_CALLS_PER_DAY)
        meteo = Quota(
            folder / "open_meteo.json",
            settings.calls_per_day,
            settings.calls_per_hour,
            settings.calls_per_minute,
        )
        return cls(
            Odre(Web("ODRE", settings, odre), settings.odre),
            Synop(Web("Météo-France", settings, Quota(folder / "synop.json")), settings.synop),
            OpenMeteo(Web("Open-Meteo", settings, meteo, key_variable), settings),
        )
