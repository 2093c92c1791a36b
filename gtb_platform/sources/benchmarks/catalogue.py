"""Each benchmark: its files, where they are published, and the units of its scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from gtb_platform.errors import StudyError, suggest
from gtb_platform.panel import Array
from gtb_platform.sources.benchmarks import formats, units
from gtb_platform.study.data import DataSettings

_LOADERS = "https://raw.githubusercontent.com/benedekrozemberczki/pytorch_geometric_temporal/master/dataset"
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/00580"
_AUTHORS = "https://graphmining.ai/temporal_datasets"
_BOX = "https://anl.app.box.com/shared/static"
LOADER_UNITS = "loader"


@dataclass(frozen=True)
class Form:
    names: tuple[str, ...]
    read: Callable[..., formats.Content]
    """Takes a path for each name."""


@dataclass(frozen=True)
class Benchmark:
    forms: tuple[Form, ...]
    """The first is what the downloads hold. Others are taken where it is absent."""
    downloads: Mapping[str, str]
    """Addresses by file name."""
    units: str = LOADER_UNITS
    to_loader: Callable[[Array, Array, Array], Array] | None = None


def _loader(name: str, read: Callable[..., formats.Content]) -> Benchmark:
    return Benchmark((Form((name,), read),), {name: f"{_LOADERS}/{name}"})


_PEDALME = ("pedalme_features.csv", "pedalme_edges.csv")

BENCHMARKS: Mapping[str, Benchmark] = {
    "chickenpox": _loader("chickenpox.json", formats.chickenpox),
    "pedalme": _loader("pedalme_london.json", formats.pedalme),
    "wikimaths": _loader("wikivital_mathematics.json", formats.wikimaths),
    "chickenpox_raw": Benchmark(
        (Form(("hungary_chickenpox.csv", "hungary_county_edges.csv"), formats.chickenpox_counts),),
        {"hungary_chickenpox.zip": f"{_UCI}/hungary_chickenpox.zip"},
        "counts",
        units.standardised_differences,
    ),
    "pedalme_raw": Benchmark(
        (Form(_PEDALME, formats.pedalme_counts),),
        {name: f"{_AUTHORS}/{name}" for name in _PEDALME},
        "counts",
        units.log_differences,
    ),
    "metr_la": Benchmark(
        (
            Form(("node_values.npy", "adj_mat.npy"), partial(formats.traffic_arrays, "2012-03-01")),
            Form(("los_speed.csv", "metr_la_adjacency.csv"), partial(formats.traffic_tables, "2012-03-01")),
        ),
        {"METR-LA.zip": f"{_BOX}/plgsv3te0akmqluiuqva34su60nn93c2"},
        "mph",
    ),
    "pems_bay": Benchmark(
        (Form(("pems_node_values.npy", "pems_adj_mat.npy"), partial(formats.traffic_arrays, "2017-01-01")),),
        {"PEMS-BAY.zip": f"{_BOX}/7ealcaw862pm12sglyt5g71743eu7s5l"},
        "mph",
    ),
}


def benchmark(data: DataSettings) -> Benchmark:
    name = data.benchmark or ""
    if name not in BENCHMARKS:
        raise StudyError(f"data.benchmark: there is no benchmark '{name}'. {suggest(name, BENCHMARKS)}")
    if len(data.variables) > 1 or data.covariates:
        raise StudyError("data: a benchmark has one target and no weather.")
    return BENCHMARKS[name]
