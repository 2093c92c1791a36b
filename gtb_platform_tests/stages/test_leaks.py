"""Whatever happens to the files after an origin, its forecasts, `final` and quantiles stay as they were."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gtb_platform.sources.france import STATIONS
from gtb_platform.sources.france.places import REGIONS
from gtb_platform.stages.board import Board
from gtb_platform.stages.export import QUANTILES, forecast_frames
from gtb_platform.stages.graphs import graph
from gtb_platform_tests.grids import experiment_in, fit_all, grid_frame

START = datetime(2023, 2, 12, 23, tzinfo=UTC)
HOUR = timedelta(hours=1)
MODELS = [
    "persistence",
    # Few columns, as a full covariance matrix for each slot and node would take most of the time.
    {"model": "kalman", "options": {"without": ["calendar", "season"], "knots": []}},
    "gam_national",
    {"model": "GraphConv", "residuals_of": "kalman", "options": {"width": 4, "epochs": 1, "replay_steps": 1}},
    {"model": "lightgbm", "residuals_of": "kalman", "options": {"trees": 3, "rows": 500}},
]


@dataclass(frozen=True)
class Case:
    source: str
    origin: str
    horizon: int
    weather: str
    issued: datetime
    """The last origin that must not change."""
    day_ends: datetime
    """The end of the first day that it forecasts."""
    delays: tuple[int, int] = (0, 0)
    """Hours, of the series and of the weather."""

    @property
    def series_cut(self):
        return self.issued - self.delays[0] * HOUR

    @property
    def weather_cut(self):
        return self.issued - self.delays[1] * HOUR

    @property
    def ahead_cut(self):
        return self.day_ends if self.weather == "observed" else self.weather_cut


def utc(day, hour):
    return datetime(2023, 3, day, hour, tzinfo=UTC)


# Clocks go forward on Sunday 26 March, and a window begins on Monday 27.
CASES = {
    "table, midnight, new window": Case("table", "00:00", 1, "observed", utc(26, 22), utc(27, 22)),
    "table, 10:00, 3 days, no weather": Case("table", "10:00", 3, "none", utc(26, 8), utc(27, 22), (2, 3)),
    "table, midnight, 3 days, late data": Case(
        "table", "00:00", 3, "observed", utc(25, 23), utc(26, 22), (30, 1)
    ),
    "RTE, midnight, no weather": Case("france", "00:00", 1, "none", utc(26, 22), utc(27, 22)),
    "RTE, 10:00, within a window": Case("france", "10:00", 1, "observed", utc(25, 9), utc(26, 22), (1, 4)),
}
CHANGES = {
    "x100": lambda column: pl.col(column) * 100,
    "blanked": lambda column: None,
    "truncated": lambda column: None,
    # Quality checks mask the wild values of x100, so a change that passes them is needed too.
    "plausible": lambda column: pl.col(column) * 1.03 + 2,
}


def altered(frame, cuts, change):
    """`cuts` gives the moment from which each column changes."""
    if change is None:
        return frame
    frame = frame.with_columns(
        pl.when(pl.col("time") >= cut).then(CHANGES[change](name)).otherwise(name).alias(name)
        for name, cut in cuts.items()
    )
    return frame.filter(pl.col("time") < max(cuts.values())) if change == "truncated" else frame


def with_faults(frame, case):
    """Faults that only later rows give away: a spike and a stuck meter at the cut, and a silent station."""
    time, zone, step = pl.col("time"), pl.col("zone"), frame["time"][1] - frame["time"][0]
    spike = (zone == "z0") & (time == case.series_cut - step)
    stuck = (zone == "z1") & time.is_between(case.series_cut - 2 * step, case.series_cut + 20 * step)
    silent = (zone == "z2") & time.is_between(case.weather_cut - 7 * HOUR, case.weather_cut + 2 * HOUR)
    return frame.with_columns(
        demand=pl.when(spike).then(pl.col("demand") * 2).when(stuck).then(222.0).otherwise("demand"),
        temperature=pl.when(~silent).then("temperature"),
        humidity=60 + 2 * pl.col("temperature").shift(5, fill_value=0),
    )


def write_rte(frame, folder):
    local = pl.col("time").dt.convert_time_zone("Europe/Paris")
    for number, region in enumerate(REGIONS):
        frame.filter(pl.col("zone") == f"z{number}").select(
            Périmètre=pl.lit(region.name),
            Nature=pl.lit("Données définitives"),
            Date=local.dt.strftime("%F"),
            Heures=local.dt.strftime("%H:%M"),
            Consommation=(10 * pl.col("demand")).cast(pl.Int64),
            Eolien=5,
            Solaire=0,
        ).write_csv(
            folder / f"eCO2mix_RTE_{number}_Annuel-Definitif_2023.xls", separator="\t", null_value="ND"
        )


def write_synop(frame, folder):
    reports = frame.filter(pl.col("time").dt.hour() % 3 == 0, pl.col("time").dt.minute() == 0)
    pl.concat(
        reports.filter(pl.col("zone") == f"z{number % len(REGIONS)}").select(
            numer_sta=pl.lit(f"{station.code:05}"),
            date=pl.col("time").dt.strftime("%Y%m%d%H%M%S"),
            t=(pl.col("temperature") + 273.15).round(2),
            u=pl.col("humidity").round(),
            **dict.fromkeys(("pmer", "dd", "ff", "n", "nbas", "raf10", "rafper")),
        )
        for number, station in enumerate(STATIONS)
    ).write_csv(folder / "synop.202303.csv", separator=";", null_value="mq")


def run(folder, case, change):
    french = case.source == "france"
    frame = with_faults(grid_frame(12 if french else 3, 48, START, 30 if french else 60), case)
    series, weather = (
        {"demand": case.series_cut},
        {"temperature": case.ahead_cut, "humidity": case.weather_cut},
    )
    data = {"past_only": ["humidity"]}
    if french:
        (folder / "raw").mkdir()
        write_rte(altered(frame, series, change), folder / "raw")
        write_synop(altered(frame, weather, change), folder / "raw")
        data |= {"source": "france", "path": "raw", "targets": ["load"], "time": None, "node": None}
    experiment = experiment_in(
        folder,
        altered(frame, series | weather, change),
        data=data,
        test="2023-03-25..2023-03-28",
        windows={"length": "week", "warmup": "0d"},
        origin=case.origin,
        horizon=case.horizon,
        weather=case.weather,
        delays={"series": f"{case.delays[0]}h", "weather": f"{case.delays[1]}h"},
        graph="splines" if french else "correlation",
        models=MODELS,
    )
    return pl.concat(forecast_frames(Board(fit_all(experiment))))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return cache(lambda case: run(tmp_path_factory.mktemp("original"), case, None))


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", CASES)
def test_later_data_changes_nothing(tmp_path, original, name, change):
    case = CASES[name]
    runs = original(case), run(tmp_path, case, change)
    # The mode says whether weather was there for the whole horizon, so blanking later days may change it.
    before, after = (rows.drop("actual", "weather_mode") for rows in runs)
    settled = pl.col("origin") <= case.issued
    if case.weather == "observed":
        # Later days of the horizon are entitled to their own weather.
        settled &= pl.col("time") < case.day_ends
    last = before.filter(settled, origin=case.issued)
    assert {"persistence", "kalman", "gam_national", "GraphConv", "lightgbm", "final"} <= set(last["model"])
    assert np.isfinite(last.filter(model="final").select(QUANTILES).to_numpy()).all()
    assert_frame_equal(before.filter(settled), after.filter(settled), check_exact=True)
    assert not before.filter(~settled).equals(after.filter(~settled))


@pytest.mark.parametrize("method", ["correlation", "precision", "dtw", "gl3sr", "splines"])
def test_later_data_changes_no_graph_and_the_last_known_day_does(tmp_path, method):
    """Compared edge by edge: a briefly trained network could hide a small change in its graph."""
    issued = utc(26, 8)

    def edges(since):
        later = pl.when((pl.col("time") >= since) & (pl.col("zone") == "z1")).then(1.2).otherwise(1)
        frame = grid_frame(4, 48, START).with_columns(pl.col("demand", "temperature") * later)
        experiment = experiment_in(tmp_path, frame, origin="10:00", delays={"series": "2h"}, graph=method)
        origin = int(experiment.data.clock.origins(date(2023, 3, 27), date(2023, 3, 27))[0])
        return graph(experiment, experiment.study.graph, "demand", origin)

    assert edges(issued + 1000 * HOUR) == edges(issued - 2 * HOUR) != edges(issued - 40 * HOUR)
