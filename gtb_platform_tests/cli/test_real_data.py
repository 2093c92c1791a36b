"""The paper's load study on RTE's and Météo-France's files, as a user types it."""

import os
import subprocess
import sys

import polars as pl
import pytest


def test_the_paper_is_beaten_on_its_own_data(shared, tmp_path):
    arguments = ["run", "paper_load", "--input", shared / "france", "--models", "persistence,GCNConv"]
    subprocess.run(
        [sys.executable, "-m", "gtb_platform.cli", *arguments, "--out", tmp_path / "f.parquet"],
        env=os.environ | {"GTB_HOME": str(tmp_path)},
        check=True,
    )
    totals = pl.read_parquet(tmp_path / "f.parquet").filter(node="total")
    errors = dict(
        totals.group_by("model").agg((pl.col("forecast") - pl.col("actual")).pow(2).mean().sqrt()).rows()
    )
    assert len(totals.filter(model="GCNConv")) == 365 * 48
    assert errors["persistence"] == pytest.approx(4515, abs=10)
    assert errors["GCNConv"] <= 650
