from pathlib import Path

import pytest

from gtb_platform.study.data import DataSettings


def test_one_value_stands_for_a_list():
    settings = DataSettings(path="a.csv", targets="demand", missing=-999, timezone="europe/paris")
    assert (settings.path, settings.variables, settings.missing) == ((Path("a.csv"),), ("demand",), ("-999",))
    assert settings.timezone == "Europe/Paris"
    assert DataSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("given", "ahead"),
    [
        ({"known_ahead": ["wind", "Temp_C"]}, ("wind", "temperature")),
        ({"known_ahead": ["temp_min", "temperature"]}, ("temp_min", "temperature")),
        ({"known_ahead": ["attempts"]}, ("attempts",)),
        ({"known_ahead": ["T", "temp_soil"], "temperature": "T"}, ("temperature", "temp_soil")),
        ({"temperature": "T"}, ()),
    ],
)
def test_the_temperature_gets_one_name(given, ahead):
    assert DataSettings(**given).ahead == ahead


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"targets": "load", "known_ahead": "Load"}, "more than once"),
        ({"timezone": "Europe/Pariss"}, "Did you mean 'Europe/Paris'"),
        ({"weather": {"path": "w.csv"}}, "known_ahead or past_only"),
    ],
)
def test_wrong_settings(given, message):
    with pytest.raises(ValueError, match=message):
        DataSettings(**given)
