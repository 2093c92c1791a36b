import gzip

import numpy as np
import pandas as pd
import pytest

from gtb_platform.errors import DataError
from gtb_platform.sources.france import STATIONS, read_weather, read_weather_file

MONTHLY = """numer_sta;date;pmer;dd;ff;t;u;n;nbas;raf10;rafper;
07149;20190101060000;mq;mq;mq;mq;mq;101;9;mq;mq;
07149;20190101000000;101320;270;4.5;283.15;80;100;2;7.0;9.5;
07149;20190101000000;101320;270;4.5;283.15;80;100;2;7.0;9.5;
61968;20190101000000;101000;90;1.0;300.15;70;mq;mq;mq;mq;
"""
YEARLY = """geo_id_wmo;reference_time;validity_time;pmer;dd;ff;t;u;n;nbas;raf10;rafper
7149;2019-01-01T06:10:00Z;2019-01-01T06:00:00Z;;;;;;101;9;;
7149;2019-01-01T00:10:00Z;2019-01-01T00:00:00Z;101320;270;4,5;283,15;80;100;2;7;9,5
7149;2019-01-01T01:10:00Z;2019-01-01T01:00:00Z;;;;280;;;;;
"""


@pytest.mark.parametrize("text", [MONTHLY, YEARLY], ids=["monthly", "yearly"])
def test_units_and_gaps(tmp_path, text):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    reading = read_weather([tmp_path / "a.csv.gz"])
    panel, orly = reading.panel, reading.panel.nodes.index("ORLY")
    assert panel.start == np.datetime64("2019-01-01T00:00") and panel.coordinates.shape == (40, 2)
    assert {name: values[0, orly] for name, values in panel.values.items()} == pytest.approx(
        {
            "temperature": 10,
            "humidity": 80,
            "wind_speed": 4.5,
            "wind_direction": 270,
            "wind_gust": 9.5,
            "pressure": 1013.2,
            "cloud_cover": 0.25,
        }
    )
    np.testing.assert_array_equal(panel.values["cloud_cover"][:, orly], [0.25, np.nan, 1])
    assert np.isfinite(panel.values["temperature"]).sum() == 1 and reading.conflicts.is_empty()


def test_a_header_only_file_is_recorded(tmp_path):
    (tmp_path / "a.csv").write_text(MONTHLY)
    (tmp_path / "b.csv").write_text(MONTHLY.splitlines()[0] + "\n")
    assert read_weather(sorted(tmp_path.iterdir())).empty_files == (str(tmp_path / "b.csv"),)


def test_stamps_that_a_spreadsheet_rounded_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text(MONTHLY.replace("20190101060000", "2,01901E+13"))
    with pytest.raises(DataError, match=r"line 2: '2,01901E\+13'"):
        read_weather_file(tmp_path / "a.csv")


def test_no_files_says_what_to_fetch():
    with pytest.raises(DataError, match=r"synop_<YYYY>\.csv\.gz.*--input"):
        read_weather([])


def test_stations_are_the_published_mainland_ones(shared):
    listed = pd.read_csv(shared / "france/synop/postesSynop.csv", sep=";").query("ID < 7750")
    assert [station.code for station in STATIONS] == listed["ID"].tolist()
    np.testing.assert_allclose(
        [station[2:] for station in STATIONS], listed[["Latitude", "Longitude"]], atol=1e-3
    )


@pytest.mark.parametrize("name", ["france/synop/synop.201707.csv.gz", "formats/synop.202403.csv"])
def test_real_temperatures_agree_with_pandas(shared, name):
    table = pd.read_csv(shared / name, sep=";", na_values="mq").query("numer_sta == 7149").dropna(subset="t")
    times = pd.to_datetime(table["date"].astype(str), utc=True)
    found = (
        read_weather_file(shared / name).filter(variable="temperature", node="ORLY").select("time", "value")
    )
    assert dict(found.rows()) == pytest.approx(dict(zip(times, table["t"] - 273.15, strict=True)), abs=1e-4)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: data[:10] + b"\xff" * 30 + data[40:]]
)
def test_a_damaged_download_is_named(tmp_path, damage):
    (tmp_path / "a.csv.gz").write_bytes(damage(gzip.compress(MONTHLY.encode())))
    with pytest.raises(DataError, match=r"a\.csv\.gz cannot be read"):
        read_weather_file(tmp_path / "a.csv.gz")
