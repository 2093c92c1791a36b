from datetime import date, time, timedelta

import pytest

from gtb_platform.errors import StudyError
from gtb_platform.study.loading import changed, load_study, study_named

STUDY = """\
name: zones
data:
  path: zones.csv
  targets: [demand]
  timezone: Europe/Oslo
  country: NO
test: 2016-01-31..2016-12-31
origin: 10:00
windows:
  warmup: 30d
models:
  - ridge
  - model: GCNConv
    seeds: 2
"""


@pytest.fixture
def load(tmp_path):
    def load(text=STUDY, changes=(), encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return load_study(tmp_path / "study.yaml", changes)

    return load


def test_values_mean_what_a_person_means(load, tmp_path):
    study = load()
    assert (study.data.country, study.origin, study.windows.warmup) == ("NO", time(10), timedelta(days=30))
    assert study.test == (date(2016, 1, 31), date(2016, 12, 31))
    assert study.data.path == (tmp_path / "zones.csv",)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("name:", "\ufeffname:"),
        (": ", ":\xa0"),
        ("\n  ", "\n\xa0\xa0"),
        ("origin:", "description:\nseed:\ngraph:\norigin:"),
        ("seeds: 2", "seeds: 2\n    options:"),
        ("2016-01-31..2016-12-31", "31/01/2016 .. 12/31/2016"),
        ("2016-01-31..2016-12-31", "[2016/1/31, 31 December 2016]"),
        ("2016-12-31", "2016"),
        ("10:00", "10h00"),
        ("30d", "720 hours"),
        ("Europe/Oslo", "europe/oslo"),
    ],
)
def test_other_spellings_give_the_same_study(load, old, new):
    assert load(STUDY.replace(old, new)).model_dump() == load().model_dump()


def test_utf_16_gives_the_same_study(load):
    assert load(encoding="utf-16") == load()


LAUGHS = "a: &a [x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join(['*' + old] * 9)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("windows:", "window:", "unknown setting 'window'. Did you mean 'windows'"),
        ("targets:", "target:", "data: unknown setting 'target'. Did you mean 'targets'"),
        ("seeds: 2", "seed: 2", "models.1: unknown setting 'seed'. Did you mean 'seeds'"),
        ("seeds: 2", "seeds: 101", "models.1.seeds: .* 100"),
        ("warmup: 30d", "length: quater", "windows.length: .*Did you mean 'quarter'"),
        ("Europe/Oslo", "Europe/Olso", "data.timezone: .*Did you mean 'Europe/Oslo'"),
        ("30d", "30", "windows.warmup: .*with a unit"),
        ("30d", "999999d", "windows.warmup: .*50 years"),
        ("10:00", "25:00", "origin: hour"),
        ("2016-01-31", "01/02/2016", "test: '01/02/2016' can be read as more than one date"),
        ("2016-01-31", "2016-01", "test: '2016-01' can be read as more than one date"),
        ("2016-01-31", "2016-02-30", "test: '2016-02-30' is not a date"),
        ("2016-01-31", "2016-31-01", "test: '2016-31-01' is not a date"),
        ("2016-01-31", "1016-01-31", "test: .*outside the years"),
        ("2016-01-31", "2017-01-31", "test: 2017-01-31 is after 2016-12-31"),
        (" 2016-01-31..2016-12-31", "", "test: Field required"),
        ("name: zones", "name: ../zones", "name: "),
        ("origin:", "name: again\norigin:", "'name' is set twice"),
        ("  path", "\tpath", "indented with spaces"),
        ("zones.csv", "!!python/name:os.getcwd", "not valid YAML"),
        ("zones.csv", "!!int many", "not valid YAML"),
        (STUDY, "", "is not a study"),
        pytest.param("zones.csv", "[" * 5000, "deeper than 20", id="deep"),
        pytest.param("origin:", LAUGHS + "origin:", "more than 100,000 values", id="aliases"),
        pytest.param("origin:", "#" * 2**20 + "\norigin:", "over the 1 MB", id="large"),
    ],
)
def test_an_error_names_the_field_and_the_fix(load, old, new, message):
    with pytest.raises(StudyError, match=message):
        load(STUDY.replace(old, new))


def test_a_change_touches_only_what_it_names(load):
    before = load()
    after = load(changes=["network.width=128", "models.GCNConv.seeds=5", "models.gam.adapt=false"])
    assert after.network == {"width": 128}
    assert [(m.model, m.seeds, m.adapt) for m in after.models] == [
        ("ridge", 1, None),
        ("GCNConv", 5, None),
        ("gam", 1, False),
    ]
    assert after.model_dump(exclude={"network", "models"}) == before.model_dump(exclude={"network", "models"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("seed", "KEY=VALUE"),
        ("grpah.method=dtw", "Did you mean 'graph'"),
        ("data.targets.a.b=1", "no further"),
    ],
)
def test_a_wrong_change_is_named(load, change, message):
    with pytest.raises(StudyError, match=message):
        changed(load(), [change])


def test_a_study_is_found_by_its_name_past_a_broken_neighbour(load, tmp_path):
    study = load()
    (tmp_path / "z.yaml").write_text("[")
    assert study_named("zones", tmp_path) == study
    assert study_named("demo", tmp_path) == load_study("demo")
    assert study_named("other", tmp_path) is None
