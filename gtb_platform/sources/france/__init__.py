"""French regional load, wind and solar (RTE, ODRE) and station weather (Météo-France's SYNOP)."""

from gtb_platform.sources.france.eco2mix import read_series, read_series_file
from gtb_platform.sources.france.files import find_files, identify, read_file
from gtb_platform.sources.france.places import REGIONS, STATIONS
from gtb_platform.sources.france.synop import read_weather, read_weather_file

__all__ = [
    "REGIONS",
    "STATIONS",
    "find_files",
    "identify",
    "read_file",
    "read_series",
    "read_series_file",
    "read_weather",
    "read_weather_file",
]
