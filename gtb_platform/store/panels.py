"""A panel on disk: plain NumPy files, which workers map into memory instead of each reading a copy."""

from pathlib import Path

import numpy as np

from gtb_platform.panel import Panel
from gtb_platform.store.store import read_json, write_json


def save_panel(panel: Panel, folder: Path) -> None:
    header = {
        "start": str(panel.start),
        "step_seconds": int(panel.step / np.timedelta64(1, "s")),
        "nodes": panel.nodes,
        "variables": list(panel.values),
        "coordinates": None if panel.coordinates is None else panel.coordinates.tolist(),
    }
    write_json(folder / "panel.json", header)
    for index, name in enumerate(panel.values):
        np.save(folder / f"values-{index}.npy", np.ascontiguousarray(panel.values[name]))
        if name in panel.flags:
            np.save(folder / f"flags-{index}.npy", np.ascontiguousarray(panel.flags[name]))


def load_panel(folder: Path) -> Panel:
    header = read_json(folder / "panel.json")
    values, flags = (
        {
            name: np.asarray(np.load(path, mmap_mode="r"))
            for index, name in enumerate(header["variables"])
            if (path := folder / f"{part}-{index}.npy").exists()
        }
        for part in ("values", "flags")
    )
    return Panel(
        np.datetime64(header["start"], "s"),
        np.timedelta64(header["step_seconds"], "s"),
        tuple(header["nodes"]),
        values,
        flags,
        None if header["coordinates"] is None else np.array(header["coordinates"]),
    )
