import json
from datetime import UTC, datetime

import pytest

from gtb_platform.errors import DataError
from gtb_platform.sources.open_meteo import parse_reply, read_open_meteo_file

REPLY = {
    "latitude": 48.5,
    "longitude": -1.25,
    "utc_offset_seconds": 3600,
    "hourly_units": {"temperature_2m": "°F", "wind_speed_10m": "km/h", "cloud_cover": "%"},
    "hourly": {
        "time": ["2025-03-30T01:00", "2025-03-30T02:00"],
        "temperature_2m": [50, 32.0],
        "wind_speed_10m": [36, None],
        "cloud_cover": [25, None],
    },
}
TEXT = json.dumps(REPLY)
CSV = """location_id,latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
0,48.5,-1.25,43.0,0,GMT,GMT
1,43.0,5.0,2.0,0,GMT,GMT

location_id,time,temperature_2m (°C),wind_speed_10m (kn)
0,2026-01-10T00:00,3.8,NaN
1,2026-01-10T00:00,9.5,10
"""


def test_units_and_one_offset_across_a_clock_change():
    frame = parse_reply(TEXT.encode(), "reply")
    assert frame["node"].unique().to_list() == ["48.500N 1.250W"]
    assert frame["value"].to_list() == pytest.approx([10, 0, 10, 0.25], abs=1e-6)
    assert frame["time"][:2].to_list() == [datetime(2025, 3, 30, hour, tzinfo=UTC) for hour in (0, 1)]


def test_csv_with_several_places_named_in_the_order_asked():
    frame = parse_reply(CSV.encode(), "reply", ["west", "south"])
    assert frame["node"].to_list() == ["west", "south", "south"]
    assert frame["value"].to_list() == pytest.approx([3.8, 9.5, 5.1444], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-20], "not a whole hourly reply"),
        ("", "not a whole hourly reply"),
        (TEXT.replace("[36, null]", "[36]"), "not a whole hourly reply"),
        (TEXT.replace("km/h", "Bft"), "wind_speed_10m in 'Bft'"),
        (TEXT.replace('"hourly"', '"daily"'), "lacks 'hourly'"),
        ('{"error": true, "reason": "Limit exceeded"}', "Limit exceeded"),
        (f"[{TEXT}, {TEXT}]", "2 places, where 1"),
    ],
    ids=range(7),
)
def test_bad_replies(text, message):
    with pytest.raises(DataError, match=message):
        parse_reply(text.encode(), "reply", ["one"])


@pytest.mark.parametrize(
    ("name", "places", "stamp", "temperature"),
    [
        ("meteo_paris_hourly_20260213_144038.json", 1, "2025-11-14T23:00Z", 14.0),
        ("open_meteo_multi_location.json", 2, "2025-12-08T23:00Z", 12.3),
        ("open-meteo-48.82N2.29E43m.csv", 1, "2026-01-10T00:00Z", 3.8),
    ],
)
def test_real_replies(shared, name, places, stamp, temperature):
    frame = read_open_meteo_file(shared / "formats" / name)
    assert frame["node"].n_unique() == places
    assert frame["time"][0] == datetime.fromisoformat(stamp) and frame["value"][0] == pytest.approx(
        temperature
    )
