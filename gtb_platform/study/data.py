"""The `data` block of a study: where the series come from and how to read them."""

import codecs
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gtb_platform.errors import suggest
from gtb_platform.study.base import Settings

TEMPERATURE = "temperature"
"""The weather panel's name for the temperature, whatever its column is called."""
TEMPERATURE_NAME = re.compile(
    r"(?<![a-z])(temp|temp[eé]ratur[ea]?|t2m|dry.?bulb|air.?temp\w*)(?![a-z])", re.I
)
DEFAULT_TARGET = "load"


def _several(given: Any) -> Any:
    """One value stands for a list of one, and YAML's bare numbers for their text."""
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return tuple(str(item) if type(item) in (int, float) else item for item in items)


def _known_zone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()} if name != "UTC" else {"utc": name}
    if name.lower() not in zones:
        raise ValueError(f"unknown time zone '{name}'. {suggest(name, sorted(zones.values()))}")
    return zones[name.lower()]


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'. Write it like cp1250, cp1251 or shift_jis.") from None
    return codecs.lookup(name).name


Names = Annotated[tuple[str, ...], BeforeValidator(_several)]
Zone = Annotated[str, AfterValidator(_known_zone)]


class TableSettings(Settings):
    """How to read one kind of table. Column names match whatever their letter case and punctuation."""

    path: Annotated[tuple[Path, ...], BeforeValidator(_several)] = ()
    """Files, folders or patterns of a table, relative to the study file."""
    sheet: Names = ()
    """Sheets to read, where a workbook has a table on more than one."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """Of text files that are not Unicode or Western Windows text: `cp1250`, `cp1251`, `shift_jis`."""
    time: Names = ()
    """Column of stamps, or several: [date, hour], [year, month, day]. Found by itself if left out."""
    node: str | None = None
    """Column of node names; none for a column per node. `<file>` or `<sheet>` names each after that."""
    layout: Literal["nodes", "hours"] | None = None
    """What columns headed 1 to 24 are, in a table of dates with no `node` column."""
    ignore: Names = ()
    """Columns or nodes to leave out."""
    coordinates: Path | None = None
    """A table of node, latitude and longitude, where the table itself has no such columns."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read 01/02/2024, where no date in the file settles it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where no number in the file settles it."""
    missing: Names = ()
    """Cells that mean no value, such as -999, besides the usual ones (empty, NA, null, #N/A)."""
    stamps: Literal["start", "end"] | None = None
    """Which end of its interval a stamp names. By default `end` for hours 1 to 24 or `hour_ending`."""
    stamp_timezone: Zone | None = None
    """Of stamps that carry no offset, where that is not the calendar's: `UTC`, or `Etc/GMT+5` for UTC-5."""
    repeated_hour: Literal["in_order", "drop"] | None = None
    """The hour that comes twice as clocks go back, in unsorted rows: trust their order, or drop it."""


class DataSettings(TableSettings):
    source: Literal["table", "france", "synthetic", "benchmark"] = "table"
    """A user's table, RTE's and Météo-France's files, or the seeded synthetic grid."""
    benchmark: str | None = None
    """Which public data set, when `source` is `benchmark`."""
    mirror: Annotated[str, Field(pattern=r"^https?://[\w.\-]+(:\d+)?(/\S*)?$")] | None = None
    """A base address that serves a benchmark's files under their own names, in place of its publishers."""
    targets: Names = ()
    """Columns to forecast. With a column per node or per hour, the name to give the values (`load`)."""
    known_ahead: Names = ()
    """Weather variables whose values on the target day a model may see."""
    past_only: Names = ()
    """Weather variables and other covariates that a model sees only up to the origin."""
    temperature: str | None = None
    """The column that is the temperature, in any unit, where its name does not say so."""
    weather: TableSettings | None = None
    """A separate table of the `known_ahead` and `past_only` variables, by node, station or for all."""
    timezone: Zone = "UTC"
    """Of the calendar, and of stamps that carry no offset."""
    country: str | None = None
    """ISO code, for public holidays."""

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the targets in the panel."""
        return self.targets or (DEFAULT_TARGET,)

    @property
    def covariates(self) -> dict[str, str]:
        """Each weather column, and the weather panel's name for it."""
        columns = dict.fromkeys((*self.known_ahead, *self.past_only, *filter(None, [self.temperature])))
        likely = sorted(
            filter(TEMPERATURE_NAME.search, columns), key=lambda name: name.lower() != TEMPERATURE
        )
        chosen = self.temperature or next(iter(likely), None)
        return {name: TEMPERATURE if name == chosen else name for name in columns}

    @property
    def ahead(self) -> tuple[str, ...]:
        """The known-ahead variables, under the weather panel's names."""
        return tuple(self.covariates[name] for name in self.known_ahead)

    @model_validator(mode="after")
    def _roles_are_distinct(self) -> Self:
        roles = [
            re.sub(r"[\W_]", "", name).casefold()
            for name in (*self.targets, *self.known_ahead, *self.past_only)
        ]
        for name, key in zip((*self.targets, *self.known_ahead, *self.past_only), roles, strict=True):
            if roles.count(key) > 1:
                raise ValueError(f"'{name}' is listed more than once in targets, known_ahead and past_only.")
        if len(set(self.covariates.values())) < len(self.covariates):
            raise ValueError(f"temperature is '{self.temperature}', but another variable has that name.")
        if self.weather and not (self.weather.path and self.covariates):
            raise ValueError("a weather table needs a path, and its variables in known_ahead or past_only.")
        return self
