"""Results as Dagster metadata, and errors as Dagster failures."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import polars as pl

from gtb_platform.errors import GtbError

_MOST_ROWS = 100


def as_table(frame: pl.DataFrame) -> dg.TableMetadataValue:
    """A table and not Markdown, so that users' names stay text."""
    shown = frame.head(_MOST_ROWS).with_columns(
        pl.col(pl.Float32, pl.Float64).cast(pl.Float64).round_sig_figs(5)
    )
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.fill_nan(None).iter_rows(named=True)])


@contextmanager
def plain_failures() -> Iterator[None]:
    """An error written for the user becomes the step's own message."""
    try:
        yield
    except GtbError as error:
        raise dg.Failure(str(error), allow_retries=False) from error
