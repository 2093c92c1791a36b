"""Times every feature through the command, Dagster and Python, on a SYNTHETIC grid and one ten times larger.

    python benchmarks/interfaces.py [--nodes 6] [--seed 7] [--through command,Dagster,Python]

The grid is that of scale.py, with the default models; another seed gives another grid. Dagster is a running
`gtb ui`, so its times include the queue and its memory includes the servers. "Outside the fits" is the share
of the wall time in which no worker was running a model's code: imports and start-up count as outside.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import Usage, measure
from scale import write_grid
from served import served

GTB = [sys.executable, "-m", "gtb_platform.cli"]
DAYS = "2023-12-05", "2023-12-06"
TUNING = "tuning: {trials: 4, parallel: 4}\n"
PYTHON = """
import gtb_platform, polars as pl
meters, stations = pl.read_parquet("meters.parquet"), pl.read_parquet("stations.parquet")
gtb_platform.{}(meters, "scale.yaml", weather=stations, home="home")
"""

Cases = Iterator[tuple[str, Usage]]


def environment(empty: bool = False) -> dict[str, str]:
    home, probe = Path("home").resolve(), Path(__file__).with_name("probe")
    if empty:
        shutil.rmtree(home, ignore_errors=True)
        study = Path("scale.yaml").read_text()
        for name in ("meters", "stations"):
            study = study.replace(f": {name}", f": {Path(name).resolve()}")
        (home / "studies").mkdir(parents=True)
        (home / "studies" / "scale.yaml").write_text(study + TUNING)
    path = os.pathsep.join(filter(None, [str(probe), os.environ.get("PYTHONPATH")]))
    return os.environ | {"GTB_HOME": str(home), "GTB_PROBE": str(home.with_name("fits")), "PYTHONPATH": path}


def command() -> Cases:
    def gtb(words: str, empty: bool = False) -> Usage:
        return measure([*GTB, *words.split()], environment(empty), quiet=True)

    yield "`--help`", gtb("--help", empty=True)
    yield "`models`", gtb("models")
    yield "`init`", gtb("init meters.parquet --out home/started.yaml")
    yield "`inspect`", gtb("inspect meters.parquet")
    yield "audit", gtb("audit scale")
    yield "backtest", gtb("run scale --out home/forecasts.parquet", empty=True)
    yield "the same backtest again", gtb("run scale")
    yield "tuning, 4 trials", gtb("tune scale")
    yield "first forecast", gtb(f"daily scale --day {DAYS[0]}", empty=True)
    yield "the next day's", gtb(f"daily scale --day {DAYS[1]}")
    yield "`status`", gtb(f"status scale --day {DAYS[1]}")
    yield "`reproduce`", gtb(f"reproduce scale --day {DAYS[1]}")
    yield "`serve`", gtb("serve scale")
    yield "`prune`", gtb("prune scale")


def dagster() -> Cases:
    from gtb_platform.orchestration.launch import scope_of
    from gtb_platform.stages.experiment import Experiment
    from gtb_platform.study.loading import load_study

    loading = [sys.executable, "-c", "import gtb_platform.definitions"]
    yield "loading the definitions", measure(loading, environment(empty=True))
    scope = scope_of(Experiment.open(load_study("home/studies/scale.yaml"), Path("home")))
    windows, tasks = (tuple(np.take(p.get_partition_keys(), [0, -1])) for p in (scope.windows, scope.tasks))
    with served(GTB, environment()) as ui:
        yield "audit", ui.run("scale_audit")
        shutil.rmtree("home/store")
        first, rest = ui.run("scale_prepare", windows), ui.run("scale_fit", tasks, followers=1)
        yield (
            "backtest",
            replace(rest, status=first.status or rest.status, seconds=first.seconds + rest.seconds),
        )
        yield "tuning, 4 trials", ui.run("scale_tune")
        shutil.rmtree("home/store")
        yield "first forecast", ui.run("scale_daily", (DAYS[0], DAYS[0]))
        yield "the next day's", ui.run("scale_daily", (DAYS[1], DAYS[1]))


def python() -> Cases:
    def call(function: str, empty: bool = False) -> Usage:
        return measure([sys.executable, "-c", PYTHON.format(function)], environment(empty))

    yield "backtest", call("backtest", empty=True)
    yield "the same backtest again", call("backtest")
    yield "first forecast", call("forecast", empty=True)


INTERFACES: dict[str, Callable[[], Cases]] = {"command": command, "Dagster": dagster, "Python": python}


def fitting_seconds() -> float:
    """In which at least one worker was in a model, since the last call."""
    log = Path("fits")
    spans = np.array(log.read_text().split() if log.exists() else [], float).reshape(-1, 2)
    log.write_text("")
    first, last = spans[spans[:, 0].argsort()].T
    covered = np.maximum.accumulate(np.r_[0, last])
    return float((covered[1:] - np.maximum(first, covered[:-1])).sum())


def timed(nodes: int, seed: int, through: list[str]) -> dict[tuple[str, str], tuple[Usage, float]]:
    """By feature and interface: the usage, and the share of the time outside the fits."""
    found = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_grid(Path(folder), nodes, seed)
        for interface in through:
            for feature, usage in INTERFACES[interface]():
                outside = 1 - fitting_seconds() / usage.seconds
                print(
                    f"{nodes} nodes, {interface}, {feature}: {usage}, {outside:.0%} outside", file=sys.stderr
                )
                if usage.status:
                    sys.exit(usage.status)
                found[feature, interface] = usage, outside
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=6, help="of the small grid")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--through", default=",".join(INTERFACES))
    given = parser.parse_args()
    sizes = given.nodes, 10 * given.nodes
    small, large = (timed(nodes, given.seed, given.through.split(",")) for nodes in sizes)
    print(
        f"| feature | through | seconds, {sizes[0]} nodes | {sizes[1]} | ratio | peak GB | outside the fits, % |"
    )
    print("|---" * 7 + "|")
    features = list(dict.fromkeys(feature for feature, _ in small))
    for case in sorted(small, key=lambda case: features.index(case[0])):
        (before, outside_before), (after, outside_after) = small[case], large[case]
        cells = [
            *case,
            *(f"{s:.1f}" for s in (before.seconds, after.seconds, after.seconds / before.seconds)),
        ]
        cells += [
            f"{before.peak_gb:.1f}, {after.peak_gb:.1f}",
            f"{100 * outside_before:.0f}, {100 * outside_after:.0f}",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
