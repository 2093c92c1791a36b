"""Arrays as GraphToolbox's data sets. Imported in its environment only."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from graphtoolbox.data import DataClass, GraphDataset


def datasets(x: np.ndarray, y: np.ndarray, adjacency: np.ndarray, validation: int, test: int) -> list[Any]:
    """Training, validation and test sets; the last two take that many days from the end.

    `x` is [day, node, feature] and `y` [day, node, 48]. GraphToolbox reads a half-hourly table, and makes a
    sample of the features in a day's first row and the targets in its 48 rows. Files go to the working folder.
    """
    days, nodes, steps = y.shape
    names = [f"x{feature}" for feature in range(x.shape[2])]
    table = pd.DataFrame(x.swapaxes(0, 1).repeat(steps, 1).reshape(-1, len(names)), columns=names).assign(
        target=y.swapaxes(0, 1).ravel(),
        node=np.repeat([f"n{node:05}" for node in range(nodes)], days * steps),
        date=np.tile(pd.date_range("2015-01-01", periods=days * steps, freq="30min"), nodes),
    )
    calendar = pd.date_range("2015-01-01", periods=days + 1).strftime("%Y-%m-%d")
    bounds = list(calendar[[0, days - validation - test, days - test, days]])
    table[table.date < bounds[2]].to_parquet("train.parquet")
    table[table.date >= bounds[2]].to_parquet("test.parquet")
    Path("graphs/given").mkdir(parents=True, exist_ok=True)
    np.savetxt("graphs/given/W.txt", adjacency)

    settings: dict[str, Any] = {"node_var": "node", "features_to_lag": None, "dummies": {}}
    for period, first, end in zip(("train", "val", "test"), bounds, bounds[1:], strict=False):
        settings |= {f"day_inf_{period}": first, f"day_sup_{period}": end}
    data = DataClass("train.parquet", "test.parquet", ".", settings, csv=False, get_dummies=False)
    common = {
        "dataset_kwargs": {"features_base": names, "target_base": "target", "adj_matrix": "given"},
        "graph_folder": "graphs",
        "out_channels": steps,
    }
    train = GraphDataset(data, "train", **common)
    scalers = train.scalers_feat, train.scalers_target
    return [train, *(GraphDataset(data, period, *scalers, **common) for period in ("val", "test"))]
