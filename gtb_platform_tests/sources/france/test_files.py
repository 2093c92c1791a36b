import unicodedata

import pytest

from gtb_platform.errors import DataError
from gtb_platform.sources.france import find_files, identify, read_file


def test_files_are_found_by_name_or_header_and_once(tmp_path):
    (tmp_path / "deep").mkdir()
    files = {
        unicodedata.normalize(
            "NFD", "deep/eCO2mix_RTE_Auvergne-Rhône-Alpes_Annuel-Definitif_2019.zip"
        ): "cut",
        "export.csv": "Région;Date - Heure;Consommation (MW)\n",
        "stations.csv": "numer_sta;date;t\n",
        "mine.csv": "region,date,hour,solar,lon\n",
        "broken.zip": "not a zip",
        "broken.xlsx": "PK\x03\x04",
        "empty.json": "",
        "._export.csv": "Région;Date - Heure;Consommation (MW)\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    paths = [tmp_path.resolve() / name for name in files]
    assert find_files([tmp_path, tmp_path / "deep"]) == {"series": paths[:2], "weather": [paths[2]]}


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(DataError, match="nowhere does not exist"):
        find_files([tmp_path / "nowhere"])


def test_real_folder(shared):
    assert {role: len(paths) for role, paths in find_files([shared / "france"]).items()} == {
        "series": 13 * 6,
        "weather": 12 * 6,
    }
    unknown = [path.name for path in (shared / "formats").iterdir() if identify(path) is None]
    assert unknown == ["postes_synop.geojson"]


def test_real_error_reply_is_quoted(shared):
    with pytest.raises(DataError, match=r"error reply.*Unknown field: no_such_field"):
        read_file(shared / "formats/odre_api-v2.1_error.json")
