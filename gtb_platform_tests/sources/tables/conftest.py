import pytest

from gtb_platform.sources.tables.series import read_series
from gtb_platform.study.data import DataSettings


@pytest.fixture
def save(tmp_path):
    """Writes text, bytes or rows of cells to a file, and gives its path."""

    def write(content, name="table.csv"):
        if isinstance(content, list):
            content = "".join(",".join(map(str, row)) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(save):
    return lambda content, **settings: read_series(DataSettings(path=save(content), **settings))
