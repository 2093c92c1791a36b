"""A small seeded grid as a user's table, for tests that run the pipeline."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import yaml

from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.fitting import forecast
from gtb_platform.stages.sweep import all_tasks
from gtb_platform.study.loading import load_study


def grid_frame(nodes=4, days=98, start=datetime(2023, 1, 1, 23, tzinfo=UTC), minutes=60, seed=0):
    """`time, zone, demand, temperature`. By default it ends on 9 April 2023, after a clock change."""
    random = np.random.default_rng(seed)
    per_day = 1440 // minutes
    steps = days * per_day
    time = pl.datetime_range(
        start, start + timedelta(minutes=minutes * (steps - 1)), f"{minutes}m", eager=True
    )
    local = time.dt.convert_time_zone("Europe/Paris")
    hour = (local.dt.hour() + local.dt.minute() / 60).to_numpy()[:, None]
    weekend = (local.dt.weekday() > 5).to_numpy()[:, None]
    fronts = random.normal(0, 4, (days + 1, 1)) + random.normal(0, 1, (days + 1, nodes))
    slow = np.column_stack([np.interp(np.arange(steps) / per_day, np.arange(days + 1), f) for f in fronts.T])
    temperature = 8 + slow - 3 * np.cos(2 * np.pi * (hour - 3) / 24)
    shape = (
        1
        - 0.2 * np.cos(2 * np.pi * (hour - 4) / 24)
        - 0.12 * weekend
        + 0.02 * np.maximum(15 - temperature, 0)
    )
    demand = 100 * np.arange(1, nodes + 1) * shape * (1 + random.normal(0, 0.01, shape.shape))
    return pl.concat(
        pl.DataFrame(
            {"time": time, "zone": f"z{n}", "demand": demand[:, n], "temperature": temperature[:, n]}
        )
        for n in range(nodes)
    )


def write_study(folder, frame=None, **settings):
    """Writes `grid.parquet` and `study.yaml`, and returns the study's path. `data` is merged, not replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    (grid_frame() if frame is None else frame).write_parquet(folder / "grid.parquet")
    data = {
        "path": "grid.parquet",
        "time": "time",
        "node": "zone",
        "targets": ["demand"],
        "known_ahead": ["temperature"],
        "timezone": "Europe/Paris",
        "country": "FR",
    } | settings.pop("data", {})
    study = {
        "name": "grid",
        "data": data,
        "test": "2023-03-20..2023-04-02",
        "windows": {"length": "week", "warmup": "7d"},
        "models": ["persistence", "ridge"],
    } | settings
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


def experiment_in(folder, frame=None, **settings):
    return Experiment.open(load_study(write_study(folder, frame, **settings)), folder / "home")


def fit_all(experiment):
    """Every fit, in this process."""
    for task in all_tasks(experiment):
        if task.window in experiment.windows:
            forecast(experiment, task)
    return experiment
