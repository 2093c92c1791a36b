"""How a backtest's time and memory grow with the nodes, on a SYNTHETIC year of half-hours.

python benchmarks/scale.py              # 500 and 5,000 nodes, default models
python benchmarks/scale.py 20 200 --models persistence,ridge
"""

import argparse
import os
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
from measure import Usage, measure
from scipy.signal import lfilter

STUDY = """\
name: scale
description: A synthetic grid of meters.
data:
  path: meters.parquet
  coordinates: meters-places.csv
  known_ahead: [temperature]
  weather:
    path: stations.parquet
    coordinates: stations-places.csv
  timezone: Europe/Paris
  country: FR
test: 2023-12-01..2023-12-31
"""
STATIONS = 8
PER_DAY = 48


def write_grid(folder: Path, nodes: int, seed: int) -> Path:
    """Meters mix a home's and a shop's shape, heat by the nearest station, drift, and have noise and gaps."""
    random = np.random.default_rng(seed)
    bounds = datetime(2022, 12, 31, 23, tzinfo=UTC), datetime(2023, 12, 31, 23, tzinfo=UTC)
    time = pl.datetime_range(*bounds, "30m", closed="left", eager=True)
    local = time.dt.convert_time_zone("Europe/Paris")
    hour = (local.dt.hour() + local.dt.minute() / 60).to_numpy()
    workday = (local.dt.weekday() < 6).to_numpy()

    def wander(days: float, count: int) -> np.ndarray:
        """[count, step] of unit variance, with a memory of about `days`."""
        kept = np.exp(-1 / (days * PER_DAY))
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=(count, len(time))))

    def bump(centre: float, hours: float) -> np.ndarray:
        return np.exp(-(((hour - centre) / hours) ** 2))

    def places(prefix: str, count: int) -> pl.DataFrame:
        latitude, longitude = random.uniform((44, -1), (49, 6), (count, 2)).T
        names = [f"{prefix}{index:05}" for index in range(count)]
        return pl.DataFrame({"node": names, "latitude": latitude, "longitude": longitude})

    stations, meters = places("station", STATIONS), places("meter", nodes)
    season = np.cos(2 * np.pi * (np.arange(len(time)) / len(time) - 0.05))
    temperature = 10 - 8 * season + 6 * bump(15, 5) + 3 * wander(4, 1) + 1.5 * wander(2, STATIONS)
    heating = np.maximum(15 - lfilter([0.05], [1, -0.95], temperature - 5) - 5, 0)
    regional = 0.03 * wander(3, STATIONS)
    home = 0.5 + 0.4 * bump(7.5, 1.5) + 0.8 * bump(19.5, 2.5) + 0.3 * ~workday * bump(12, 3)
    shop = 0.4 + (0.2 + workday) * bump(13, 4.5)
    sites, load = stations.drop("node").to_numpy(), {}
    for name, *place in meters.iter_rows():
        near, homes = np.linalg.norm(sites - place, axis=1).argmin(), random.beta(2, 1)
        shape = np.roll(homes * home + (1 - homes) * shop, random.integers(-2, 3))
        noise = regional[near] + 0.08 * wander(20, 1)[0] + random.uniform(0.05, 0.3) * wander(0.05, 1)[0]
        values = random.lognormal(2, 1) * (shape + random.exponential(0.03) * heating[near]) * np.exp(noise)
        for start in random.integers(0, len(time), random.poisson(1)):
            values[start : start + random.integers(1, 2 * PER_DAY)] = np.nan
        if random.random() < 0.02:
            values[: random.integers(len(time) // 2)] = np.nan
        load[name] = values.astype(np.float32)

    weather = dict(zip(stations["node"], temperature.round(1), strict=True))
    for name, columns, located in (("meters", load, meters), ("stations", weather, stations)):
        pl.DataFrame({"time": time, **columns}, nan_to_null=True).write_parquet(folder / f"{name}.parquet")
        located.write_csv(folder / f"{name}-places.csv")
    (folder / "scale.yaml").write_text(STUDY)
    return folder / "scale.yaml"


def backtest(nodes: int, models: str, seed: int) -> Usage:
    """From an empty store, so that reading, checking and reporting count too. Writing the grid does not."""
    with tempfile.TemporaryDirectory() as folder:
        study = write_grid(Path(folder), nodes, seed)
        command = [sys.executable, "-m", "gtb_platform.cli", "run", str(study), "--models", models]
        return measure(command, os.environ | {"GTB_HOME": str(Path(folder) / "home")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[500, 5000], metavar="NODES")
    parser.add_argument("--models", default="", help="instead of the default ones")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    usages = {nodes: backtest(nodes, given.models, given.seed) for nodes in given.sizes}
    first = given.sizes[0]
    for nodes, usage in usages.items():
        print(
            f"{nodes:>6,} nodes: {usage}, {usage.seconds / usages[first].seconds:.1f}x the time of {first:,}"
        )
    sys.exit(any(usage.status for usage in usages.values()))


if __name__ == "__main__":
    main()
