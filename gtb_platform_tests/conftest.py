from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def offline():
    """No test, and no process that one starts, may call anything but this machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GTB_OFFLINE", "1")
        yield
