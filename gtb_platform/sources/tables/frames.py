"""A pandas or Polars frame as a table that the readers take."""

from typing import TYPE_CHECKING

import polars as pl

from gtb_platform.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def named_zone(frame: pl.DataFrame) -> str | None:
    """The place whose clocks the frame's stamps follow. UTC and bare offsets name none."""
    zones = {str(getattr(dtype, "time_zone", None)) for dtype in frame.dtypes}
    places = [zone for zone in zones if "/" in zone and not zone.startswith("Etc/")]
    return places[0] if len(places) == 1 else None


def as_polars(frame: pl.DataFrame | pd.DataFrame) -> pl.DataFrame:
    """A pandas index counts as columns, unless it only numbers the rows."""
    if isinstance(frame, pl.DataFrame):
        return frame.select(pl.exclude(pl.Object))
    if not hasattr(frame, "reset_index"):
        raise DataError(f"Expected a pandas or Polars DataFrame, not {type(frame).__name__}.")
    frame = frame.to_frame() if frame.ndim == 1 else frame
    counter = frame.index.dtype.kind == "i" and frame.index.name is None
    repeated = frame.index.name in getattr(frame, "columns", ())
    flat = frame.reset_index(drop=counter or repeated).rename(columns=str)
    if not flat.columns.is_unique:
        raise DataError(f"More than one column is named '{flat.columns[flat.columns.duplicated()][0]}'.")
    mixed = {name: "string" for name, dtype in flat.dtypes.items() if dtype.kind == "O"}
    return pl.from_pandas(flat.astype(mixed))
