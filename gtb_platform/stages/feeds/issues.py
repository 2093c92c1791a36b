"""A study's weather forecasts as they were known at a moment, from its table or from the archive."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from gtb_platform.clock import DAY, until_over, utc_offsets
from gtb_platform.errors import DataError
from gtb_platform.panel import Panel
from gtb_platform.sources.tables.issued import at_stations, read_issued
from gtb_platform.sources.tables.paths import expand
from gtb_platform.stages.feeds.french import tested
from gtb_platform.stages.feeds.outlooks import Outlooks, days_ahead
from gtb_platform.stages.feeds.polling import connect
from gtb_platform.stages.feeds.runs import correct, forecast_variables, lay_out, require_same_units, save_runs
from gtb_platform.store import Store, code_version, digest, file_digest, write_json
from gtb_platform.study.study import Study


def table_files(study: Study, folders: Sequence[Path]) -> list[Path]:
    table, data = study.feeds.forecast_table, study.data
    return list(expand(table.path, data.model_copy(update={"path": (*data.path, *folders)}))) if table else []


@dataclass(frozen=True)
class Issues:
    study: Study
    store: Store
    folders: Sequence[Path]
    moment: datetime | None
    outlooks: Outlooks | None

    @cached_property
    def files(self) -> list[Path]:
        return table_files(self.study, self.folders)

    @cached_property
    def batches(self) -> list[Path]:
        if self.outlooks is None:
            return []
        if self.moment is None and not self.folders:
            self._download(self.outlooks)
        return self.outlooks.archive.batches(self.moment)

    @cached_property
    def rows(self) -> pl.DataFrame | None:
        """`variable, node, issued, time, value`, or None where there is no forecast at all."""
        if table := self.study.feeds.forecast_table:
            rows = read_issued(self.files, table, self.study.data)
            return rows.filter(pl.col("issued") <= self.moment) if self.moment else rows
        return self.outlooks.rows(self.batches) if self.outlooks and self.batches else None

    def entry(self, weather: Path, panel: Panel) -> Path:
        """The folder of the corrected runs on the grid of `panel`, which the entry `weather` holds."""
        study, feeds = self.study, self.study.feeds
        sources = {str(path): file_digest(path) for path in self.files}
        steps = study.horizon or 1
        reach = max(days_ahead(study) * DAY, (steps + 2) * panel.step)
        delay = np.timedelta64(study.delays.weather, "s") + until_over(
            panel.step, utc_offsets(study.data.timezone)[0]
        )

        def build(folder: Path) -> None:
            rows = self.rows
            if self.files and rows is not None and len(rows):
                rows = at_stations(rows, panel.nodes)
            runs = lay_out(rows, panel, forecast_variables(study.data.ahead, panel), reach)
            ours = study.data.source in ("france", "synthetic")
            if not ours:
                require_same_units(runs, panel, "Convert the table." if self.files else "Set feeds.units.")
            window = np.timedelta64(feeds.correction, "s")
            save_runs(correct(runs, panel, delay, window, ours), folder)
            write_json(folder / "summary.json", {"sources": sources})

        key = digest(
            weather.name,
            [batch.name for batch in self.batches],
            list(sources.values()),
            bool(sources)
            and (self.moment, study.data.model_dump(exclude={"path": True, "weather": {"path"}})),
            feeds.forecast_table and feeds.forecast_table.model_dump(exclude={"path"}),
            (feeds.correction, feeds.run_delay, feeds.variables, feeds.units),
            (study.data.ahead, delay, reach),
            code_version("sources", "stages/feeds"),
        )
        return self.store.once("runs", key, build)

    def _download(self, outlooks: Outlooks) -> None:
        """The exact runs that a backtest's origins need, and those before them that start the correction."""
        study, now = self.study, datetime.now(UTC)
        first = datetime.combine(study.schedule[0].first, time(), UTC) - study.feeds.correction
        first, last = first - timedelta(days=1), tested(study)[1] - timedelta(days=1)
        try:
            if not outlooks.fetch_runs(connect(study, self.store), first, last, now):
                raise DataError(
                    "Open-Meteo's quota for the hour or the day is spent. What was fetched is kept, so run "
                    "again in an hour, or else tomorrow."
                )
        except DataError as error:
            raise DataError(
                f"The past weather forecasts of the test period cannot all be downloaded. {error} To go on "
                "with those in the archive, set feeds.past_runs=0; for real weather, set weather=observed."
            ) from None
