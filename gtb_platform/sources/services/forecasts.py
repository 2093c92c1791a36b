"""Weather forecasts from Open-Meteo: the live one, and exact past runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import httpx
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.sources.open_meteo import parse_reply
from gtb_platform.sources.services.web import RefusedError, Reply, Web
from gtb_platform.study.feeds import FeedSettings

FIRST_RUN = datetime(2024, 3, 14, tzinfo=UTC)
"""No exact run is older."""
PAST_DAYS = 2
"""Of a live forecast, to bridge the day by which observations are late."""
_PLACES_PER_REQUEST = 50
_NO_RUN = "model run is not available"
_NO_RUN_STREAMED = b"modelRunUnavailable"
"""Asked for several places, the service has answered 200 before it finds that it lacks the run."""
_SCHEMA = pl.Schema(
    {"variable": pl.String(), "node": pl.String(), "time": pl.Datetime("us", "UTC"), "value": pl.Float32()}
)


@dataclass(frozen=True)
class Question:
    """What is asked at every call."""

    places: Mapping[str, tuple[float, float]]
    variables: tuple[str, ...]
    """Open-Meteo's names."""
    days: int


@dataclass(frozen=True)
class OpenMeteo:
    """Both calls give `variable, node, time, value`, hourly, in the units of the SYNOP reader."""

    web: Web
    settings: FeedSettings

    def live(self, question: Question) -> pl.DataFrame:
        return self._ask(self.settings.open_meteo, question, {"past_days": str(PAST_DAYS)})

    def run(self, question: Question, start: datetime) -> pl.DataFrame:
        """One run as it came out, or no rows. The other archives of past forecasts hold what later runs knew."""
        try:
            return self._ask(self.settings.open_meteo_runs, question, {"run": f"{start:%Y-%m-%dT%H:%M}"})
        except RefusedError as error:
            if _NO_RUN not in str(error):
                raise
            return pl.DataFrame(schema=_SCHEMA)

    def _ask(self, address: str, question: Question, extra: dict[str, str]) -> pl.DataFrame:
        url = httpx.URL(f"{address}/forecast")
        if self.web.key and url.host.endswith(".open-meteo.com") and not url.host.startswith("customer-"):
            url = url.copy_with(host=f"customer-{url.host}")
        names, parts = list(question.places), []
        for first in range(0, len(names), _PLACES_PER_REQUEST):
            nodes = names[first : first + _PLACES_PER_REQUEST]
            query = extra | {
                "latitude": ",".join(f"{question.places[node][0]:.4f}" for node in nodes),
                "longitude": ",".join(f"{question.places[node][1]:.4f}" for node in nodes),
                "hourly": ",".join(question.variables),
                "models": self.settings.model,
                "forecast_days": str(question.days),
                "timezone": "GMT",
                "wind_speed_unit": "ms",
            }
            parse = partial(_parse, nodes, "run" in extra)
            parts.append(self.web.get(str(url), query, "forecast.json", parse, len(nodes)))
        return pl.concat(parts)


def _parse(nodes: list[str], may_be_empty: bool, reply: Reply) -> pl.DataFrame:
    body = reply.path.read_bytes()
    if may_be_empty and _NO_RUN_STREAMED in body:
        return pl.DataFrame(schema=_SCHEMA)
    rows = parse_reply(body, "The forecast", nodes)
    if rows.is_empty() and not may_be_empty:
        raise DataError("The forecast holds only nulls.")
    return rows.select(_SCHEMA.names())
