"""Amazon's pretrained forecasters (Ansari et al., 2024, "Chronos: Learning the language of time series")."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gtb_platform.errors import ModelError
from gtb_platform.features.calendar import day_types
from gtb_platform.models.neural.trainer import device
from gtb_platform.models.outside.catalogue import ChronosOptions
from gtb_platform.models.protocol import Model
from gtb_platform.panel import Array
from gtb_platform.sources.services.web import UnreachableError, permit
from gtb_platform.view import View

_BATCH = 32
"""Nodes in one pass, which bounds memory."""


class Chronos(Model[ChronosOptions]):
    """The median forecast from each node's own past, with no training. It forecasts across the gap too."""

    def fit(self, view: View) -> None:
        self.parameters = sum(
            weights.numel() for weights in _pipeline(self.options.checkpoint).model.parameters()
        )

    def predict(self, view: View) -> Array:
        history, width = view.history(self.options.context)[0], view.clock.width
        known = np.isfinite(history)
        forecast = np.full((width, len(view.nodes)), np.nan, np.float32)
        # As with the other models, a node that has been silent for two long seasons gets no forecast.
        live = np.flatnonzero(known[-2 * view.clock.seasons[1] :].any(axis=0))
        inputs = self._inputs(view, history[known.any(axis=1).argmax() :], live)
        for start in range(0, len(live), _BATCH):
            medians, _ = _pipeline(self.options.checkpoint).predict_quantiles(
                inputs[start : start + _BATCH], prediction_length=view.gap + width, quantile_levels=[0.5]
            )
            for node, median in zip(live[start:], medians, strict=False):
                forecast[:, node] = median.reshape(-1)[-width:].numpy()
        return forecast

    def _inputs(self, view: View, history: Array, nodes: Array) -> list[Any]:
        return [torch.tensor(history[:, node]) for node in nodes]


class ChronosWithCovariates(Chronos):
    """Chronos-2 also reads the days off, the declared events, and the weather that is known ahead."""

    def fit(self, view: View) -> None:
        if type(_pipeline(self.options.checkpoint)).__name__ != "Chronos2Pipeline":
            raise ModelError(f"{self.options.checkpoint} reads no covariates. Use it with chronos_bolt.")
        super().fit(view)

    def _inputs(self, view: View, history: Array, nodes: Array) -> list[Any]:
        cuts, past = view.cuts(view.now), len(history)
        offsets = np.arange(-past - view.gap, view.clock.width)
        columns = {f"event {name}": active for name, active in cuts.events(offsets, "feature").items()}
        for name in (name for name, ahead in cuts.variables.items() if ahead):
            columns[f"weather {name}"] = cuts.at_nodes(cuts.stations(name, offsets))
        if view.kind not in ("wind", "solar"):
            weekday, holiday = day_types(cuts, offsets)
            columns["day off"] = ((weekday >= 5) | holiday)[..., None]
        shape = (len(offsets), len(view.nodes))
        columns = {name: np.broadcast_to(values[0], shape) for name, values in columns.items()}
        return [
            {
                "target": history[:, node],
                "past_covariates": {name: v[:past, node].astype(np.float32) for name, v in columns.items()},
                "future_covariates": {name: v[past:, node].astype(np.float32) for name, v in columns.items()},
            }
            for node in nodes
        ]


def _within_reach(checkpoint: str) -> str:
    """Where downloads are forbidden, the folder of an earlier one."""
    from huggingface_hub import constants, snapshot_download

    try:
        permit(constants.ENDPOINT)
    except UnreachableError as refusal:
        try:
            return (
                checkpoint
                if Path(checkpoint).is_dir()
                else snapshot_download(checkpoint, local_files_only=True)
            )
        except FileNotFoundError:
            raise ModelError(
                f"The checkpoint '{checkpoint}' has not been downloaded, and {refusal}"
            ) from None
    return checkpoint


@lru_cache(maxsize=1)
def _pipeline(checkpoint: str) -> Any:
    """Kept by the process and not by the model, so that the weights stay out of the store."""
    try:
        from chronos import BaseChronosPipeline
    except ImportError:
        raise ModelError("Chronos is an extra. Install it: pip install chronos-forecasting.") from None
    try:
        pipeline = BaseChronosPipeline.from_pretrained(_within_reach(checkpoint), dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"The checkpoint '{checkpoint}' cannot be loaded: {str(error).splitlines()[0]} "
            "Check its name and the connection to Hugging Face, or set `checkpoint` to a folder."
        ) from error
    pipeline.model.to(device())
    return pipeline
