"""Dates and times as people write them. Each distinct spelling is read once."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import polars as pl
from dateutil import parser

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.sources.tables.table import Table, as_text, factorise

DAY = 86_400
EPOCH = date(1970, 1, 1)
SERIAL_EPOCH = 25_569
"""A spreadsheet's number for 1970-01-01."""

MINUTES = r"[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
CLOCK = rf"(?P<hour>\d\d?)(?:{MINUTES}|h|(?= ?[ap]m)) ?(?P<half>[ap]m)?"
OFFSET = r"(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
ZONE = rf"(?: ?\(?(?P<zone>(?:z|utc|gmt)?(?:{OFFSET})?)\)?)"
ZONE_NAME = r":\d\d.* \(?([a-z]{3,4})\)?$"
ZONE_HOURS = {
    **{"utc": 0, "gmt": 0, "wet": 0, "bst": 1, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2},
    **{"eest": 3, "jst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
    **{"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}
"""`CST` is China's as well, so it counts only beside `CDT`."""
STAMP = re.compile(rf"(?P<date>.{{6,40}}?)(?:[t _,:]+{CLOCK}{ZONE})?")
COMPACT = re.compile(
    r"((?:199|20\d)\d(?:[01]\d[0-3]\d|-\d\d-\d\d(?=t)))[t _]?(\d\d)(\d\d)?(\d\d)?(z|[-+][\d:]+)?"
)
NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})")
ORDERS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}
"""Where the year, the month and the day stand."""

Parts = tuple[str | int, float, float]
"""The date (as text, or in days from 1970), the time of day or -1, and the offset or NaN."""


class DateOrderError(DataError):
    """The dates can be read in two orders. Another file of the same series may tell which."""


@dataclass(frozen=True)
class Stamps:
    """The distinct stamps of a column, and which one each row has."""

    wall: Array
    """[stamp]: seconds from 1970 to what the clock showed, rounded to the minute."""
    offset: Array
    """[stamp]: seconds ahead of UTC, NaN where the stamp does not say."""
    clock: Array
    """[stamp]: the time of day as written, in seconds (so 24:00 is a whole day); -1 for a bare date."""
    codes: Array
    """[row]: index of the stamp, -1 where the cell is empty."""
    order: str | None = None
    """Of day, month and year, where the dates needed one."""

    @property
    def seconds(self) -> Array:
        """[stamp]: UTC where the offset is known, else the wall time."""
        return self.wall - np.nan_to_num(self.offset).astype(np.int64)


def to_minute(seconds: Array) -> Array:
    """Loggers stamp a second late and spreadsheets a millisecond early."""
    return (np.round(seconds / 60) * 60).astype(np.int64)


def parse_stamps(table: Table, column: str, date_order: str | None = None) -> Stamps:
    """`date_order` is `dmy`, `mdy` or `ymd`; without it, the dates themselves must settle the order."""
    distinct, codes = factorise(table.frame[column])
    if distinct.dtype in (pl.Datetime, pl.Date):
        moments = distinct.cast(pl.Datetime("ms")) if distinct.dtype == pl.Date else distinct
        wall = to_minute(moments.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() / 1000)
        offset = np.full(len(wall), np.nan)
        if getattr(moments.dtype, "time_zone", None):
            offset = (wall - to_minute(moments.dt.epoch("ms").to_numpy() / 1000)).astype(float)
        return Stamps(wall, offset, np.where(distinct.dtype == pl.Date, -1, wall % DAY), codes)

    parts = [_split(text) for text in _plain(distinct)]
    order = date_order or _order(table, {column: (distinct, parts)})
    days = [day if isinstance(day, int) else _day(day, order or "dmy") for day, _, _ in parts]
    if None in days:
        row = int(np.argmax(codes == days.index(None)))
        raise table.error(
            row,
            f"'{table.frame[column][row]}' in column '{column}' is not a date"
            f"{f' in the order {date_order}' if date_order else ''}. Write it like 2024-01-31 13:30.",
        )
    clock = np.array([part[1] for part in parts], float)
    wall = to_minute(np.array(days, float) * DAY + np.maximum(clock, 0))
    offset = np.array([part[2] for part in parts], float)
    return Stamps(wall, offset, np.where(clock < 0, -1, to_minute(clock)), codes, order)


def holds_stamps(column: pl.Series) -> bool:
    """Whether most of a sample of a column are written as dates. Bare numbers do not count."""
    if column.dtype in (pl.Datetime, pl.Date):
        return True
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    sample = column.head(1000).drop_nulls().head(9).cast(pl.String)
    if not sample.str.replace_all(",", "").cast(pl.Float64, strict=False).null_count():
        return False
    texts = _plain(sample)
    days = [_split(text)[0] for text in texts if not re.fullmatch(r"[-+\d]\d*[.,]?\d*", text)]
    dated = [any(_day(str(day), order) is not None for order in ORDERS) for day in days]
    return sum(dated) * 2 > len(texts)


def infer_order(table: Table, columns: Sequence[str]) -> str | None:
    """The one order of day, month and year under which these columns' dates are all real, if they need one."""
    texts = [table.frame[name] for name in columns if not table.frame[name].dtype.is_temporal()]
    distinct = [column.drop_nulls().unique(maintain_order=True) for column in texts]
    return _order(table, {cells.name: (cells, list(map(_split, _plain(cells)))) for cells in distinct})


def _order(table: Table, columns: Mapping[str, tuple[pl.Series, list[Parts]]]) -> str | None:
    """`columns` has each one's distinct cells, and their parts."""
    dates: dict[str, tuple[str, str]] = {}
    for column, (cells, parts) in columns.items():
        for cell, (day, _, _) in zip(cells, parts, strict=True):
            dates.setdefault(str(day), (column, cell))
    written = [day for day in dates if NUMERIC_DATE.fullmatch(day) and not day[:4].isdigit()]
    if not written:
        return None

    def error(day: str, problem: str) -> str:
        column, cell = dates[day]
        return str(table.error(int((table.frame[column] == cell).arg_true()[0]), f"'{cell}' {problem}"))

    found = {order: [_day(day, order) for day in written] for order in ORDERS}
    real = {order: [day for day in days if day is not None] for order, days in found.items()}
    orders = ["dmy"] if all("." in day for day in written) else ["dmy", "mdy"]
    best = max(orders, key=lambda order: len(real[order]))
    # 31/01/24 is a date with the year first too. That is believed only where it brings the dates closer.
    closer = real["ymd"] and (not real[best] or np.ptp(real["ymd"]) < np.ptp(real[best]))
    orders += ["ymd"] * bool(closer or all(re.fullmatch(r"\d\d-\d\d-\d\d", day) for day in written))
    best, *rivals = [order for order in orders if len(real[order]) == max(len(real[one]) for one in orders)]
    for rival in rivals:
        for day, first, second in zip(written, found[best], found[rival], strict=True):
            if first is not None and second is not None and first != second:
                one, other = (np.datetime64(number, "D") for number in (first, second))
                fix = table.advice(f"date_order to {best} or {rival}", "Write dates like 2024-01-31.")
                raise DateOrderError(error(day, f"may be {one} or {other}. {fix}"))
    typed = [day for day in dates if re.fullmatch(r"\d{4}-\d\d-\d\d", day)]
    if len(typed) >= 12 and len({day[5:7] for day in typed}) == 12 and max(day[8:] for day in typed) <= "12":
        problem = "is text, and the dates that are not have no day past 12: a spreadsheet took their day for"
        raise DataError(error(written[0], f"{problem} the month. Use the file as it was before that."))
    return best


def parse_clock(text: str) -> float | None:
    """Seconds after midnight of a time of day, or of the start of a range such as `00:00-00:30`."""
    text = text.lower()
    if workbook := re.fullmatch(r"(1899-12-3[01]|1900-01-01|1904-01-0[12]) (.*)", text):
        seconds = parse_clock(workbook[2])
        return DAY if seconds == 0 and workbook[1] in ("1900-01-01", "1904-01-02") else seconds
    if (hours := re.fullmatch(r"(\d\d)\s?[-\u2013]\s?(\d\d)", text)) and (
        int(hours[2]) - int(hours[1])
    ) % 24 == 1:
        return int(hours[1]) * 3600
    match = re.fullmatch(rf"{CLOCK}(?:\s?[-\u2013]\s?\d\d?[:h]\d\d(?::\d\d)?)?", text)
    return _seconds(match) if match else None


def _plain(column: pl.Series) -> list[str]:
    text = as_text(column).fill_null("").str.normalize("NFKC").str.to_lowercase()
    # Of a range, the start; 13.30 is 13:30; and the order of the rows tells what `DST` marks.
    text = text.str.replace_all(r"\s+", " ").str.replace(r"(:\d\d[ a-z()]*)( - | ?\x{2013}| dst$).*", "$1")
    text = text.str.replace(r"(\d \d\d?)\.(\d\d)(\.00)?$", "$1:$2")
    if text.str.extract(r":\d\d-(\d\d?:\d\d)$").n_unique() > 12:  # So many are ends of ranges, not offsets.
        text = text.str.replace(r"-\d\d?:\d\d$", "")
    names = text.str.extract(ZONE_NAME).drop_nulls().unique()
    known = ZONE_HOURS | ({"cst": -6} if "cdt" in names else {})
    for name in known.keys() & set(names):
        text = text.str.replace(rf" \(?{name}\)?$", f"{known[name]:+03}:00")
    return text.to_list()


def _seconds(match: re.Match[str]) -> float | None:
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    seconds = hour * 3600 + minute * 60 + float((match["second"] or "0").replace(",", "."))
    return seconds if minute < 60 and seconds <= DAY else None


def _split(text: str) -> Parts:
    if compact := COMPACT.fullmatch(text):
        day, hour, minute, second, zone = compact.groups("")
        text = f"{day} {hour}:{minute or '00'}:{second or '00'}{zone}"
    elif re.fullmatch(r"[2-7]\d{4}([.,]\d+)?", text):
        days, part = divmod(float(text.replace(",", ".")), 1)
        return int(days) - SERIAL_EPOCH, part * DAY if part else -1, np.nan
    elif re.fullmatch(r"(\d{9,10}|\d{12,13})(\.\d+)?", text):
        days, part = divmod(float(text) / (1000 if float(text) > 1e11 else 1), DAY)
        return int(days), part, 0
    match = STAMP.fullmatch(text)
    if not match or not match["hour"]:
        return text, -1, np.nan
    seconds, offset = _seconds(match), np.nan
    if match["zone"]:
        offset = int(match["hours"] or 0) * 3600 + int(match["minutes"] or 0) * 60
    if seconds is None or offset > 14 * 3600:
        return "", -1, np.nan
    return match["date"], seconds, -offset if match["sign"] == "-" else offset


@lru_cache(maxsize=4096)
def _day(text: str, order: str) -> int | None:
    """Days from 1970, or None where the text is not a whole date."""
    try:
        if numeric := NUMERIC_DATE.fullmatch(text):
            fields = numeric.group(1, 3, 4)
            year, month, day = (fields[place] for place in ORDERS["ymd" if len(fields[0]) == 4 else order])
            if len(year) not in (2, 4):
                return None
            century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
            found = date(century + int(year), int(month), int(day))
        elif re.search(r"[a-z]{3}", text) and ":" not in text:
            # The two defaults differ in every field, so they agree only on a date that is complete.
            found, check = (
                parser.parse(text, default=datetime(n, n, n), dayfirst=True).date() for n in (1, 3)
            )
            if found != check:
                return None
        else:
            found = date.fromisoformat(text.upper())
    except ValueError, OverflowError:
        return None
    return (found - EPOCH).days if 1900 < found.year < 2200 else None
