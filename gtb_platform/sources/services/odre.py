"""RTE's figures from ODRE's Explore API."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from gtb_platform.sources.france.eco2mix import half_hours, read_series_file
from gtb_platform.sources.services.web import Web

_FIELDS = "nature,date,heure,date_heure,consommation,eolien,solaire"


@dataclass(frozen=True)
class Odre:
    web: Web
    address: str

    def export(self, dataset: str, start: datetime, stop: datetime | None = None) -> pl.DataFrame:
        """`variable, node, time, value, nature` of the half-hours from `start` up to `stop`.

        An export has no limit on rows, where `/records` stops at 10,000.
        """
        bounds = {">=": start, "<": stop}
        where = [
            f"date_heure {sign} date'{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}'"
            for sign, moment in bounds.items()
            if moment
        ]
        # National rows of the future hold RTE's forecast; regional ones hold nothing.
        national = "national" in dataset
        query = {
            "select": f"perimetre,{_FIELDS},prevision_j1" if national else f"code_insee_region,{_FIELDS}",
            "where": " and ".join(where if national else [*where, "consommation is not null"]),
            "timezone": "UTC",
        }
        url = f"{self.address}/catalog/datasets/{dataset}/exports/parquet"
        return self.web.get(
            url, query, f"{dataset}.parquet", lambda reply: half_hours(read_series_file(reply.path))
        )
