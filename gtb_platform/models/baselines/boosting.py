"""Gradient-boosted trees, one model pooled over nodes and slots."""

import lightgbm
import numpy as np

from gtb_platform.errors import ModelError
from gtb_platform.features.design import Design, Reader
from gtb_platform.features.encoding import Encoder
from gtb_platform.features.recipe import current, designs, sample
from gtb_platform.models.options import BoostingOptions
from gtb_platform.models.protocol import Model, training_origins
from gtb_platform.panel import Array
from gtb_platform.view import View

_KNOTS = (0.6,)
"""Trees bend by themselves, but cannot subtract: this gives them the change in heating need."""


class Boosting(Model[BoostingOptions]):
    def fit(self, view: View) -> None:
        options = self.options
        origins = training_origins(view)
        self._encoder = Encoder(sample(view, origins), Reader.TREE, _KNOTS)
        rows, labels, weights = self._table(view, origins, options.rows)
        if not len(labels):
            raise ModelError("There is no known value to learn from.")
        self._unit = float(np.average(np.abs(labels), weights=weights)) or 1.0
        settings = {
            "objective": "huber",
            "alpha": 3.0,
            "learning_rate": options.rate,
            "num_leaves": options.leaves,
            # Slots of a day err together, so a leaf needs several days' worth of rows to mean anything.
            "min_data_in_leaf": int(np.clip(len(labels) // 2000, 5, 100)),
            "feature_fraction": 0.4,
            "extra_trees": True,
            "max_bin": 63,
            "seed": self.context.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
        # Binned at once, so that the table is not held while the trees grow.
        training = lightgbm.Dataset(rows, labels / self._unit, weight=weights, params=settings).construct()
        del rows
        held = []
        if len(view.validation):
            rows, labels, weights = self._table(view, view.validation, options.rows // 8)
            held = [training.create_valid(rows, labels / self._unit, weight=weights)] if len(labels) else []
        stop = [lightgbm.early_stopping(50, verbose=False)] if held else []
        self._trees = lightgbm.train(settings, training, options.trees, held, callbacks=list(stop))
        self.parameters = self._trees.num_trees() * options.leaves

    def predict(self, view: View) -> Array:
        design = current(view)
        rows = self._rows(design, np.nonzero(np.ones(design.anchor.shape)))
        return design.decode(self._unit * np.reshape(self._trees.predict(rows), design.anchor.shape))[0]

    def _table(self, view: View, origins: Array, most: int) -> tuple[Array, ...]:
        share = most / (len(origins) * view.clock.width * len(view.nodes))
        random = np.random.default_rng(self.context.seed)
        parts = []
        for design in designs(view, origins):
            labels = design.encode(view.outcomes(design.origins))
            cells = np.nonzero(np.isfinite(labels) & (random.random(labels.shape) < share))
            scale = design.scale / np.nanmean(design.scale, axis=2, keepdims=True)
            parts.append((self._rows(design, cells), labels[cells], scale[cells[0], 0, cells[2]]))
        return tuple(np.concatenate(part) for part in zip(*parts, strict=True))

    def _rows(self, design: Design, cells: tuple[Array, ...]) -> Array:
        _, slot, node = cells
        return np.column_stack([slot, node, self._encoder.at_cells(design, cells)]).astype(np.float32)
