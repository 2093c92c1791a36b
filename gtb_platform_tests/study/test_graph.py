import pytest
from pydantic import ValidationError

from gtb_platform.study.graph import GraphSettings


@pytest.mark.parametrize(
    ("given", "method", "neighbours"),
    [
        ("DTW", "dtw", 3),
        ("my.graphs:Rivers", "my.graphs:Rivers", 3),
        ({"threshold": 0.5}, "default", None),
        ({"threshold": 0.5, "neighbours": 2}, "default", 2),
        ({"path": "lines.csv"}, "supplied", None),
    ],
)
def test_shorthands_survive_a_round_trip(given, method, neighbours):
    settings = GraphSettings.model_validate(given)
    assert (settings.method, settings.neighbours) == (method, neighbours)
    assert GraphSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("corelation", "Did you mean 'correlation'"),
        ({"neighbors": 2}, "Did you mean 'neighbours'"),
        ({"candidates": ["dwt"]}, "Did you mean 'dtw'"),
        ({"candidates": ["auto"]}, "own candidates"),
        ({"of": "shuffled"}, "cannot be 'shuffled'"),
        ("supplied", "needs 'path'"),
        ({"method": "shuffled", "of": "supplied"}, "needs 'path'"),
        ({"neighbours": 0}, "greater than"),
    ],
)
def test_faults_are_named(given, cause):
    with pytest.raises(ValidationError, match=cause):
        GraphSettings.model_validate(given)
