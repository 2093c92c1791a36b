from datetime import UTC, datetime

import polars as pl
import pytest

from gtb_platform_tests.grids import grid_frame

KEYS = ["variable", "node", "time"]


def test_a_table_in_local_time_comes_out_in_utc_with_its_gap_named(gtb, tmp_path):
    gap = pl.col("time").is_between(datetime(2023, 2, 1, tzinfo=UTC), datetime(2023, 2, 1, 4, tzinfo=UTC))
    frame = grid_frame(nodes=2).filter(~(gap & (pl.col("zone") == "z1")))
    local = pl.col("time").dt.convert_time_zone("Europe/Paris").dt.strftime("%d/%m/%Y %H:%M")
    frame.with_columns(local).write_csv(tmp_path / "grid.csv", separator=";")
    out = tmp_path / "out.parquet"
    status, printed = gtb("inspect", tmp_path / "grid.csv", "--set", "timezone=Europe/Paris", "--out", out)
    assert status == 0 and "2 nodes (z0, z1)" in printed and "FAILED, completeness" in printed
    assert "Gaps in demand: 1, of 5 steps. Longest: 5 from 2023-02-01T00:00 (z1)" in printed
    expected = frame.rename({"zone": "node"}).unpivot(index=["node", "time"]).sort(KEYS)
    written = pl.read_parquet(out).sort(KEYS)
    assert written.columns == [*KEYS, "value"] and written[KEYS].equals(expected[KEYS])
    assert written["value"].to_numpy() == pytest.approx(expected["value"].to_numpy(), rel=1e-6)


def test_a_false_zero_is_written_only_with_raw(gtb, tmp_path):
    rows = [
        f"Bretagne;Données définitives;2019-01-10;{step // 2:02}:{step % 2 * 30:02};{0 if step == 40 else 3000 + step}"
        for step in range(48)
    ]
    (tmp_path / "rte.csv").write_text(
        "\n".join(["Périmètre;Nature;Date;Heures;Consommation", *rows]), "utf-8"
    )
    for options, count in (((), 47), (["--raw"], 48)):
        status, printed = gtb("inspect", tmp_path / "rte.csv", "--out", tmp_path / "out.csv", *options)
        assert status == 0 and "FAILED, ranges" in printed and "2019-01-10T19:00" in printed
        written = pl.read_csv(tmp_path / "out.csv")
        assert len(written) == count and written.row(0) == ("load", "Bretagne", "2019-01-09T23:00:00Z", 3000)


def test_a_folder_says_what_it_left_out_and_keeps_unnamed_tables_apart(gtb, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    for name in ("demand", "temperature"):
        grid_frame(nodes=2, days=3).pivot("zone", index="time", values=name).write_csv(folder / f"{name}.csv")
    (folder / "notes.md").write_text("Some notes.")
    status, printed = gtb("inspect", folder, "--out", tmp_path / "out.parquet")
    assert status == 0 and "Left out notes.md" in printed
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert dict(written["variable"].value_counts().rows()) == {"demand": 144, "temperature": 144}


def test_each_real_format_is_read_alone_or_refused_with_its_reason(gtb, shared, tmp_path):
    refused = {"error": "error reply", "empty-step": "no values", "postes": "not a table"}
    for path in sorted((shared / "formats").iterdir()):
        status, printed = gtb("inspect", path, "--out", tmp_path / "out.parquet")
        if reasons := [reason for word, reason in refused.items() if word in path.name]:
            assert status == 1 and reasons[0] in printed
        else:
            assert status == 0 and printed.startswith(("eCO2mix", "SYNOP", "Open-Meteo")), printed
            written = pl.read_parquet(tmp_path / "out.parquet")
            assert len(written) and not written[KEYS].is_duplicated().any(), path.name


def test_a_file_in_a_folder_that_is_read_is_never_overwritten(gtb, tmp_path):
    grid_frame(nodes=2, days=3).write_csv(table := tmp_path / "grid.csv")
    before = table.read_bytes()
    status, printed = gtb("inspect", tmp_path, "--out", table)
    assert status != 0 and "would overwrite" in printed and table.read_bytes() == before
