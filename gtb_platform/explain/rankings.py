"""A graph network's leading edges in each period, and whether that ranking may be read."""

from dataclasses import asdict

import numpy as np
import polars as pl

from gtb_platform.explain.stability import periods, stability
from gtb_platform.features.recipe import designs
from gtb_platform.models.protocol import Model
from gtb_platform.panel import Array
from gtb_platform.view import Dataset, View

ATTENTIVE = ("GATConv", "GATv2Conv", "TransformerConv", "RGATConv")
"""The operators that hand out their attention."""


def edge_rankings(
    model: Model, dataset: Dataset, origins: Array, days: Array, seconds: float
) -> dict[str, pl.DataFrame]:
    """Frames `edges` and `stability`; none for a model without edges. `days` are the origins' local dates."""
    from gtb_platform.explain.edges import attention, occlusion
    from gtb_platform.models.neural.network import Network

    graph = model.context.graph
    if not isinstance(model, Network) or graph is None or not graph.edges.size:
        return {}
    view = View(dataset, origins[-1])
    inputs = list(designs(view, origins))
    methods = {"attention": attention(model, view, inputs)} if model.context.name in ATTENTIVE else {}
    methods["occlusion"] = occlusion(model, view, inputs, seconds)
    ends, scores, verdicts = graph.to_frame(view.nodes).drop("weight"), [], []
    for method, values in methods.items():
        measured, seen = np.isfinite(values).any(axis=0), np.isfinite(values).any(axis=1)
        by_period = {
            label: values[rows[seen[rows]]][:, measured].mean(axis=0)
            for label, rows in periods(days).items()
            if seen[rows].any()
        }
        found = stability(np.stack(list(by_period.values())), method == "attention")
        counts = {"edges": len(measured), "measured": int(measured.sum()), "origins": int(seen.sum())}
        verdicts.append({"method": method} | counts | asdict(found))
        scores += [
            ends.filter(measured)
            .with_columns(method=pl.lit(method), period=pl.lit(label), weight=mean)
            .top_k(found.top, by="weight")
            for label, mean in ({"whole period": values[seen][:, measured].mean(axis=0)} | by_period).items()
        ]
    return {"edges": pl.concat(scores), "stability": pl.DataFrame(verdicts).fill_nan(None)}
