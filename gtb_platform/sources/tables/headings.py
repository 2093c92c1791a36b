"""Finds the columns that hold a table's time, and what their headings say about it."""

import re
from collections.abc import Sequence

import polars as pl

from gtb_platform.sources.tables.stamps import holds_stamps, parse_clock, parse_stamps
from gtb_platform.sources.tables.table import MissingColumnError, Table, as_text, fold
from gtb_platform.study.data import TableSettings

STAMP_NAMES = ("time", "timestamp", "datetime", "date", "ds", "day", "epoch", "time utc", "valid time")
DATE_NAMES = ("date", "datum", "data", "fecha")
CLOCK_NAMES = (
    *("time", "hour", "hour ending", "he", "hr", "hour of day", "time of day", "start time", "period"),
    *("settlement period", "half hour", "heure", "heures", "uhrzeit", "zeit", "stunde", "hora", "ora"),
)
DATE_PARTS = (("year", "yr", "annee", "jahr"), ("month", "mois", "monat"), ("day", "jour", "tag"))
CLOCK_WORD = re.compile(r"hour|period|interval|stunde|godz|\b(hr|hh|sp|slot|block|isp|ptu|mtu|time|uur)\b")
"""In the heading of a column that may number the slots of a day, or the parts of an hour."""
ENDING = re.compile(
    r"\b(end|ending|ende|he|to|bis|fin|until)\b|(interval|hour|period|time)end(ing|time|\b)|\bend(time|date)"
)
UNIVERSAL = re.compile(r"(\b|time|date|hour|stamp)(utc|gmt)(\b|time|date)(?! 0?[1-9])")
WHOLE_HOURS = re.compile(r"\D*(?:utc|gmt) ?([+-]) ?(0?\d|1[0-2])(?::?00)?\D*", re.I)
"""One offset. `UTC+1/+2` is a zone's pair."""
SLOT = re.compile(r"(h|he|hr|hour|hour ending|hh|p|sp|tp|period|q|qh|)\s?(\d{1,3})(?: ?[abx](?<=2.)|)")
"""A numbered slot of the day. `2A` and `02X` mark the hour that comes twice."""
MONTH = r"^(\d{4}[-/M]\d\d|\d\d/\d{4})$"
FIRST_COLUMNS = 20
"""A column of times under an unusual heading is looked for among so many."""


def stated_zone(table: Table, columns: Sequence[str], otherwise: str) -> str:
    """UTC where a heading such as `time_utc` says so, or the unit under it, or a column `time zone`.

    A heading such as `Time (UTC+1)` gives that offset all year.
    """
    words = [*columns, *filter(None, map(table.captions.get, columns))]
    for word in words:
        if offset := WHOLE_HOURS.fullmatch(word):
            # The signs of these zones are the other way round.
            return f"Etc/GMT{-int(offset[1] + offset[2]):+}"
    zones = table.labels(column)[0] if (column := table.find("time zone", "tz")) else ()
    universal = any(UNIVERSAL.search(fold(word)) for word in words) or set(map(fold, zones)) == {"utc"}
    return "UTC" if universal else otherwise


def names_end(heading: str) -> bool:
    """`Hour ending` does, and `from - to` heads ranges, which are read by their start."""
    words = re.sub(r"\d", " ", fold(heading))
    return bool(ENDING.search(words) and not re.search(r"\b(start|from|von|debut)\b", words))


def time_columns(table: Table, settings: TableSettings) -> list[str]:
    """The date's column or its three, then any of the time of day: the hour, then its minute or quarter."""
    columns = [table.require(name) for name in settings.time] or _date_columns(table)
    parts = [table.find(*names) for names in DATE_PARTS]
    if set(parts) <= set(columns):
        columns = list(dict.fromkeys([*filter(None, parts), *columns]))
    elif len(columns) == 2 and holds_stamps(table.frame[columns[1]]):
        columns.sort(key=lambda name: not holds_stamps(table.frame[name]))
    if len(columns) == date_width(table, columns):
        taken = {*columns, *map(table.find, (*settings.ignore, *filter(None, [settings.node])))}
        columns += _clock_columns(table, columns, taken, settings.date_order)
    return columns


def _clock_columns(table: Table, dates: list[str], taken: set[str | None], order: str | None) -> list[str]:
    """By the usual names, or else by what they hold: left unseen, the hours would pass for nodes."""
    others = [name for name in table.frame.columns[:FIRST_COLUMNS] if name not in taken]
    named = [name for name in map(table.find, CLOCK_NAMES) if name and name not in taken]
    found = named or sorted((name for name in others if _holds_clocks(table, dates, name)), key=names_end)
    if not found or holds_stamps(table.frame[found[0]]):
        return []
    if len(dates) == 1 and (parse_stamps(table, dates[0], order).clock > 0).any():
        return []
    if minute := table.find("minute", "minutes"):
        return [found[0], minute]
    hourly = 0 < max(_slots(table.frame[found[0]]), default=0) <= 25
    finer = (name for name in others if hourly and name != found[0] and _divides_hours(table.frame[name]))
    return [found[0], *list(finer)[:1]]


def _slots(column: pl.Series) -> set[int]:
    """The numbers of a column that holds nothing but numbered slots."""
    if column.dtype.is_temporal() or column.dtype.is_nested():
        return set()
    cells = as_text(column.unique()).drop_nulls().head(1000)
    matches = [SLOT.fullmatch(cell.lower()) for cell in cells]
    return {int(match[2]) for match in matches if match} if all(matches) else set()


def _holds_clocks(table: Table, dates: list[str], name: str) -> bool:
    """Times of day or their numbers, most of which come on most dates, as the time of a day's peak does not."""
    column = table.frame[name]
    if CLOCK_WORD.search(fold(name)) and _slots(column) >= set(range(1, 24)):
        return _fill_days(table, dates, name)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Time):
        return False
    cells = as_text(column.head(100)).drop_nulls()
    return all(parse_clock(cell) is not None for cell in cells) and _fill_days(table, dates, name)


def _fill_days(table: Table, dates: list[str], name: str) -> bool:
    frame = table.frame.select(*dates, name).drop_nulls().unique()
    clocks = frame[name].n_unique()
    return clocks > 3 and len(frame) * 2 > frame.n_unique(dates) * clocks


def _divides_hours(column: pl.Series) -> bool:
    if not re.search(rf"{CLOCK_WORD.pattern}|quarter|\b(min|qh)\b", fold(column.name)):
        return False
    slots = _slots(column)
    return any(slots in ({*range(1, n + 1)}, {*range(0, 60, 60 // n)}) for n in (2, 4, 6, 12))


def date_width(table: Table, columns: Sequence[str]) -> int:
    """3 where the columns start with a year, a month and a day, else 1."""
    years = table.frame[columns[0]].head(20).drop_nulls().cast(pl.String).str.contains(r"^\d{4}(\.0)?$")
    return 3 if len(columns) >= 3 and years.sum() * 2 >= len(years) else 1


def _date_columns(table: Table) -> list[str]:
    dated = [name for name in table.frame.columns if holds_stamps(table.frame[name])]
    for preferred in (
        lambda name: not re.search(r"\b(to|issued?|origin|created|updated)\b", fold(name)),
        lambda name: _shows(table.frame[name], r"[ T](0?[1-9]|[12]\d):\d\d"),
        lambda name: not names_end(name),
        lambda name: UNIVERSAL.search(fold(name)) or _shows(table.frame[name], r":\d\d.*(Z|[-+]\d\d:?\d\d)$"),
        lambda name: fold(name) in STAMP_NAMES[:3] or "valid" in fold(name),
    ):
        dated = list(filter(preferred, dated)) or dated
    if len(dated) > 1:
        fix = table.advice("time to one of them", "Name the right one 'time'.")
        raise MissingColumnError(f"{table.name} has several columns of dates: {', '.join(dated)}. {fix}")
    parts = [name for names in DATE_PARTS if (name := table.find(*names))]
    if dated or len(parts) == 3:
        return dated or parts
    leading = table.frame.select(pl.col(pl.String, pl.Categorical)).get_columns()[:3]
    if any(_shows(column, MONTH) for column in leading) or (
        len(parts) == 2 and not table.find(*STAMP_NAMES, *DATE_NAMES)
    ):
        raise MissingColumnError(f"{table.name} has months, but no days. The step must be at most a week.")
    # 20240131 looks like a number. Beside it, `time` is the time of day unless it counts seconds from 1970.
    if named := [name for name in map(table.find, (*STAMP_NAMES, *DATE_NAMES)) if name]:
        return [max(named, key=lambda name: _shows(table.frame[name], r"^\d{8}"))]
    fix = table.advice("time to its name", "Name it 'time'.")
    raise MissingColumnError(f"{table.name} has no column that looks like dates or times. {fix}")


def _shows(column: pl.Series, pattern: str) -> bool:
    sample = column.gather_every(len(column) // 997 + 1)
    return sample.cast(pl.String).str.contains(pattern).any()
