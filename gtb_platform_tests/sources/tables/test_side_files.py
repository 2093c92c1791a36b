from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter

from gtb_platform.errors import DataError
from gtb_platform.sources.tables.events import read_events
from gtb_platform.sources.tables.forecasts import read_forecasts
from gtb_platform.sources.tables.groups import read_groups

PARIS = "Europe/Paris"


def utc(text):
    return datetime.fromisoformat(f"2024-{text}").replace(tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "node,group\n007,Coast\nb,coast\nc,Hills\n",
        "Our groups\n\nRegion;Meter\nCoast;007\nCoast;b\nHills;c\n",
        'group,nodes\nCoast,"007, b"\nHills,c\n',
    ],
)
def test_groups(save, text):
    assert read_groups(save(text)) == {"Coast": ("007", "b"), "Hills": ("c",)}


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,x\nb,x\n", "needs columns"), ("node,group\na,Total\n", "line 2"), ("node,group\n", "no groups")],
)
def test_faulty_groups(save, text, message):
    with pytest.raises(DataError, match=message):
        read_groups(save(text))


def test_forecasts_with_issue_times_across_a_clock_change(save):
    rows = [
        [f"{day}/10/2024 09:00", f"27/10/2024 0{hour}:00", "007", day * 10 + index]
        for day in (25, 26)
        for index, hour in enumerate((1, 2, 2, 3))
    ]
    frame = read_forecasts(save([["Issued", "Delivery", "Zone", "MW"], *rows]), PARIS)
    times = [utc("10-26 23:00"), *(utc(f"10-27 0{hour}:00") for hour in range(3))]
    assert frame.rows() == [
        (None, "007", utc(f"10-{day} 07:00"), time, day * 10 + index)
        for day in (25, 26)
        for index, time in enumerate(times)
    ]


def test_forecasts_by_column_by_hour_and_for_the_total(save):
    wide = read_forecasts(save("time,a,Total\n2024-01-01 01:00,1,\n2024-01-01 02:00,2,5\n"), PARIS)
    assert wide.select("node", "forecast").rows() == [("a", 1), ("a", 2), ("total", 5)]
    assert wide["origin"].dtype == pl.Datetime("us", "UTC") and wide["origin"].null_count() == 3
    lone = read_forecasts(save("issue date,time,forecast\n2024-01-01,2024-01-02 01:00,7\n"), PARIS)
    assert lone.rows() == [(None, "total", utc("01-01 23:00"), utc("01-02 00:00"), 7)]
    hours = [["zone", "date", *(f"h{hour + 1}" for hour in range(24))], ["a", "2024-01-02", *range(24)]]
    assert read_forecasts(save(hours), PARIS).row(1) == (None, "a", None, utc("01-02 00:00"), 1)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_our_own_output(tmp_path, suffix):
    rows = [
        (target, "1", utc("01-01 23:00"), utc(f"01-02 0{h}:00"), h)
        for target in ("load", "wind")
        for h in (0, 1)
    ]
    frame = pl.DataFrame(rows, ["target", "node", "origin", "time", "forecast"], orient="row")
    output = frame.with_columns(model=pl.lit("final"), actual=9.5, weather_mode=pl.lit("none"), q50=8)
    path = tmp_path / f"out.{suffix}"
    getattr(output, f"write_{suffix}")(path)
    assert read_forecasts(path, PARIS).rows() == rows
    getattr(output.with_columns(model="target"), f"write_{suffix}")(path)
    with pytest.raises(DataError, match="several models: load, wind"):
        read_forecasts(path, PARIS)


def test_two_forecasts_for_one_time(save):
    with pytest.raises(DataError, match="line 3: 'a' has another forecast"):
        read_forecasts(save("time,a\n2024-01-01 01:00,1\n2024-01-01 01:00,2\n"), PARIS)


EVENTS = [
    ("Strike", None, None, utc("03-29 23:00"), utc("03-31 22:00"), "feature", utc("03-02 23:00")),
    ("Outage", "007", "load", utc("02-01 07:30"), utc("02-01 23:00"), "exclude", None),
    ("Fair", None, None, utc("05-03 22:00"), utc("05-04 22:00"), "keep", None),
]


def test_events_as_typed(save):
    text = (
        "Event;Zone;Target;From;To;Use;Announced;Remarks\n"
        "Strike;All;;30/03/2024;31/03/2024;;02/03/2024;long\n"
        "Outage;007;load;1/2/2024 8:30;2024-02-02 00:00;Exclude\n"
        "Fair;;;4 May 2024;;keep\n"
    )
    assert read_events(save(text), PARIS).rows() == EVENTS
    empty = read_events(save("name,start,end\n"), PARIS)
    assert empty.is_empty() and empty.schema == read_events(save(text), PARIS).schema


def test_events_in_a_workbook(tmp_path):
    rows = [
        ["name", "node", "target", "start", "end", "use", "announced"],
        ["Strike", "", "", datetime(2024, 3, 30), datetime(2024, 3, 31), "", datetime(2024, 3, 2)],
        ["Outage", "007", "load", datetime(2024, 2, 1, 8, 30), datetime(2024, 2, 2), "exclude"],
        ["Fair", "", "", datetime(2024, 5, 4), "", "keep"],
    ]
    with xlsxwriter.Workbook(tmp_path / "e.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    assert read_events(tmp_path / "e.xlsx", PARIS).rows() == EVENTS


def test_events_with_dates_and_times_apart(save):
    text = "name,start date,start time,end date,end time\nCut,2024-02-01,08:30,2024-02-01,\n"
    assert read_events(save(text), PARIS).select("start", "end").rows() == [EVENTS[1][3:5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,start,end\nCut,2024-02-03,2024-02-01\n", "line 2: 'Cut' needs an end that is after"),
        ("name,start\nCut,2024-02-03 08:00\n", "needs an end"),
        ("name,start,use\nCut,2024-02-03,exlude\n", "Did you mean 'exclude'"),
        ("name,start,anounced\nCut,2024-02-03,\n", "did you mean 'announced'"),
        ("name,start\nCut,02/03/2024\n", "line 2: '02/03/2024' may be"),
        ("name,start\nCut,tomorrow\nFair,2024-02-03\n", "line 2: 'tomorrow'"),
    ],
)
def test_faulty_events(save, text, message):
    with pytest.raises(DataError, match=message):
        read_events(save(text), PARIS)


def test_side_files_spell_nodes_like_the_data(save):
    path, nodes = save("name,start,node,group,forecast\nCut,2024-02-03,NORTH.,Coast,1\n"), ["North", "South"]
    assert read_groups(path, nodes) == {"Coast": ("North",)}
    assert (
        read_events(path, PARIS, nodes)["node"][0] == read_forecasts(path, PARIS, nodes)["node"][0] == "North"
    )
    for read in (lambda: read_groups(path, ["Norths"]), lambda: read_events(path, PARIS, ["Norths"])):
        with pytest.raises(DataError, match=r"line 2: the data has no node .* Did you mean 'Norths'"):
            read()
