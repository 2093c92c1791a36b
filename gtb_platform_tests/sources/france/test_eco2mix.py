import json
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gtb_platform.errors import DataError
from gtb_platform.sources.france import read_series, read_series_file

HEADER = "Périmètre\tNature\tDate\tHeures\tConsommation\tThermique\tEolien\tSolaire\t"
DEFINITIVE, CONSOLIDATED, REAL_TIME = "Données définitives", "Données consolidées", "Données temps réel"


def rte_text(day, loads=None, area="Bretagne", nature=DEFINITIVE):
    """A day as RTE writes it: 96 rows wider than the header. The load is 1000 + the quarter-hour's index."""
    lines = [HEADER]
    for quarter in range(96):
        clock = f"{quarter // 4:02}:{quarter % 4 * 15:02}"
        figures = f"{(loads or {}).get(clock, 1000 + quarter)}\t7\t-1\t-"
        measured = quarter % 2 == 0 or nature == REAL_TIME
        lines.append("\t".join([area, nature, day, clock, figures if measured else "\t\t\t", "ND", "ND", ""]))
    return "\n".join([*lines, "RTE ne pourra être tenu responsable", ""])


def save(path, text):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data.xls", text.encode("latin-1"))
    else:
        path.write_bytes(text.encode("latin-1"))
    return path


def load_at(reading, stamp, node="Bretagne"):
    panel = reading.panel
    return panel.values["load"][list(panel.times).index(np.datetime64(stamp)), panel.nodes.index(node)]


def test_a_day_is_laid_on_twelve_regions_in_utc(tmp_path):
    reading = read_series(
        [save(tmp_path / "a.zip", rte_text("2019-01-15", {"00:30": "ND"}, "Ile-de-France"))]
    )
    panel = reading.panel
    assert (len(panel), len(panel.nodes), panel.nodes[0]) == (48, 12, "Île-de-France")
    assert panel.start == np.datetime64("2019-01-14T23:00")
    np.testing.assert_array_equal(panel.values["load"][:3, 0], [1000, np.nan, 1004])
    assert (panel.values["wind"][:, 0] == -1).all()
    assert np.isnan(panel.values["solar"]).all() and np.isnan(panel.values["load"][:, 1:]).all()


def test_spring_filler_is_dropped(tmp_path):
    reading = read_series([save(tmp_path / "a.xls", rte_text("2019-03-31"))])
    assert len(reading.panel) == 46 and reading.conflicts.is_empty()
    assert [load_at(reading, f"2019-03-31T{clock}") for clock in ("00:30", "01:00")] == [1006, 1012]


def test_autumns_repeated_hour_is_the_second(tmp_path):
    reading = read_series([save(tmp_path / "a.xls", rte_text("2019-10-27"))])
    assert len(reading.panel) == 50
    assert np.isnan(load_at(reading, "2019-10-27T00:00")) and load_at(reading, "2019-10-27T01:00") == 1008


@pytest.mark.parametrize("order", [1, -1])
def test_the_most_final_version_wins_without_conflict(tmp_path, order):
    versions = {
        DEFINITIVE: {"01:00": 1, "02:00": "ND", "03:00": "ND"},
        CONSOLIDATED: {"01:00": 2, "02:00": 2, "03:00": "ND"},
        REAL_TIME: {"01:00": 3, "02:00": 3, "03:00": 3},
    }
    files = [
        save(tmp_path / f"{number}.xls", rte_text("2019-01-15", loads, nature=nature))
        for number, (nature, loads) in enumerate(versions.items())
    ]
    reading = read_series(files[::order])
    assert [load_at(reading, f"2019-01-15T0{hour}:00") for hour in range(3)] == [1, 2, 3]
    assert reading.conflicts.is_empty() and any("Real-time" in note for note in reading.notes)


def test_two_values_of_one_nature_conflict(tmp_path):
    first = save(tmp_path / "a.xls", rte_text("2019-01-15"))
    reading = read_series([first, save(tmp_path / "b.xls", rte_text("2019-01-15", {"01:00": 5}))])
    assert reading.conflicts.rows() == [("load", "Bretagne", datetime(2019, 1, 15, tzinfo=UTC))]
    assert np.isnan(load_at(reading, "2019-01-15T00:00"))


def test_real_time_keeps_its_published_half_hours(tmp_path):
    path = save(tmp_path / "a.xls", rte_text("2019-01-15", nature=REAL_TIME))
    assert read_series_file(path).filter(variable="load").height == 96
    assert read_series([path]).panel.values["load"][:, 7].tolist() == list(range(1000, 1096, 2))


RESAVES = {
    "semicolons": lambda text: text.replace("\t", ";").encode("latin-1"),
    "utf-8 with a title": lambda text: ("Export\n\n" + text).encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\tND\tND\t", "").encode("utf-16"),
    "day first": lambda text: text.replace("2019-01-15", "15/01/2019").encode(),
    "month first": lambda text: text.replace("2019-01-15", "1/15/2019").encode(),
    "thousands": lambda text: text.replace("\t10", "\t1\u202f0").replace("\t1\u202f0:", "\t10:").encode(),
    "upper case": lambda text: text.upper().replace("\n", "\r\n").encode(),
}


@pytest.mark.parametrize("name", RESAVES)
def test_a_resaved_file_reads_the_same(tmp_path, name):
    text = rte_text("2019-01-15")
    (tmp_path / "b.csv").write_bytes(RESAVES[name](text))
    assert read_series_file(tmp_path / "b.csv").equals(read_series_file(save(tmp_path / "a.xls", text)))


def test_a_workbook_reads_the_same(tmp_path):
    path = save(tmp_path / "a.xls", rte_text("2019-01-15"))
    table = pl.read_csv(path.read_text("latin-1").encode(), separator="\t", truncate_ragged_lines=True)
    table[:, :8].with_columns(pl.col("Date").str.to_date()).write_excel(tmp_path / "a.xlsx")
    assert read_series_file(tmp_path / "a.xlsx").equals(read_series_file(path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rte_text("2019-01-15", {"01:00": "about 5"}), "line 6: 'about 5'"),
        (rte_text("01/02/2019"), "may be 2019-02-01 or 2019-01-02"),
        (rte_text("2019-01-15", area="Corse"), "'Corse' is none of"),
        (rte_text("2019-01-15").replace("01:00", "25:61"), "line 6: '25:61'"),
        (rte_text("2019-01-15", nature="final"), "'final' is none of: Données temps réel, "),
        ("<html>Not found</html>\n", "has no header"),
        (HEADER + "\n", "holds no values"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=rf"a\.xls.*{message}"):
        read_series([save(tmp_path / "a.xls", text)])


def test_a_cut_download_is_named(tmp_path):
    path = save(tmp_path / "a.zip", rte_text("2019-01-15"))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DataError, match=r"a\.zip cannot be read"):
        read_series([path])


def test_a_header_only_file_among_good_ones_is_recorded(tmp_path):
    empty = save(tmp_path / "b.xls", HEADER + "\n")
    assert read_series([save(tmp_path / "a.xls", rte_text("2019-01-15")), empty]).empty_files == (str(empty),)


def test_no_files_says_what_to_fetch():
    with pytest.raises(DataError, match=r"Annuel-Definitif.*odre\.opendatasoft\.com.*--input"):
        read_series([])


def test_odre_json_with_chosen_fields(tmp_path):
    records = [
        {
            "code_insee_region": "53",
            "date_heure": "2024-10-27T02:00:00+02:00",
            "consommation": 5,
            "eolien": "ND",
        },
        {
            "code_insee_region": "53",
            "date_heure": "2024-10-27T02:00:00+01:00",
            "consommation": 6,
            "eolien": 2,
        },
    ]
    (tmp_path / "a.json").write_text(json.dumps({"total_count": 2, "results": records}))
    rows = read_series_file(tmp_path / "a.json").select("variable", pl.col("time").dt.hour(), "value").rows()
    assert rows == [("load", 0, 5), ("load", 1, 6), ("wind", 1, 2)]


def test_real_regions_add_up_to_the_national_file(shared):
    reading = read_series(sorted((shared / "france/rte").glob("*2018.zip")))
    assert reading.panel.values["load"].shape == (17_520, 12)
    assert np.isnan(reading.panel.values["load"]).sum() == 2 * 12
    for variable, values in reading.panel.values.items():
        np.testing.assert_allclose(
            values.sum(1), reading.published.values[variable][:, 0], rtol=0.005, atol=12
        )
    error = reading.published.values["load_forecast"] / reading.published.values["load"] - 1
    assert 0.005 < np.nanmean(np.abs(error)) < 0.03


def test_real_spreadsheet_copy_equals_its_zip(shared):
    copy = read_series_file(shared / "formats/rte_spreadsheet-resaved_PACA_2017.csv")
    original = read_series_file(shared / "france/rte/eCO2mix_RTE_PACA_Annuel-Definitif_2017.zip")
    assert copy.filter(pl.col("variable") != "solar").equals(original.filter(pl.col("variable") != "solar"))
    # The copy has -1 for solar at a few dusks and dawns where the zip has 0.
    np.testing.assert_allclose(copy["value"], original["value"], atol=1)


def test_real_odre_csv_agrees_with_pandas(shared):
    path = shared / "formats/odre_regional-cons-def_labels_Hauts-de-France_2024.csv"
    table = pd.read_csv(path, sep=";", usecols=["Date - Heure", "Consommation (MW)"]).drop_duplicates()
    expected = dict(zip(pd.to_datetime(table.iloc[:, 0], utc=True), table.iloc[:, 1], strict=True))
    assert dict(read_series_file(path).filter(variable="load").select("time", "value").rows()) == expected


@pytest.mark.parametrize(
    ("name", "node", "stamp", "load"),
    [
        ("eCO2mix_RTE_Bretagne_Annuel-Definitif_2020.zip", "Bretagne", "2019-12-31T23:00Z", 3595),
        ("eCO2mix_RTE_Bretagne_En-cours-Consolide.zip", "Bretagne", "2020-12-31T23:30Z", 3968),
        ("eCO2mix_RTE_Bretagne_En-cours-TR.zip", "Bretagne", "2022-05-31T22:15Z", 2245),
        ("eCO2mix_RTE_Ile-de-France_Annuel-Definitif_2013.zip", "Île-de-France", "2012-12-31T23:30Z", 9134),
        ("odre_national-tr.parquet", "total", "2024-12-31T23:30Z", 62870),
        ("odre_regional-cons-def_snake-case_excerpt.csv", "Auvergne-Rhône-Alpes", "2023-06-21T21:30Z", 6039),
        ("odre_regional-tr_api-v2.1_records_Bretagne.json", "Bretagne", "2026-11-11T07:45Z", 2058),
        ("odre_regional-tr_records-array_2025.json", "Nouvelle-Aquitaine", "2025-02-20T09:30Z", 5032),
    ],
)
def test_real_shapes(shared, name, node, stamp, load):
    frame = read_series_file(shared / "formats" / name)
    assert (
        frame.filter(variable="load", node=node, time=datetime.fromisoformat(stamp))["value"].item() == load
    )
