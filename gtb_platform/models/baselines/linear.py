"""What the linear models share: one regression for each slot, on standardised features and hinges."""

from collections.abc import Iterator

from gtb_platform.features.design import Design, Reader
from gtb_platform.features.encoding import Encoder
from gtb_platform.features.recipe import designs, sample
from gtb_platform.models.options import LinearOptions
from gtb_platform.models.protocol import Model, training_origins
from gtb_platform.panel import Array
from gtb_platform.view import View

MAX_SYSTEMS = 2_500
"""Most slots x nodes with a covariance matrix each: about 0.5 GB."""


class Linear[Options: LinearOptions](Model[Options]):
    _encoder: Encoder
    _learnt: int
    """The last origin learnt from."""

    def _start(self, view: View) -> int:
        """Freeze the encoding on the training data, and return the number of columns."""
        origins = training_origins(view)
        self._encoder = Encoder(
            sample(view, origins), Reader.LINEAR, self.options.knots, self.options.without
        )
        self._learnt = int(origins[0]) - 1
        return self._inputs(next(designs(view, origins[:1]))).shape[-1]

    def _inputs(self, design: Design) -> Array:
        """[slot, node, origin, column], the intercept first."""
        return self._encoder.by_slot(design, intercept=True).transpose(1, 2, 0, 3)

    def _unseen(self, view: View, origins: Array) -> Iterator[tuple[Design, Array, Array]]:
        """Batches of the origins not learnt from yet, with inputs and [slot, node, origin] labels."""
        for design in designs(view, origins[origins > self._learnt]):
            labels = design.encode(view.outcomes(design.origins)).transpose(1, 2, 0)
            yield design, self._inputs(design), labels
            self._learnt = int(design.origins[-1])


def suits_each_node(view: View) -> bool:
    """Whether a regression per node fits in memory, and has the year of history that it needs."""
    return view.clock.width * len(view.nodes) <= MAX_SYSTEMS and len(view.training) >= 300
