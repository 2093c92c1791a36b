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


@dataclass(frozen=True)
class Scope:
    study: Study
    fits: tuple[Fit, ...]
    open: Callable[[], Experiment]
    """Called inside a step, never while loading."""
    variant: str = ""
    """Set when settings were changed for one run, whose results must not pass for the study's own."""

    @property
    def name(self) -> str:
        return self.study.name.replace("-", "_") + (f"__{self.variant}" if self.variant else "")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, asset])

    def spec(
        self,
        asset: str,
        description: str,
        deps: tuple[str, ...] = (),
        kinds: tuple[str, ...] = ("numpy",),
        partitions: dg.PartitionsDefinition | None = None,
    ) -> dg.AssetSpec:
        return dg.AssetSpec(
            self.key(asset),
            deps=[self.key(dep) for dep in deps],
            description=description + (" **The data is synthetic.**" if self.study.synthetic else ""),
            group_name=self.name,
            kinds=set(kinds),
            partitions_def=partitions,
        )

    @cached_property
    def windows(self) -> dg.StaticPartitionsDefinition:
        return dg.StaticPartitionsDefinition([window.key for window in self.study.schedule])

    @cached_property
    def tasks(self) -> dg.MultiPartitionsDefinition:
        models = dg.StaticPartitionsDefinition([fit.key for fit in self.fits])
        return dg.MultiPartitionsDefinition({"window": self.windows, "model": models})

    def window(self, key: str) -> Window:
        return next(window for window in self.study.schedule if window.key == key)

    def task(self, key: str) -> Task:
        parts = self.tasks.get_partition_key_from_str(key).keys_by_dimension
        return Task(self.window(parts["window"]), next(fit for fit in self.fits if fit.key == parts["model"]))

    @staticmethod
    def partition(task: Task) -> dg.MultiPartitionKey:
        return dg.MultiPartitionKey({"window": task.window.key, "model": task.fit.key})
