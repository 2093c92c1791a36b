import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gtb_platform.errors import DataError
from gtb_platform.reports import published
from gtb_platform.reports.charts import compact
from gtb_platform.reports.errors import peak_errors
from gtb_platform.reports.maps import MOST_EDGES, Atlas, encloses, read_outline
from gtb_platform.reports.ranking import verdict
from gtb_platform.study.report import ReportSettings


def leaders(p, final_rmse=8.0, kept=(True, True, False)):
    return pl.DataFrame(
        {
            "model": ["final", "ridge", "gam"],
            "role": ["final", "model", "model"],
            "rmse": [final_rmse, 10.0, 12.0],
            "points": 100,
            "partial": False,
            "final_rmse_on_its_points": final_rmse,
            "p_against_final": [None, p, 0.001],
            "in_confidence_set": kept,
            "p_confidence_set": 0.5,
        }
    )


@pytest.mark.parametrize(
    ("rows", "origins", "said"),
    [
        (leaders(0.01), 90, "significantly better than the best single model, ridge"),
        (leaders(0.01, final_rmse=11.0), 90, "significantly worse"),
        (leaders(0.2), 90, "not significantly different"),
        (leaders(0.2), 90, "only ridge is in the 90% confidence set"),
        (leaders(0.2, kept=(True, True, True)), 90, "No single model wins: 2 of the 2"),
        (leaders(None, final_rmse=10.0), 90, "scores the same"),
        (leaders(0.2).with_columns(role=pl.Series(["final", "naive", "model"])), 90, "single model, ridge"),
        (leaders(0.2, kept=(True, False, False)), 90, "None of the 2 single models"),
        (leaders(0.01).with_columns(partial=pl.col("model") == "ridge"), 90, "single model, gam"),
        (leaders(0.01), 9, "No claim of significance"),
    ],
)
def test_the_verdict_follows_the_tests(rows, origins, said):
    assert said in verdict(rows, origins)


def test_peak_errors_by_hand_skip_a_day_with_a_gap():
    times = np.arange("2024-01-01", "2024-01-03", np.timedelta64(8, "h"), dtype="datetime64[s]")
    found = peak_errors(times, np.array([1.0, 2, 7, 1, 2, 3]), np.array([1.0, 9, 3, 1, np.nan, 3]))
    assert found.select("size", "minutes").rows() == [(-2.0, 480)]


@given(
    st.lists(st.floats(-1e9, 1e9, width=32, allow_subnormal=False) | st.just(np.nan), min_size=1, max_size=30)
)
def test_a_compact_series_keeps_its_gaps_and_a_thousandth_of_its_range(values):
    values = np.array(values, np.float32)
    packed, known = compact(values), np.isfinite(values)
    assert [delta is not None for delta in packed["deltas"]] == known.tolist()
    if known.any():
        read = np.cumsum(packed["deltas"][known]).astype(float) * 10.0 ** packed["exponent"]
        span = np.ptp(values[known]) or abs(values[known][0])
        np.testing.assert_allclose(read, values[known], atol=1e-3 * span, rtol=1e-6)


def test_published_rows_meet_ours_by_name():
    theirs = {
        "ridge": {"rmse": 8, "mape": 2},
        "ridge@seeds": {"rmse": 11, "spread": 1},
        "ablation@identity": {"rmse": 20},
        "not_run": {"rmse": 1},
    }
    tables = {
        "leaderboard": leaders(0.1).with_columns(mape=3.0),
        "seeds": pl.DataFrame({"model": ["ridge"], "rmse": 11.0, "seed_deviation": 0.5}),
        "ablation": pl.DataFrame(
            {"model": "all", "control": ["identity", "shuffled"], "rmse": 9.0, "control_rmse": [15.0, 99.0]}
        ),
    }
    found = published.comparison(ReportSettings(published={"load": theirs}), "load", tables)
    assert found.select("model", "rmse", "spread", "mape", "change").rows() == [
        ("ridge", 10, None, 3, 25),
        ("ridge@seeds", 11, 0.5, None, 0),
        ("ablation@identity", 15, None, None, -25),
    ]


def test_an_outline_is_read_from_any_nesting_and_refused_if_projected(tmp_path):
    ring, path = [[0, 40, 7], [5, 40, 7], [5, 50, 7], [0, 40, 7]], tmp_path / "land.geojson"
    shapes = [
        {"type": "MultiPolygon", "coordinates": [[ring], [ring]]},
        {"type": "Point", "coordinates": [99, 9]},
        None,
    ]
    path.write_text(json.dumps({"features": [{"geometry": shape} for shape in shapes]}), "utf-8-sig")
    outline = read_outline(path)
    assert np.isnan(outline[:, 0]).sum() == 2 and np.nanmax(outline, axis=0).tolist() == [5, 50]
    assert encloses(outline, np.array([[45, 2]])) and not encloses(outline, np.array([[2, 45]]))
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [(np.array(ring) * 1e5).tolist()]}))
    with pytest.raises(DataError, match="WGS 84"):
        read_outline(path)


def test_without_coordinates_linked_nodes_lie_close_and_none_overlap():
    random = np.random.default_rng(0)
    place = random.permutation(5_000)
    names = np.arange(5_000).astype(str)
    source = np.tile(np.arange(5_000), 4)
    target = source // 100 * 100 + random.integers(100, size=len(source))
    edges = pl.DataFrame(
        {"source": names[place[source]], "target": names[place[target]], "weight": random.random(len(source))}
    )
    atlas = Atlas.of(names.tolist(), None, edges)
    assert len(np.unique(atlas.points, axis=0)) == 5_000
    lengths = [
        np.linalg.norm(atlas.points[place[source]] - atlas.points[ends], axis=1).mean()
        for ends in (place[target], target)
    ]
    assert lengths[0] < lengths[1] / 3
    chart = atlas.edges("Graph", edges, "weight")
    assert f"strongest {MOST_EDGES:,}" in chart.title and len(chart.packed) < 200_000
