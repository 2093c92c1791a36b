"""Every version of every value that a feed gave, with the time at which it arrived."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from gtb_platform.store import Store, digest, replacing

_STAMP = "%Y%m%dT%H%M%S.%fZ"


def arrival(batch: Path) -> datetime:
    return datetime.strptime(batch.name.split("-")[1], _STAMP).replace(tzinfo=UTC)


@dataclass(frozen=True)
class Archive:
    """One Parquet file for each arrival that brought something new. None is ever changed or removed.

    Rows have `time`, `value` and `arrived`; with `time`, the other columns say which value it is.
    """

    store: Store
    name: str

    def batches(self, moment: datetime | None = None) -> list[Path]:
        """Those that had arrived by `moment`, oldest first. Their names stand for their content."""
        found = sorted(self.store.path("archive", self.name).glob("[0-9]*.parquet"))
        return [batch for batch in found if moment is None or arrival(batch) <= moment]

    def append(self, rows: pl.DataFrame, now: datetime) -> int:
        """Keeps the rows that are new or revised, and counts them. One given twice and unequal is left out.

        An arrival is never dated before an earlier one, which would change what was known in the past.
        """
        key = [name for name in rows.columns if name != "value"]
        rows = rows.unique().filter(pl.len().over(key) == 1)
        if rows.is_empty():
            return 0
        with self.store.lock(f"archive-{self.name}"):
            batches = self.batches()
            if batches:
                same = [pl.col(name).is_between(rows[name].min(), rows[name].max()) for name in _dates(rows)]
                rows = rows.join(latest(batches, *same), on=rows.columns, how="anti")
            if len(rows):
                arrived = max([now.astimezone(UTC), *map(arrival, batches[-1:])])
                rows = rows.sort(key).with_columns(arrived=pl.lit(arrived))
                content = digest(rows["time"].to_numpy(), rows["value"].to_numpy())
                name = f"{len(batches):08}-{arrived:{_STAMP}}-{content}.parquet"
                with replacing(self.store.path("archive", self.name) / name) as draft:
                    rows.write_parquet(draft)
        return len(rows)

    def newest(self, column: str = "time", *where: pl.Expr) -> datetime | None:
        batches = self.batches()
        return scan(batches).filter(True, *where).select(pl.max(column)).collect().item() if batches else None


def scan(batches: Sequence[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(list(batches), glob=False, hive_partitioning=False)


def latest(batches: Sequence[Path], *where: pl.Expr) -> pl.DataFrame:
    """The last version of each value in these batches."""
    rows = scan(batches).filter(True, *where).drop("arrived").collect()
    return rows.unique([name for name in rows.columns if name != "value"], keep="last")


def _dates(rows: pl.DataFrame) -> list[str]:
    return [name for name, dtype in rows.schema.items() if dtype == pl.Datetime]
