import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gtb_platform.errors import StoreError
from gtb_platform.panel import Panel
from gtb_platform.store import FORMAT, Store, digest, load_panel, replacing, save_panel, write_json


def write(text):
    return lambda folder: (folder / "file").write_text(text)


def test_an_entry_is_built_once(tmp_path):
    store = Store.open(tmp_path)
    store.once("kind", "key", write("first"))
    assert (store.once("kind", "key", write("second")) / "file").read_text() == "first"


def test_a_build_that_fails_leaves_nothing(tmp_path):
    store = Store.open(tmp_path)
    with pytest.raises(ZeroDivisionError):
        store.once("kind", "key", lambda folder: write("half")(folder) / 0)
    assert not list(store.path("kind", "").iterdir())


def test_a_killed_build_leaves_no_entry_and_no_lock(tmp_path):
    script = (
        "import os, sys, pathlib; from gtb_platform.store import Store\n"
        "build = lambda folder: [(folder / 'half').touch(), os.kill(os.getpid(), 9)]\n"
        "Store.open(pathlib.Path(sys.argv[1])).once('kind', 'key', build)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -signal.SIGKILL
    store = Store.open(tmp_path)
    assert not store.has("kind", "key")
    assert [path.name for path in store.once("kind", "key", write("whole")).iterdir()] == ["file"]


def test_of_several_builders_at_once_one_builds_and_all_get_its_entry(tmp_path):
    together, builders = threading.Barrier(4), []

    def ask(name):
        def build(folder):
            builders.append(name)
            threading.Event().wait(0.2)
            write(name)(folder)

        together.wait()
        return (Store.open(tmp_path).once("kind", "key", build) / "file").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, "abcd")) == builders * 4


def test_a_newer_format_is_refused(tmp_path):
    write_json(tmp_path / "store" / "format.json", {"format": FORMAT + 1})
    with pytest.raises(StoreError, match=f"format {FORMAT + 1}.*Upgrade"):
        Store.open(tmp_path)


def test_a_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(StoreError, match="GTB_HOME"):
        Store.open(tmp_path / "home")


def test_a_failed_replacement_keeps_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "file") as draft:
        draft.write_text("new") / 0
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


NESTED = st.recursive(st.none() | st.integers(0, 11) | st.text("1;[", max_size=2), st.lists, max_leaves=4)


@given(st.lists(NESTED, min_size=20, max_size=20))
def test_keys_differ_exactly_when_contents_do(items):
    assert len({digest(item) for item in items}) == len({repr(item) for item in items})


def test_a_key_sees_shape_and_type_but_not_memory_order():
    array = np.arange(6, dtype=np.int32).reshape(2, 3)
    assert digest(array) == digest(np.asfortranarray(array))
    assert len({digest(array), digest(array.reshape(3, 2)), digest(array.view(np.float32))}) == 3
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1}) != digest({"a": 2, "b": 1})


def test_a_panel_comes_back_as_it_was(tmp_path):
    values, flags = np.array([[1, np.nan], [3, 4]], np.float32), np.array([[0, 0], [2, 0]], np.int16)
    start, step = np.datetime64("2019-10-27T00:30", "s"), np.timedelta64(1800, "s")
    panel = Panel(start, step, ("Île", "007"), {"../a": values, "b": -values}, {"b": flags}, np.eye(2))
    save_panel(panel, tmp_path)
    np.testing.assert_equal(vars(load_panel(tmp_path)), vars(panel))
