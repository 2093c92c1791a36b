import json
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from gtb_platform.errors import DataError, StudyError
from gtb_platform.sources import benchmarks
from gtb_platform.sources.benchmarks import files
from gtb_platform.sources.benchmarks.catalogue import BENCHMARKS
from gtb_platform.study.data import DataSettings

WIKI = {"edges": [[0, 1]], "weights": [3], "time_periods": 2, "0": {"y": [1, 9]}, "1": {"y": [3, 5]}}


@pytest.fixture
def read(tmp_path):
    def panel_and_edges(name, *folders, mirror=None):
        data, home = DataSettings(source="benchmark", benchmark=name, mirror=mirror), tmp_path / "home"
        return benchmarks.locate(data, "series", folders, home)[1]().panel, benchmarks.edges(
            data, folders, home
        )

    return panel_and_edges


@pytest.fixture
def mirror(tmp_path):
    """Serves `tmp_path` on the loopback address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


def write_traffic(archive, prefix=""):
    speeds = np.stack([[[60, 0], [55, 65], [50, 70]], np.zeros((3, 2))], axis=2)
    with zipfile.ZipFile(archive, "w") as opened:
        for name, array in (("node_values", speeds), ("adj_mat", [[1, 0.5], [0, 1]])):
            with opened.open(f"folder/{prefix}{name}.npy", "w") as file:
                np.save(file, array)


@pytest.mark.parametrize("name", ["chickenpox", "pedalme"])
def test_raw_counts_in_the_loaders_units_are_the_loaders_matrix(read, shared, name):
    (loader, loader_edges), (raw, raw_edges) = (
        read(name, shared / "audit"),
        read(f"{name}_raw", shared / "audit"),
    )
    counts, rows = raw.values["load"].astype(float), np.arange(1, len(raw))
    converted = BENCHMARKS[f"{name}_raw"].to_loader(counts, rows, counts[1:])
    np.testing.assert_allclose(converted, loader.values["load"], atol=1e-6)
    assert raw.nodes == loader.nodes and (raw.times[1:] == loader.times).all()
    assert set(raw_edges.drop("weight").rows()) == set(loader_edges.drop("weight").rows())


def test_the_week_of_metr_la_agrees_with_another_copy(read, shared):
    panel, edges = read("metr_la", shared / "audit")
    other = json.loads((shared / "audit" / "stgraph_METRLA_first100.json").read_bytes())
    speeds = np.array([other[str(step)] for step in range(100)])[..., 0]
    # The week's copy has its zeros filled in.
    np.testing.assert_allclose(panel.values["load"][:100][speeds > 0], speeds[speeds > 0], rtol=1e-6)
    assert edges.drop("weight").rows() == [(panel.nodes[a], panel.nodes[b]) for a, b in other["edges"]]


@pytest.mark.parametrize(
    ("name", "archive", "prefix"), [("metr_la", "METR-LA.zip", ""), ("pems_bay", "PEMS-BAY.zip", "pems_")]
)
def test_traffic_archives_are_read_from_a_folder_or_a_mirror(read, tmp_path, mirror, name, archive, prefix):
    write_traffic(tmp_path / archive, prefix)
    for panel, edges in (read(name, tmp_path), read(name, mirror=mirror)):
        np.testing.assert_array_equal(panel.values["load"], [[60, np.nan], [55, 65], [50, 70]])
        assert edges.rows() == [("0", "0", 1), ("0", "1", 0.5), ("1", "1", 1)]
    assert len(list((tmp_path / "home" / "downloads").rglob("*adj_mat.npy"))) == 2


def test_a_download_is_kept_but_an_error_page_is_not(read, tmp_path, mirror):
    served = tmp_path / "wikivital_mathematics.json"
    with pytest.raises(DataError, match=r"404.*--input"):
        read("wikimaths", mirror=mirror)
    served.write_text("<html>Sign in</html>")
    with pytest.raises(DataError, match="download failed"):
        read("wikimaths", mirror=mirror)
    served.write_text(json.dumps(WIKI))
    read("wikimaths", mirror=mirror)
    served.unlink()
    panel, edges = read("wikimaths", mirror=mirror)
    assert panel.values["load"].tolist() == [[-1, 1], [1, -1]] and edges.rows() == [("0", "1", 3)]


def test_wrong_input_names_its_cause(read, tmp_path, monkeypatch):
    with pytest.raises(StudyError, match="Did you mean 'pedalme'"):
        read("pedalmi", tmp_path)
    with pytest.raises(DataError, match=r"needs chickenpox\.json"):
        read("chickenpox", tmp_path)
    (tmp_path / "Chickenpox.JSON").write_text("{}")
    with pytest.raises(DataError, match="published format"):
        read("chickenpox", tmp_path)
    (tmp_path / "METR-LA.zip").write_text("cut short")
    with pytest.raises(DataError, match="damaged"):
        read("metr_la", tmp_path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1)
    with pytest.raises(DataError, match="past the limit"):
        read("chickenpox", tmp_path)
