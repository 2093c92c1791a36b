"""Times each feature through the command, Dagster and Python, on a SYNTHETIC grid and one ten times larger.

    python benchmarks/interfaces.py [NODES]

The models are cheap ones, so that what surrounds the fits shows. Each case starts from an empty store, unless it
says `again`.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import Usage, measure
from scale import write_grid

SETTINGS = "models: [persistence, ridge]\n"
GTB = [sys.executable, "-m", "gtb_platform.cli"]
PYTHON = """
import gtb_platform, polars as pl
study = {"data": {"timezone": "Europe/Paris"}, "test": "2023-12-01..2023-12-31", "models": ["persistence", "ridge"]}
gtb_platform.backtest(pl.read_parquet("meters.parquet"), study, home="home")
"""
DAGSTER = """
from gtb_platform.orchestration.catalogue import load_definitions
from gtb_platform.orchestration.launch import execute, shared_instance
from gtb_platform.store import Store
with shared_instance(Store.open()) as instance:
    for job in ("prepare", "fit", "results"):
        assert not execute(load_definitions().resolve_job_def(f"scale_{job}"), instance, {})
"""
CASES = {
    "gtb --help": [*GTB, "--help"],
    "load the definitions": [sys.executable, "-c", "import gtb_platform.definitions"],
    "gtb inspect": [*GTB, "inspect", "meters.parquet"],
    "gtb init": [*GTB, "init", "meters.parquet", "--out", "home/started.yaml"],
    "gtb audit": [*GTB, "audit", "scale"],
    "backtest, Python": [sys.executable, "-c", PYTHON],
    "backtest, Dagster's jobs": [sys.executable, "-c", DAGSTER],
    "backtest, gtb run": [*GTB, "run", "scale"],
    "gtb run again": [*GTB, "run", "scale"],
    "gtb daily, first start": [*GTB, "daily", "scale", "--day", "2023-12-05"],
    "gtb daily again, next day": [*GTB, "daily", "scale", "--day", "2023-12-06"],
}


def fitting_seconds(home: Path) -> float:
    facts = [json.loads(path.read_bytes()) for path in home.glob("store/forecasts/*/facts.json")]
    return sum(fact["fit_seconds"] + fact["walk_seconds"] for fact in facts)


def timed(nodes: int) -> dict[str, tuple[Usage, float]]:
    """Each case's usage, and the CPU seconds of a backtest's fits."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        home = Path(folder) / "home"
        study = write_grid(Path(folder), nodes, seed=7).read_text()
        for name in ("meters", "stations"):
            study = study.replace(f": {name}", f": {folder}/{name}")
        for name, command in CASES.items():
            if "again" not in name:
                shutil.rmtree(home, ignore_errors=True)
                (home / "studies").mkdir(parents=True)
                (home / "studies" / "scale.yaml").write_text(study + SETTINGS)
            usage = measure(command, os.environ | {"GTB_HOME": str(home)}, quiet=True)
            if usage.status:
                sys.exit(f"'{name}' failed on {nodes} nodes.")
            found[name] = usage, fitting_seconds(home) * name.startswith("backtest")
        os.chdir(Path(folder).parent)
    return found


def main() -> None:
    nodes = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    small, large = timed(nodes), timed(10 * nodes)
    print(
        f"| case | {nodes} nodes | {10 * nodes} nodes | ratio | peak memory | CPU in fits |\n"
        + "|---" * 6
        + "|"
    )
    for name, (usage, fits) in large.items():
        before = small[name][0].seconds
        cells = (
            f"{before:.1f} s | {usage.seconds:.1f} s | {usage.seconds / before:.1f}x | {usage.peak_gb:.1f} GB"
        )
        print(f"| {name} | {cells} | {f'{fits:.1f} s' if fits else ''} |")


if __name__ == "__main__":
    main()
