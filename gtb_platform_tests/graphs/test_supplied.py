import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from gtb_platform.errors import ModelError
from gtb_platform.graphs import Evidence, build_graph
from gtb_platform.sources.tables.cells import read_cells
from gtb_platform.study.graph import GraphSettings

NAMES = ("north", "south", "007")
BOTH_WAYS = [("north", "south", 1), ("south", "north", 1), ("south", "007", 0.25), ("007", "south", 0.25)]


def edges(text, **settings):
    table = pl.read_csv(text.replace("|", "\n").encode(), separator=";", infer_schema=False)
    evidence = Evidence(NAMES, np.zeros((1, 3), np.float32), supplied=table)
    return build_graph(GraphSettings(path="graph.csv", **settings), evidence).to_frame(NAMES).rows()


@pytest.mark.parametrize(
    "text",
    [
        "source;target;weight|north;south;1|south;007;0.25",
        "Weight; TARGET ;Source;note|8;NORTH; south ;x|;;;|2;007;south;|99;007;007;|0;007;north;",
        "Our grid;;|;;|from;to;weight|north;south;1|north;south;1,0|007;south;0,25",
        ";north;south;007|north;1;1;0|south;1;1;0.25|007;0;0.25;1",
        "Our grid;;;|node;007;South;north|north;;4;|007;;1;|south;1;;4|;;;",
    ],
)
def test_spellings_of_one_graph(text):
    assert edges(text) == BOTH_WAYS


def test_direction():
    one_way = "source;target|north;south"
    assert edges(one_way) == [("north", "south", 1), ("south", "north", 1)]
    assert edges(one_way, directed=True) == [("north", "south", 1)]
    assert len(edges(one_way + "|south;north|south;007")) == 3
    matrix = ";north;south|north;0;0.5|south;0;0"
    assert edges(matrix) == [("north", "south", 0.5)]
    assert edges(matrix, directed=False) == [("north", "south", 0.5), ("south", "north", 0.5)]


@pytest.mark.parametrize(
    "text",
    [",north,south,007|north,0,,|south,4,,|007,,1,", "x,north,south,007|north,-,-,-|south,4,-,-|007,-,1,-"],
)
def test_a_file_with_half_a_matrix(tmp_path, text):
    (path := tmp_path / "graph.csv").write_text(text.replace("|", "\n"))
    evidence = Evidence(NAMES, np.zeros((1, 3), np.float32), supplied=read_cells(path))
    assert build_graph(GraphSettings(path=path, directed=False), evidence).to_frame(NAMES).rows() == BOTH_WAYS


def test_a_supplied_graph_is_thinned_on_request():
    triangle = "source;target;weight|north;south;1|south;007;0.25|north;007;0.125"
    assert len(edges(triangle)) == 6
    assert edges(triangle, neighbours=1) == edges(triangle, threshold=0.25) == BOTH_WAYS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("source;target|north;souht", "'souht'. Did you mean 'south'"),
        (";north;east|north;0;1|east;1;0", "'east'"),
        ("source;target|north;south|north;", "not in the data: ''"),
        ("source;target", "no rows"),
        ("source;target|north;north", "links no two nodes"),
        ("a;b|north;south", "edge list"),
        (";north;south|north;0;1", "square matrix"),
        ("1;2|2;3|3;1", "columns source, target"),
        ("source;target;distance|north;south;120", "'distance'"),
        ("source;target;weight|north;south;-1", "'north' to 'south' has a weight that is negative"),
        ("source;target;weight|north;south;NaN", "not finite"),
        ("source;target;weight|north;south;strong", "'strong' is not a number"),
        ("source;target;weight|north;south;1,200", "ambiguous"),
        ("source;target;weight|north;south;1|north;south;2", "twice"),
    ],
)
def test_faults_are_named(text, cause):
    with pytest.raises(ModelError, match=cause):
        edges(text)


def test_a_users_function(monkeypatch):
    mine = SimpleNamespace(chain=lambda evidence: evidence.series, small=lambda evidence: np.ones((2, 2)))
    monkeypatch.setitem(sys.modules, "mine", mine)
    evidence = Evidence(NAMES, np.array([[9, 4, 0], [4, 9, 1], [0, 1, 9]], np.float32))
    assert build_graph(GraphSettings(method="mine:chain"), evidence).to_frame(NAMES).rows() == BOTH_WAYS
    for name, cause in {"mine:small": "3 x 3", "mine:absent": "absent", "not_there:f": "not_there"}.items():
        with pytest.raises(ModelError, match=cause):
            build_graph(GraphSettings(method=name), evidence)
