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
        pl.col(pl.Float32, pl.Float64).cast(pl.Float64).round_sig_figs(5).fill_nan(None),
        pl.selectors.temporal().cast(pl.String),
    )
    types = {"float": pl.selectors.float(), "int": pl.selectors.integer(), "bool": pl.selectors.boolean()}
    kinds = {name: kind for kind, columns in types.items() for name in shown.select(columns).columns}
    schema = dg.TableSchema([dg.TableColumn(name, kinds.get(name, "string")) for name in shown.columns])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.iter_rows(named=True)], schema)


@contextmanager
def plain_failures() -> Iterator[None]:
    """An error written for the user becomes the step's own message."""
    try:
        yield
    except GtbError as error:
        raise dg.Failure(str(error), allow_retries=False) from error
