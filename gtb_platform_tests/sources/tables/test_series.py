from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gtb_platform.errors import DataError
from gtb_platform.sources.tables import grid, table
from gtb_platform.sources.tables.frames import as_polars
from gtb_platform.sources.tables.guess import guess
from gtb_platform.sources.tables.series import files, read_series, read_weather
from gtb_platform.study.data import DataSettings

TIMES = [datetime(2024, 1, 15) + timedelta(hours=hour) for hour in range(48)]
NODES = ("007", "North")
VALUES = np.arange(96.0).reshape(48, 2) - 5
POINTS = [(time, node, VALUES[t, n]) for t, time in enumerate(TIMES) for n, node in enumerate(NODES)]
LONG = [["time", "zone", "load"], *POINTS]
WIDE = [["time", *NODES], *([time, *row] for time, row in zip(TIMES, VALUES, strict=True))]
DAYS = [[node, TIMES[t].date(), *VALUES[t : t + 24, n]] for n, node in enumerate(NODES) for t in (0, 24)]


def by_hour(headings):
    return [["zone", "date", *headings], *DAYS]


LAYOUTS = {
    "long": LONG,
    "unsorted, with duplicates": [LONG[0], *POINTS[::-1], *POINTS[:5]],
    "wide": WIDE,
    "wide, with an index and remarks": [
        ["", *WIDE[0], "Remarks", "weekday"],
        *([index, *row, "ok", 1] for index, row in enumerate(WIDE[1:])),
    ],
    "date and time": [["Time", "Date", "zone", "load"], *([t.time(), t.date(), n, v] for t, n, v in POINTS)],
    "date parts": [
        ["hour", "day", "month", "year", "zone", "load"],
        *([t.hour, t.day, t.month, t.year, n, v] for t, n, v in POINTS),
    ],
    "a date beside the stamp": [["date", "date_heure", *LONG[0][1:]], *([p[0].date(), *p] for p in POINTS)],
    "start and end": [["end", "start", *LONG[0][1:]], *([p[0] + timedelta(hours=1), *p] for p in POINTS)],
    "up to 24:00": [LONG[0], *([f"{t.date()} {t.hour + 1}:00", n, v] for t, n, v in POINTS)],
    "h1 to h24": by_hour(f"h{hour + 1}" for hour in range(24)),
    "0 to 23": by_hour(range(24)),
    "01:00 to 00:00": by_hour(f"{(hour + 1) % 24:02}:00" for hour in range(24)),
    "ranges": by_hour(f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)),
}


def check(reading, variable="load"):
    panel = reading.panel
    assert (panel.start, panel.step, panel.nodes) == (np.datetime64(TIMES[0]), np.timedelta64(1, "h"), NODES)
    np.testing.assert_array_equal(panel.values[variable], VALUES)
    assert reading.conflicts.is_empty()


def extended(rows, heading, cell):
    return [[*rows[0], heading], *([*row, cell(row)] for row in rows[1:])]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_one_panel_and_are_guessed(read, save, layout):
    rows = LAYOUTS[layout]
    check(read(rows, node="zone" if "zone" in rows[0] else None))
    check(read_series(DataSettings(**guess(save(rows)))))


def test_conflicts_are_left_missing_across_chunks(read, monkeypatch):
    for module in (grid, table):
        monkeypatch.setattr(module, "CHUNK", 7)
    reading = read([*LONG, (TIMES[1], "North", 1234), POINTS[3]], node="zone")
    expected = VALUES.copy()
    expected[1, 1] = np.nan
    np.testing.assert_array_equal(reading.panel.values["load"], expected)
    assert reading.conflicts.select("node", pl.col("time").dt.hour()).rows() == [("North", 1)]


def test_gaps_and_late_nodes_stay_missing(read):
    kept = [p for p in POINTS if p[0] != TIMES[30] and (p[1] == "007" or p[0] >= TIMES[10])]
    missing = np.isnan(read([LONG[0], *kept], node="zone").panel.values["load"])
    assert [list(np.flatnonzero(column)) for column in missing.T] == [[30], [*range(10), 30]]


def test_a_meter_that_is_mostly_offline_is_not_dropped(read):
    rows = extended(WIDE, "late", lambda row: 7 if row[0] == TIMES[-1] else "offline")
    with pytest.raises(DataError, match="line 2: 'offline' in column 'late'"):
        read(rows)
    assert read(rows, missing="offline").panel.values["load"][-1, 2] == 7


def test_spellings_of_a_node_join_unless_they_overlap(read):
    check(read([*LONG[:-1], (TIMES[-1], "NORTH", VALUES[-1, 1])], node="zone"))
    assert read([*LONG, (TIMES[0], "NORTH", 1)], node="zone").panel.nodes == ("007", "NORTH", "North")


def test_a_total_is_published_or_refused(read):
    reading = read(extended(WIDE, "TOTAL", lambda row: sum(row[1:])))
    check(reading)
    assert reading.published.nodes == ("total",)
    np.testing.assert_array_equal(reading.published.values["load"][:, 0], VALUES.sum(axis=1))
    check(read([*LONG, *((row[0], "Total", sum(row[1:])) for row in WIDE[1:])], node="zone"))
    other = extended(WIDE, "Total", lambda row: 1.1 * sum(row[1:]))
    with pytest.raises(DataError, match="'Total' is not the sum"):
        read(other)
    check(read(other, ignore="total"))


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (LONG, {"targets": "load"}, r"line \d: another row has the same time.*data\.node"),
        (LONG, {"node": "zones"}, "Did you mean 'zone'"),
        (LONG, {"node": "zone", "targets": "laod"}, "Did you mean 'load'"),
        (LONG, {"node": "zone", "targets": ["load", "wind"]}, "no column 'wind'"),
        (LONG[:1], {"node": "zone"}, "no rows"),
        ([*WIDE, ["2024-01-15 03:20", 1, 1]], {}, "line 50: 2024-01-15 03:20 is off the step of 1 hour"),
        ([*WIDE, ["2042-01-15 03:00", 1, 1]], {}, "line 50: 2042-01-15 03:00 lies years from"),
        ([*WIDE[:3], ["", 1, 1], *WIDE[3:]], {}, "line 4: this row has values, but 'time' is empty"),
        ([["time", "a"], *([f"2024-01-01 00:0{m}", 1] for m in range(5))], {}, "step of 1 minute"),
        ([["time", "a"], *([f"2024-0{m}-01", 1] for m in range(1, 6))], {}, "step of 31 days"),
        (extended(WIDE, "Temp (C)", lambda row: 3), {}, "would be summed as a node"),
        (extended(WIDE, "North", lambda row: 3), {}, "more than one column is named 'North'"),
        ([row[1:] for row in by_hour(range(24))[:3]], {}, r"data\.layout"),
        ([WIDE[0], *([time, "", ""] for time in TIMES)], {}, "no values"),
    ],
)
def test_faults_name_their_cause(read, rows, settings, message):
    with pytest.raises(DataError, match=message):
        read(rows, **settings)


def test_several_files_and_input_folders(save, tmp_path):
    first = save(WIDE[:30], "own [1]/2023.csv")
    later = save([WIDE[0], *WIDE[25:]], "input/2024.CSV")
    others = [
        save("name,start\nFair,2024-01-15\n", "input/events.csv"),
        save([["time", "x"], *([t, 1] for t in TIMES)], "input/x.csv"),
    ]
    settings = DataSettings(path=[first.parent / "20*.csv", later.parent])
    check(read_series(settings))
    assert set(files(settings)) == {first, later, *others}
    assert len(read_series(DataSettings(path=[tmp_path / "2024.CSV", later.parent])).panel) == 24
    with pytest.raises(DataError, match=r"Did you mean '2023\.csv'"):
        files(DataSettings(path=first.with_name("2032.csv")))


def test_a_file_per_node(save):
    paths = [
        save([["time", "kWh"], *((t, v) for t, n, v in POINTS if n == node)], f"{node}.csv") for node in NODES
    ]
    check(read_series(DataSettings(path=paths, node="<file>")))


def test_weather_and_coordinates_in_the_same_table(save):
    rows = extended(extended(LONG, "TMP", lambda row: row[2]), "lat", lambda row: len(row[1]))
    path = save(extended(rows, "lon", lambda row: 350))
    settings = DataSettings(path=path, node="zone", known_ahead="tmp", temperature="tmp")
    check(read_weather(settings), "temperature")
    assert read_series(settings).panel.coordinates.tolist() == [[3, -10], [5, -10]]
    assert read_weather(DataSettings(path=path, node="zone")) is None


def test_weather_beside_a_column_per_node(save):
    settings = DataSettings(path=save(extended(WIDE, "temp", lambda row: 3)), known_ahead="temp")
    check(read_series(settings))
    assert read_weather(settings).panel.nodes == ("site",)
    header = ["time", *(f"{node}_{name}" for name in ("load", "temp") for node in NODES)]
    settings = DataSettings(path=save([header, *([*row, *row[1:]] for row in WIDE[1:])]), known_ahead="temp")
    check(read_series(settings))
    check(read_weather(settings), "temperature")


def test_stations_in_a_table_apart(save):
    weather = {
        "path": save([["time", "Orly", "Lyon"], *([time, 1, 2] for time in TIMES[::3])], "weather.csv"),
        "coordinates": save("station;lat;lon\nORLY;48,717;2,384\nLyon;45,726;5,078\n", "stations.csv"),
    }
    settings = DataSettings(path=save(WIDE).parent, known_ahead="temperature", weather=weather)
    check(read_series(settings))
    panel = read_weather(settings).panel
    assert (panel.nodes, panel.step) == (("Lyon", "Orly"), np.timedelta64(3, "h"))
    assert panel.coordinates.tolist() == [[45.726, 5.078], [48.717, 2.384]]
    assert len(files(settings)) == 3
    save("station,lat,lon\nOrly,48,2\n", "stations.csv")
    with pytest.raises(DataError, match="but not Lyon"):
        read_weather(settings)
    save("station,lat,lon\nOrly,,\n", "stations.csv")
    with pytest.raises(DataError, match="holds no coordinates"):
        read_weather(settings)


def test_frames_and_parquet(tmp_path):
    def from_frame(frame, settings):
        settings = settings.model_copy(update={"path": (tmp_path / "frame.parquet",)})
        as_polars(frame).write_parquet(settings.path[0])
        return read_series(settings), read_weather(settings)

    wide = pd.DataFrame(VALUES, pd.DatetimeIndex(TIMES, tz="UTC").tz_convert("Asia/Kolkata"), NODES)
    check(from_frame(wide, DataSettings())[0])
    long = pl.DataFrame(POINTS, LONG[0], orient="row").with_columns(temperature=pl.col("load"))
    settings = DataSettings(path=tmp_path / "t.parquet", node="zone", known_ahead="temperature")
    for frame in (long, long.to_pandas(), long.to_pandas().set_index(["time", "zone"])):
        series, weather = from_frame(frame, settings)
        check(series)
        check(weather, "temperature")
    apart = long.with_columns(
        date=pl.col("time").dt.date(), time=pl.col("time") - pl.col("time").dt.truncate("1d")
    )
    check(from_frame(apart, settings)[0])
    long.write_parquet(settings.path[0])
    check(read_series(settings))
    wide.to_parquet(settings.path[0])
    check(read_series(DataSettings(**guess(settings.path[0]))))


def test_gefcom_as_published(shared):
    folder = shared / "panels" / "gefcom2012"
    settings = DataSettings(
        path=folder / "Load_history.csv.zip",
        node="zone_id",
        known_ahead=["temperature"],
        weather={"path": folder / "temperature_history.csv.zip", "node": "station_id"},
        country="US",
    )
    for reading, path in (
        (read_series(settings), settings.path),
        (read_weather(settings), settings.weather.path),
    ):
        panel, rows = reading.panel, pd.read_csv(path[0], thousands=",")
        (values,) = panel.values.values()
        assert panel.start == np.datetime64("2004-01-01") and len(panel.nodes) == rows.iloc[:, 0].nunique()
        for node, own in rows.groupby(rows.columns[0]):
            expected = own.iloc[:, 4:].to_numpy().ravel()
            np.testing.assert_array_equal(values[:, panel.nodes.index(str(node))], expected[: len(panel)])
            assert np.isnan(expected[len(panel) :]).all()


def test_swiss_meters(shared):
    path = shared / "panels" / "swiss_households.csv.gz"
    panel = read_series(DataSettings(path=path, timezone="Europe/Zurich", country="CH")).panel
    assert (panel.start, panel.step) == (np.datetime64("2018-10-28T23:00"), np.timedelta64(15, "m"))
    assert len(panel.nodes) == 537
    np.testing.assert_allclose(panel.values["load"], pd.read_csv(path)[list(panel.nodes)], rtol=1e-6)
