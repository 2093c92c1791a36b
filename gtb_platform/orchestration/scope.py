"""One study's place in Dagster: its keys, its partitions, and how its steps reach the store."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import Task
from gtb_platform.stages.plan import Fit
from gtb_platform.study.study import Study
from gtb_platform.windows import Window

STARTED_BY = "gtb/started_by"
"""Tag of the runs that a command started."""
FITS_OF = "gtb/fits_of"
"""Tag of the other runs that fit models, whose results have yet to follow. Its value is the scope's name."""


@dataclass(frozen=True)
class Scope:
    study: Study
    fits: tuple[Fit, ...]
    open: Callable[[], Experiment]
    """Called inside a step, never while loading."""
    variant: str = ""
    """Set when settings or models were changed for one run, whose results must not pass for the study's own."""
    unchanged: tuple[str, ...] = ()
    """Assets that the variant makes exactly as the study does, and which therefore keep the study's keys."""

    @property
    def name(self) -> str:
        return self._prefix + (f"__{self.variant}" if self.variant else "")

    @property
    def _prefix(self) -> str:
        return self.study.name.replace("-", "_")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self._prefix if asset in self.unchanged else self.name, asset])

    def spec(
        self,
        asset: str,
        description: str,
        deps: tuple[str, ...] = (),
        kinds: tuple[str, ...] = ("numpy",),
        partitions: dg.PartitionsDefinition | None = None,
        group: str = "",
    ) -> dg.AssetSpec:
        """`group` sets an asset apart, so that materializing the study's group runs the backtest alone."""
        return dg.AssetSpec(
            self.key(asset),
            deps=[self.key(dep) for dep in deps],
            description="SYNTHETIC data. " * self.study.synthetic + description,
            group_name=f"{self.name}_{group}" if group else self.name,
            kinds=set(kinds),
            partitions_def=partitions,
        )

    @cached_property
    def windows(self) -> dg.StaticPartitionsDefinition:
        return dg.StaticPartitionsDefinition(list(self._windows))

    @cached_property
    def tasks(self) -> dg.MultiPartitionsDefinition:
        models = dg.StaticPartitionsDefinition(list(self._fits))
        return dg.MultiPartitionsDefinition({"window": self.windows, "model": models})

    def window(self, key: str) -> Window:
        return self._windows[key]

    def task(self, key: str) -> Task:
        parts = self.tasks.get_partition_key_from_str(key).keys_by_dimension
        return Task(self._windows[parts["window"]], self._fits[parts["model"]])

    @cached_property
    def _windows(self) -> dict[str, Window]:
        return {window.key: window for window in self.study.schedule}

    @cached_property
    def _fits(self) -> dict[str, Fit]:
        return {fit.key: fit for fit in self.fits}

    @staticmethod
    def partition(task: Task) -> dg.MultiPartitionKey:
        return dg.MultiPartitionKey({"window": task.window.key, "model": task.fit.key})
