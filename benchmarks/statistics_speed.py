"""CPU time of the significance tools and MLpol beside graphtoolbox's, on one thread and the same forecasts.

Run `.venv/bin/python benchmarks/statistics_speed.py`. The exit status says whether the targets are met.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

MODELS, DAYS, STEPS, SERIES, REPEATS = 48, 365, 48, 13, 3
TOOLS = ("Diebold-Mariano", "bootstrap", "confidence set")
TARGETS = {"significance": 10, "MLpol": 5}
PYTHONS = {"ours": Path(sys.executable), "graphtoolbox": Path(__file__).parent / ".peer" / "bin" / "python"}

Tasks = dict[str, Callable[[], Any]]


def simulate() -> tuple[np.ndarray, np.ndarray]:
    """Forecasts [model, day, step, series] of unequal skill, whose errors drift within a day, and actuals."""
    random = np.random.default_rng(0)
    actual = 5000 + 500 * random.standard_normal((DAYS, STEPS, SERIES))
    errors = random.standard_normal((MODELS + 1, *actual.shape)).cumsum(axis=2)
    return actual + 10 * (errors[0] + errors[1:] * np.linspace(1, 1.4, MODELS)[:, None, None, None]), actual


def ours(forecasts: np.ndarray, actual: np.ndarray) -> Tasks:
    from gtb_platform.combination.aggregation import aggregate
    from gtb_platform.evaluation.bootstrap import bootstrap
    from gtb_platform.evaluation.significance import confidence_set, diebold_mariano

    one = forecasts[..., -1].copy(), actual[..., -1].copy()
    return {
        "Diebold-Mariano": lambda: diebold_mariano(*one).p_holm,
        "bootstrap": lambda: bootstrap(*one),
        "confidence set": lambda: confidence_set(*one),
        "MLpol": lambda: aggregate(forecasts, actual, np.arange(DAYS)),
    }


def graphtoolbox(forecasts: np.ndarray, actual: np.ndarray) -> Tasks:
    from graphtoolbox.aggregation.aggregation import Aggregation
    from graphtoolbox.evaluation.significance import bootstrap_table, model_confidence_set, pairwise_dm

    experts = forecasts.reshape(MODELS, -1, SERIES).T.copy()
    targets = actual.reshape(-1, SERIES).T.copy()
    one = {str(model): experts[-1, :, model].copy() for model in range(MODELS)}, targets[-1]
    return {
        "Diebold-Mariano": lambda: pairwise_dm(*one, h=STEPS),
        "bootstrap": lambda: bootstrap_table(*one),
        "confidence set": lambda: model_confidence_set(*one),
        "MLpol": lambda: [
            Aggregation("MLpol").run(*series, block_size=STEPS)
            for series in zip(experts, targets, strict=True)
        ],
    }


def cpu_seconds(task: Callable[[], Any]) -> float:
    start = time.process_time()
    task()
    return time.process_time() - start


def measure(side: str) -> dict[str, float]:
    """Each side runs in its own interpreter, as graphtoolbox is installed apart."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    output = subprocess.check_output([PYTHONS[side], __file__, side], env=os.environ | threads, text=True)
    seconds = json.loads(output.splitlines()[-1])
    return seconds | {"significance": sum(seconds[tool] for tool in TOOLS)}


def main() -> int:
    if not PYTHONS["graphtoolbox"].exists():
        sys.exit("graphtoolbox's environment is missing. Install it in benchmarks/.peer.")
    mine, peer = measure("ours"), measure("graphtoolbox")
    print(f"{MODELS} forecasts of {DAYS * STEPS:,} steps; MLpol on {SERIES} series; best of {REPEATS} runs\n")
    print("| task | ours, CPU s | graphtoolbox, CPU s | ratio | target |\n|---|---|---|---|---|")
    for task in (*TOOLS, *TARGETS):
        ratio = peer[task] / mine[task]
        print(f"| {task} | {mine[task]:.3f} | {peer[task]:.3f} | {ratio:.0f} | {TARGETS.get(task, '')} |")
    return int(any(peer[task] < target * mine[task] for task, target in TARGETS.items()))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    tasks = {"ours": ours, "graphtoolbox": graphtoolbox}[sys.argv[1]](*simulate())
    print(json.dumps({name: min(cpu_seconds(task) for _ in range(REPEATS)) for name, task in tasks.items()}))
