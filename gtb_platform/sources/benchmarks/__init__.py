"""The five public benchmarks of spatio-temporal forecasting, from local folders or from their publishers."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from gtb_platform.errors import DataError, StudyError
from gtb_platform.panel import Reading
from gtb_platform.sources.benchmarks.catalogue import benchmark
from gtb_platform.sources.benchmarks.files import FORMAT_ERRORS, find
from gtb_platform.sources.benchmarks.formats import Content
from gtb_platform.study.data import DataSettings


def locate(
    data: DataSettings, part: str, folders: Sequence[Path], home: Path
) -> tuple[Sequence[Path], Callable[[], Reading | None]]:
    """The files of the series and how to read them. Downloads are kept under `home`. No benchmark has weather."""
    if part != "series":
        return (), lambda: None
    files, read = _opened(data, folders, home)
    return files, lambda: read().reading(data.variables[0])


def edges(data: DataSettings, folders: Sequence[Path], home: Path) -> pl.DataFrame:
    """`source, target, weight` as published, self-loops included."""
    if data.source != "benchmark":
        raise StudyError("Only a benchmark has a `published` graph. Give your own in graph.path.")
    return _opened(data, folders, home)[1]().edges


def _opened(
    data: DataSettings, folders: Sequence[Path], home: Path
) -> tuple[Sequence[Path], Callable[[], Content]]:
    form, files = find(benchmark(data), [*data.path, *folders], data.mirror, home)

    def read() -> Content:
        try:
            return form.read(*files)
        except FORMAT_ERRORS as error:
            names = " and ".join(map(str, files))
            raise DataError(f"{names}: not in the benchmark's published format ({error!r}).") from error

    return files, read
