"""The Dagster instance that the command and the UI share, so that each shows the other's runs."""

import os
import shutil
from pathlib import Path

from gtb_platform.store import Store, replacing


def environment(store: Store) -> dict[str, str]:
    """Variables that point Dagster at this store's instance, unless `DAGSTER_HOME` names another."""
    home = Path(os.environ.get("DAGSTER_HOME") or store.home / "dagster").resolve()
    if not (home / "dagster.yaml").exists():
        with replacing(home / "dagster.yaml") as draft:
            shutil.copyfile(Path(__file__).with_name("dagster.yaml"), draft)
    return {"GTB_HOME": str(store.home), "DAGSTER_HOME": str(home), "DAGSTER_DISABLE_TELEMETRY": "1"}
