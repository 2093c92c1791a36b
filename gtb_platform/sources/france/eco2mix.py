"""RTE's eCO2mix figures, from RTE's own files or from ODRE's exports: load, wind and solar in MW."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.panel import TOTAL, Reading
from gtb_platform.sources.france.places import REGIONS, coordinates
from gtb_platform.sources.france.records import Layout, as_table, read_all, read_columns, with_numbers
from gtb_platform.sources.france.stamps import UTC, paris_times

STEP = np.timedelta64(30, "m")
VARIABLES = ("load", "wind", "solar")
VARIABLE = pl.Enum([*VARIABLES, "load_forecast"])
NODE = pl.Enum([*(region.name for region in REGIONS), TOTAL])
NATURE = pl.Enum(["real_time", "consolidated", "definitive"])
"""From the least to the most final."""
SCHEMA = pl.Schema({"variable": VARIABLE, "node": NODE, "time": UTC, "value": pl.Float32(), "nature": NATURE})


def _consonants(text: str) -> str:
    """A key blind to case, punctuation and accents, which these files drop or encode in several ways."""
    return re.sub("[^b-df-hj-np-tv-z0-9]", "", text.lower())


# Headers are compared without the letter e, the only one that bears accents in them.
LAYOUT = Layout(
    columns={
        "area": ("Périmètre", "libelle_region", "Région"),
        "code": ("code_insee_region",),
        "nature": ("Nature",),
        "day": ("Date",),
        "clock": ("Heures", "Heure"),
        "stamp": ("date_heure", "Date et Heure"),
        "load": ("Consommation", "Consommation (MW)"),
        "wind": ("Eolien", "Eolien (MW)"),
        "solar": ("Solaire", "Solaire (MW)"),
        "load_forecast": ("Prévision J-1", "Prévision J-1 (MW)"),
    },
    required=({"area", "code"}, {"day", "stamp"}, {"clock", "stamp"}, set(VARIABLES)),
    key=lambda text: re.sub("[^a-df-z0-9]", "", text.lower()),
)

AREAS = {
    **{region.name: region.name for region in REGIONS},
    "PACA": "Provence-Alpes-Côte d'Azur",
    "France": TOTAL,
}
CODES = {str(region.code): region.name for region in REGIONS}
NATURES = {
    "Données temps réel": "real_time",
    "Données consolidées": "consolidated",
    "Données définitives": "definitive",
}

FETCH = (
    "From the eCO2mix download page of rte-france.com, fetch "
    "eCO2mix_RTE_<Region>_Annuel-Definitif_<YYYY>.zip for each of the 12 regions and each year, or export "
    "the data set eco2mix-regional-cons-def from odre.opendatasoft.com as CSV or Parquet."
)
NO_FILES = (
    f"No regional eCO2mix values were found. {FETCH} Put the files in a folder and pass it with --input."
)


def _labels(table: pl.DataFrame, column: str, known: dict[str, str], dtype: pl.Enum, path: Path) -> pl.Series:
    """`known` leads from the publisher's spellings to ours."""
    cells, keys = table[column], {_consonants(text): label for text, label in known.items()}
    labels = {text: keys.get(_consonants(text or "")) for text in cells.unique(maintain_order=True)}
    for text in (text for text, label in labels.items() if label is None):
        row = int(cells.eq_missing(text).arg_true()[0])
        raise as_table(table, path).error(row, f"the {column} '{text or ''}' is none of: {', '.join(known)}.")
    return cells.replace_strict(labels, return_dtype=dtype).cast(dtype)


def read_series_file(path: Path) -> pl.DataFrame:
    """`variable, node, time (UTC), value (MW), nature` for every value, quarter-hours included.

    National figures have the node `total`. A file that does not state its nature counts as real time.
    """
    table = read_columns(path, LAYOUT)
    variables = [name for name in VARIABLE.categories if name in table.columns]
    # Rows with no figure: quarter-hours of history, future steps, the disclaimer. Then repeated headers.
    table = table.filter(pl.any_horizontal(pl.col(variables).is_not_null()))
    table = table.filter(~pl.col(variables[0]).is_in(LAYOUT.columns[variables[0]]).fill_null(False))
    table = with_numbers(table, variables, pl.Int64, path)
    table = table.filter(pl.any_horizontal(pl.col(variables).is_not_null()))
    table = table.with_columns(
        node=_labels(table, "area" if "area" in table.columns else "code", AREAS | CODES, NODE, path),
        time=paris_times(table, path),
        nature=_labels(table, "nature", NATURES, NATURE, path)
        if "nature" in table.columns
        else pl.lit("real_time", NATURE),
    )
    parts = [
        table.select(
            pl.lit(name, VARIABLE).alias("variable"),
            "node",
            "time",
            pl.col(name).cast(pl.Float32).alias("value"),
            "nature",
        )
        for name in variables
    ]
    return pl.concat(parts).drop_nulls()


def half_hours(frame: pl.DataFrame) -> pl.DataFrame:
    """Real time comes every 15 minutes. Its values at :00 and :30 are kept as published.

    They are not averaged with their neighbours, so a stamp means the same in every version and needs no
    later value.
    """
    return frame.filter(pl.col("time").dt.epoch("s") % 1800 == 0)


def without(frame: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return frame.join(others, on=["variable", "node", "time"], how="anti")


def most_final(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that a more final version replaces."""
    found = spans(frame)
    for at, (nature, first, last) in enumerate(found[:-1]):
        lesser = pl.col("nature") == nature
        later = pl.col("nature").is_in([span[0] for span in found[at + 1 :]])
        better = frame.filter(later, pl.col("time").is_between(first, last))
        frame = pl.concat([frame.filter(~lesser), without(frame.filter(lesser), better)])
    return frame


def spans(frame: pl.DataFrame) -> list[tuple[str, datetime, datetime]]:
    """Each nature with its first and last stamp, from the least to the most final."""
    return frame.group_by("nature").agg(first=pl.min("time"), last=pl.max("time")).sort("nature").rows()


def _nature_notes(frame: pl.DataFrame) -> tuple[str, ...]:
    found = spans(frame)
    if [span[0] for span in found] == ["definitive"]:
        return ()
    return tuple(
        f"{nature.replace('_', '-').capitalize()} values span {first:%Y-%m-%d} to {last:%Y-%m-%d}."
        for nature, first, last in found
    )


def read_rows(files: Sequence[Path]) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The half-hourly rows of every version, and the files that held no value."""
    rows, empty = read_all(files, read_series_file, SCHEMA)
    return half_hours(rows), empty


def read_series(files: Sequence[Path]) -> Reading:
    """Half-hourly load, wind and solar of the 12 regions, with RTE's national figures as `published`."""
    rows, empty = read_rows(files)
    return series_of(most_final(rows), empty)


def series_of(frame: pl.DataFrame, empty: tuple[str, ...] = ()) -> Reading:
    """The reading of half-hourly rows, one version of each. `empty` names the files that held none."""
    if not (frame["node"] != TOTAL).any():
        raise DataError("".join(f"{name} holds no values. " for name in empty[:3]) + NO_FILES)
    reading = Reading.from_frame(frame, STEP, [region.name for region in REGIONS], coordinates(REGIONS))
    national = frame.filter(pl.col("node") == TOTAL)
    total = None if national.is_empty() else Reading.from_frame(national, STEP, [TOTAL])
    return replace(
        reading.with_variables(VARIABLES),
        conflicts=pl.concat([reading.conflicts, total.conflicts]) if total else reading.conflicts,
        published=total.panel if total else None,
        notes=_nature_notes(frame),
        empty_files=empty,
    )
