"""Météo-France's yearly files of SYNOP observations."""

from dataclasses import dataclass
from http import HTTPStatus

import polars as pl

from gtb_platform.sources.france.synop import read_weather_file
from gtb_platform.sources.services.web import RefusedError, Web


@dataclass(frozen=True)
class Synop:
    web: Web
    address: str

    def year(self, year: int, etag: str | None = None) -> tuple[pl.DataFrame | None, str | None]:
        """`variable, node, time, value` and the file's tag; no rows if it still has the tag `etag`."""
        name = f"synop_{year}.csv.gz"
        try:
            return self.web.get(
                f"{self.address}/{name}",
                {},
                name,
                lambda reply: (read_weather_file(reply.path), reply.etag),
                etag=etag,
            )
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_MODIFIED:
                return None, etag
            raise RefusedError(f"{name}: {error}", error.status) from None
