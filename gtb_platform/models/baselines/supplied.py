"""Forecasts made elsewhere, such as a vendor's or the system in use today, as a model."""

import numpy as np
import polars as pl

from gtb_platform.errors import DataError, suggest
from gtb_platform.models.protocol import Model
from gtb_platform.panel import TOTAL, Array
from gtb_platform.study.base import Settings
from gtb_platform.view import View


class Supplied(Model[Settings]):
    """Where a forecast carries its issue time, the newest one issued by the origin is used."""

    def fit(self, view: View) -> None:
        assert self.context.supplied is not None
        frame = self.context.supplied.filter(pl.col("forecast").is_finite()).sort("time", "origin")
        names = tuple(dict.fromkeys((*view.nodes, TOTAL)))
        if view.nodes == (TOTAL,):
            frame = frame.filter(node=TOTAL)
            if frame.is_empty():
                raise DataError(f"`level: total` needs supplied forecasts of '{TOTAL}', and there are none.")
        for name in sorted(set(frame["node"]) - set(names)):
            raise DataError(f"The supplied forecasts name an unknown node, '{name}'. {suggest(name, names)}")
        self._times = frame["time"].dt.epoch("s").to_numpy()
        self._issued = frame["origin"].dt.epoch("s").fill_null(-(2**62)).to_numpy()
        self._nodes = frame["node"].cast(pl.Enum(names)).to_physical().to_numpy()
        self._values = frame["forecast"].to_numpy()

    def predict(self, view: View) -> Array:
        """[slot, node + 1]: the last column is the file's own total, where it gives one."""
        cuts = view.cuts(view.now)
        times = cuts.times(cuts.block)[0].astype(int)
        rows = np.arange(
            np.searchsorted(self._times, times.min()), np.searchsorted(self._times, times.max() + 1)
        )
        rows = rows[self._issued[rows] <= view.clock.issued(view.now)[0].astype(int)]
        stamps, slots = np.unique(times, return_inverse=True)
        rows = rows[np.isin(self._times[rows], stamps)]
        forecast = np.full((len(stamps), len(view.nodes) + 1), np.nan, np.float32)
        forecast[np.searchsorted(stamps, self._times[rows]), self._nodes[rows]] = self._values[rows]
        return forecast[slots]
