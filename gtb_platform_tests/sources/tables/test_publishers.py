"""Files shaped as operators publish them, read as `gtb init` would. Each value is its own position in time."""

import zipfile
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from gtb_platform.errors import DataError
from gtb_platform.sources.tables.forecasts import read_forecasts
from gtb_platform.sources.tables.guess import guess
from gtb_platform.sources.tables.series import read_series
from gtb_platform.study.data import DataSettings

BERLIN, CHICAGO, HOUR = "Europe/Berlin", "America/Chicago", timedelta(hours=1)


def starts(day="2024-10-26", zone=BERLIN, minutes=60, days=3):
    first = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone))
    begin, end = first.astimezone(UTC), (first + timedelta(days)).astimezone(UTC)
    step = timedelta(minutes=minutes)
    return [(begin + index * step).astimezone(first.tzinfo) for index in range((end - begin) // step)]


def wide(headings, cells, times):
    rows = ([*cells(time), index + 1, 2 * index + 2] for index, time in enumerate(times))
    return [[*headings.split(";"), "a", "b"], *rows]


def check(path, times, nodes=("a", "b"), **given):
    given = {"timezone": times[0].tzinfo.key, **given}
    reading = read_series(DataSettings(**guess(path, DataSettings(**given)) | given))
    assert (reading.panel.start, reading.panel.nodes) == (
        np.datetime64(int(times[0].timestamp()), "s"),
        nodes,
    )
    (values,) = reading.panel.values.values()
    np.testing.assert_array_equal(values, np.outer(range(1, len(times) + 1), range(1, len(nodes) + 1)))
    return reading


def local(time):
    return [f"{time:%Y-%m-%d %H:%M}"]


def utc(time):
    return local(time.astimezone(UTC))


def period(time):
    return int(time.timestamp() - time.replace(hour=0, minute=0, fold=0).timestamp()) // 1800 + 1


AUTUMN, SPRING, WINTER = starts(), starts("2024-03-30"), starts("2024-01-15")
QUARTERS, HALVES, TEXAS = starts(minutes=15), starts(minutes=30), starts("2024-11-02", CHICAGO)
PUBLISHED = {
    "a DST mark": ("Hour Ending", lambda t: [f"{t.date()} {t.hour + 1:02}:00{' DST' * t.fold}"], TEXAS),
    "hour 02X": ("Date;Hr_End", lambda t: [t.date(), f"{t.hour + 1:02}{'X' * t.fold}"], TEXAS),
    "CDT and CST": ("time", lambda t: [f"{t:%Y-%m-%d %H:%M %Z}"], TEXAS),
    "CEST and CET": ("time", lambda t: [f"{t:%d.%m.%Y %H:%M %Z}"], AUTUMN),
    "end and date": ("Day;UTC Time at End of Hour", lambda t: [t.date(), *utc(t.astimezone(UTC) + HOUR)], TEXAS),
    "from and to": ("Datum von;Datum bis", lambda t: [*local(t), *local(t + HOUR)], AUTUMN),
    "times from and to": ("Datum;bis;von", lambda t: [t.date(), (t + HOUR / 4).time(), t.time()], QUARTERS),
    "ranges": ("From - To", lambda t: [f"{t:%d.%m.%Y %H:%M}-{t + HOUR:%H:%M}"], AUTUMN),
    "ranges of hours": ("Date;Hours", lambda t: [t.date(), f"{t:%H} - {t + HOUR:%H}"], AUTUMN),
    "trading periods": ("TradingDate;TradingPeriod", lambda t: [t.date(), period(t)], HALVES),
    "hour and quarter": ("Date;Delivery Hour;Interval", lambda t: [t.date(), t.hour + 1, t.minute // 15 + 1], QUARTERS),
    "hour and min": ("Date;Hour;Min", lambda t: [t.date(), t.hour, t.minute], QUARTERS),
    "00:00 closes the date": ("Date;Time", lambda t: [t.date(), (t + HOUR / 4).time()], QUARTERS),
    "00:00 closes the stamp's date": ("time", lambda t: [f"{t.date()} {t + HOUR:%H:%M}"], SPRING),
    "digits": ("Date;Time", lambda t: [f"{t:%Y%m%d}", f"{t:%H%M}"], QUARTERS),
    "dots": ("Date;Time", lambda t: [f"{t:%d.%m.%Y}", f"{t:%H.%M}"], QUARTERS),
    "dots in the stamp": ("Aika", lambda t: [f"{t:%d.%m.%Y %H.%M}"], QUARTERS),
    "no minutes": ("period", lambda t: [f"{t:%Y-%m-%dT%H}"], AUTUMN),
    "HOURENDING": ("HOURENDING", lambda t: local(t + HOUR), WINTER),
    "one offset all year": ("Time (UTC+01:00)", lambda t: utc(t.astimezone(UTC) + HOUR), AUTUMN),
    "a western offset": ("Time GMT-6", lambda t: utc(t.astimezone(UTC) - 6 * HOUR), TEXAS),
    "a zone's two offsets": ("Time (UTC+1/+2)", local, AUTUMN),
    "a zone's two offsets in full": ("Time (UTC+1/UTC+2)", local, AUTUMN),
    "DATETIMEUTC": ("DATETIMEUTC", utc, AUTUMN),
    "a column that says UTC": ("time;Time Zone", lambda t: [*utc(t), "UTC"], AUTUMN),
    "counters and codes": ("Nr;time;Period;a status", lambda t: [t.hour, *local(t), t.hour, 220], WINTER),
}  # fmt: skip


@pytest.mark.parametrize("form", PUBLISHED)
def test_published_forms(save, form):
    check(save(wide(*PUBLISHED[form])), PUBLISHED[form][2])


def test_rows_under_the_header_and_under_the_values(save):
    header, *rows = wide("time", utc, WINTER)
    captions = [["", "Active", "Active"], ["Meter no", 123, 456], ["UTC", "kWh", "kWh"]]
    footers = [["Summe", 1, 2], ["Mittelwert", 1, 2], ["Exported", "2024-03-01 10:11"]]
    check(save([header, *captions, *rows, *footers]), WINTER)


def test_a_bar_in_names_is_not_the_separator(save):
    rows = [[*local(t), f"BZN|{z}", (i + 1) * n] for i, t in enumerate(WINTER) for n, z in enumerate("AB", 1)]
    check(save([["time", "area", "load"], *rows]), WINTER, ("BZN|A", "BZN|B"))


@pytest.mark.parametrize("again", [slice(None), slice(26, 27), slice(20, 30)])
def test_rows_that_come_again_on_the_day_the_clocks_go_back(save, again):
    header, *rows = wide("time", local, AUTUMN)
    check(save([header, *rows, *rows[again]]), AUTUMN)


def test_half_hours_as_columns(save):
    days = groupby(enumerate(HALVES, 1), lambda pair: pair[1].date())
    rows = [[day, *(index for index, _ in pairs)] for day, pairs in days]
    check(save([["date", *(f"TP{n}" for n in range(1, 51))], *rows]), HALVES, ("site",))


def test_the_time_of_a_daily_peak_is_not_the_stamp(save):
    days = starts(zone="UTC", minutes=1440, days=20)
    check(save(wide("date;Peak at", lambda t: [t.date(), f"{12 + t.day % 9}:30"], days)), days)


def test_days_and_weeks_stamped_at_their_end(save):
    days, weeks = starts(zone="UTC", minutes=1440), starts(zone="UTC", minutes=7 * 1440, days=28)
    check(save(wide("time", lambda t: local(t + 24 * HOUR), days)), days, stamps="end")
    check(save(wide("time", lambda t: [t.date() + timedelta(6)], weeks)), weeks, stamps="end")


def test_a_sum_under_the_name_of_its_operator(save):
    rows = [[*local(t), i, 2 * i, 3 * i, 6 * i] for i, t in enumerate(WINTER, 1)]
    reading = check(save([["time", "a", "b", "c", "ERCOT"], *rows]), WINTER, ("a", "b", "c"))
    assert reading.published.values["load"][-1, 0] == 6 * len(WINTER)
    check(save([["time", "a", "b", "c"], *(row[:4] for row in rows)]), WINTER, ("a", "b", "c"))


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_one_month_tells_the_order_of_the_next(save, pattern):
    times = starts("2024-01-30", days=5)
    header, *rows = wide("time", lambda t: [t.strftime(pattern)], times)
    february = save([header, *rows[48:]], "months/february.csv")
    with pytest.raises(DataError, match="date_order"):
        read_series(DataSettings(path=february))
    folder = save([header, *rows[:48]], "months/january.csv").parent
    panel = read_series(DataSettings(path=folder, timezone=BERLIN)).panel
    np.testing.assert_array_equal(panel.values["load"][:, 0], range(1, 121))


def test_two_digit_years_first(save):
    check(save(wide("time", lambda t: [f"{t:%d/%m/%y %H:%M}"], WINTER)), WINTER)
    path = save(wide("time", lambda t: [f"{t:%y/%m/%d %H:%M}"], WINTER))
    with pytest.raises(DataError, match="may be 2015-01-24 or 2024-01-15"):
        check(path, WINTER)
    check(path, WINTER, date_order="ymd")


def test_dates_that_a_spreadsheet_turned_round_are_refused(read):
    days = starts("2024-01-01", minutes=1440, days=31)
    with pytest.raises(DataError, match="line 14: '13/01/2024' is text"):
        read(wide("time", lambda t: [date(2024, t.day, 1) if t.day <= 12 else f"{t:%d/%m/%Y}"], days))


def test_hours_among_quarters_are_refused(read):
    times = [t for t in starts("2024-01-01", minutes=15, days=16) if t.day > 8 or not t.minute]
    with pytest.raises(DataError, match="'a' has a step of 1 hour from 2024-01-01 00:00 UTC"):
        read(wide("time", local, times))


def test_months_are_named_as_the_cause(read):
    with pytest.raises(DataError, match="months, but no days"):
        read([["month", "a"], *([f"2024-{month:02}", 1] for month in range(1, 13))])


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "Łódź"), ("cp1251", "Урал"), ("shift_jis", "東京")]
)
def test_a_named_encoding(save, encoding, name):
    text = "".join(f"{local(time)[0]},{index}\n" for index, time in enumerate(WINTER, 1))
    check(save(f"time,{name}\n{text}".encode(encoding)), WINTER, (name,), encoding=encoding)


def test_a_named_file_with_no_rows_is_listed(save):
    header, *rows = wide("time", local, WINTER)
    paths = [save([header, *rows], "1.csv"), save([header], "2.csv")]
    assert read_series(DataSettings(path=paths)).empty_files == ("2.csv",)
    assert read_series(DataSettings(path=paths[0].parent)).empty_files == ()


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_a_sheet_for_each_node(tmp_path):
    rows = wide("time", local, WINTER)[1:]
    sheets = {name: [["time", "MW"], *([row[0], row[n]] for row in rows)] for n, name in enumerate("ab", 1)}
    check(workbook(tmp_path / "a.xlsx", sheets), WINTER, sheet=["a", "b"], node="<sheet>")


def test_open_document(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = ("".join(map(cell.format, row)) for row in wide("time", local, WINTER))
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Load">{body}</table:table>')
    check(tmp_path / "a.ods", WINTER)


def test_an_issue_date_that_is_stored_as_midnight_counts_from_the_end_of_that_day(tmp_path):
    rows = [[datetime(2024, 1, 14), *local(time), 1.0] for time in WINTER]
    book = workbook(tmp_path / "a.xlsx", {"Data": [["issued", "time", "forecast"], *rows]})
    assert set(read_forecasts(book, "UTC")["origin"]) == {datetime(2024, 1, 15, tzinfo=UTC)}
    for heading, day in (("issue_date", 15), ("issue_time", 14)):
        pl.DataFrame(rows, [heading, "time", "forecast"], orient="row").write_parquet(tmp_path / "a.parquet")
        assert set(read_forecasts(tmp_path / "a.parquet", "UTC")["origin"]) == {
            datetime(2024, 1, day, tzinfo=UTC)
        }


def test_periods_in_the_file_of_an_unfinished_day(save):
    times = HALVES[:-28]
    header, *rows = wide("date;period", lambda t: [t.date(), period(t)], times)
    save([header, *rows[:-20]], "days/earlier.csv")
    check(folder := save([header, *rows[-20:]], "days/today.csv").parent, times)
    save(wide("date;period", lambda t: [t.date(), t.hour + 1], WINTER), "days/old.csv")
    with pytest.raises(DataError, match=r"old\.csv has 24 slots a day, and another file 48"):
        check(folder, times)


def test_files_that_stamp_different_ends_are_refused(save):
    save(wide("date;hour", lambda t: [t.date(), t.hour + 1], WINTER), "both/old.csv")
    folder = save(wide("time", local, SPRING), "both/new.csv").parent
    with pytest.raises(DataError, match=r"old\.csv name the end.*new\.csv seem to name its start"):
        read_series(DataSettings(path=folder))


@pytest.mark.parametrize("heading", ["{node}_{variable}", "{variable} {node}"])
def test_a_column_per_node_and_variable_is_guessed(save, heading):
    names = [heading.format(node=n, variable=v) for v in ("load", "temp") for n in ("East", "New North")]
    path = save([["time", *names], *([*utc(time), 1 + k, 2, 3, 4] for k, time in enumerate(WINTER))])
    settings = guess(path)
    assert (settings["targets"], settings["known_ahead"]) == (["load"], ["temp"])
    panel = read_series(DataSettings(**settings)).panel
    assert panel.nodes == ("East", "New North") and panel.values["load"][0].tolist() == [1, 2]
