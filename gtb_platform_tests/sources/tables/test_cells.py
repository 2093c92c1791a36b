import bz2
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from xopen import xopen

from gtb_platform.errors import DataError
from gtb_platform.sources.tables import raw
from gtb_platform.sources.tables.cells import read_cells, read_table

CLEAN = "time,zone,load\n2024-01-01,Genève,1\n2024-01-02,007,2\n2024-01-03,Zürich,3\n"
CELLS = {
    "time": ["2024-01-01", "2024-01-02", "2024-01-03"],
    "zone": ["Genève", "007", "Zürich"],
    "load": ["1", "2", "3"],
}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items():
                sheet.write_row(number, 1, row)
    return path


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", ").replace("Genève", '"Genève" '),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "titles": "Load, by zone\n# note\nFrom,2024-01-01\n\n" + CLEAN,
    "units": CLEAN.replace("load\n", "load\nUTC,,MW\n"),
    "footers": CLEAN + ",,\nTotal,,6\n\nSource: the operator\n",
    "joined exports": CLEAN.replace("2024-01-03", "time,zone,load\n2024-01-03"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    **{module.__name__: module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)},
    "zip": zipped({"a/t.csv": CLEAN, "__MACOSX/a/._t.csv": "x"}),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_cells(save, form):
    assert read_cells(save(SAVED[form])).to_dict(as_series=False) == CELLS


def test_zstandard(tmp_path):
    with xopen(tmp_path / "t.csv.zst", "wb", threads=0) as stream:
        stream.write(CLEAN.encode())
    assert read_cells(tmp_path / "t.csv.zst").to_dict(as_series=False) == CELLS


def test_an_accent_far_down_a_windows_file(save):
    text = "time,zone\n" + "2024-01-01,North\n" * 20_000 + "2024-01-02,Genève\n"
    assert read_cells(save(text.encode("cp1252")))["zone"][-1] == "Genève"


def test_parquet_keeps_its_types(tmp_path):
    frame = pl.DataFrame({"time": [datetime(2024, 1, 1)], "zone": ["007"], "load": [1.5]})
    frame.write_parquet(tmp_path / "a [1].parquet")
    found = read_cells(tmp_path / "a [1].parquet")
    assert found.schema == frame.schema and found.equals(frame)


def test_workbook_sheets(tmp_path):
    rows = {0: ["Report"], 2: ["time", "load"], 3: [datetime(2024, 1, 1), 1.5], 5: [datetime(2024, 1, 2), 2]}
    table = read_table(workbook(tmp_path / "a.xlsx", {"Notes": {0: ["Read me"]}, "Data": rows}))
    assert table.frame.rows() == [("2024-01-01 00:00:00", "1.5"), ("2024-01-02 00:00:00", "2")]
    assert list(table.lines) == [4, 6]
    two = workbook(tmp_path / "b.xlsx", {"2023": rows, "2024": rows})
    with pytest.raises(DataError, match="several sheets: 2023, 2024"):
        read_table(two)
    assert read_table(two, "2024").frame.equals(table.frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("2024-01-01,1\n2024-01-02,2\n2024-01-03,3\n", "no row of column names"),
        (CLEAN.replace("007,2", "007,2,500"), "line 3: '500' lies past"),
        (CLEAN.replace("007", '"007'), "line 3: a quote is never closed"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (b"PAR1 and no more", "damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_faulty_files_get_a_message(save, content, message):
    with pytest.raises(DataError, match=message):
        read_cells(save(content))


@pytest.mark.parametrize(
    "pack", [str.encode, lambda t: gzip.compress(t.encode()), lambda t: zipped({"a": t})]
)
def test_the_limit_applies_to_the_unpacked_size(save, monkeypatch, pack):
    monkeypatch.setattr(raw, "MAX_BYTES", 2000)
    with pytest.raises(DataError, match="limit of 2,000 bytes"):
        read_cells(save(pack(CLEAN * 100)))


def test_a_stray_cell_in_a_far_corner_is_refused(tmp_path):
    rows = {0: ["time", "load"], 1_000_000: [None] * 15_000 + ["x"]}
    with pytest.raises(DataError, match="stray cell"):
        read_cells(workbook(tmp_path / "a.xlsx", {"Data": rows}))
