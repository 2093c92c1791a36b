"""What all networks share: fitting, replay updates, and storage as a state dict."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from gtb_platform.errors import ModelError
from gtb_platform.features.design import Design, Reader
from gtb_platform.features.encoding import Encoder
from gtb_platform.features.recipe import current, designs, sample
from gtb_platform.models.neural import trainer
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.protocol import Model, training_origins
from gtb_platform.panel import Array
from gtb_platform.view import View

_MOST_INPUTS = 300_000_000
"""Values held for training, 1.2 GB. Past that, the oldest origins are left out."""
_RECENT = 8
"""A replay batch is this many of the last origins, and the rest drawn from all."""

type _Row = tuple[Array, Array, Array]
"""An origin's inputs, anchor and scale."""


class Network(Model[NetworkOptions]):
    """A subclass says how a design becomes inputs, and builds the module: inputs to [batch, slot, node]."""

    reader = Reader.NETWORK
    knots: tuple[float, ...] = (0.6, 0.87)
    _module: nn.Module | None = None
    _adam: torch.optim.Optimizer | None = None
    _rows: dict[int, _Row]
    """Of the origins that replay has drawn."""

    @abstractmethod
    def _encode(self, design: Design) -> Array: ...

    @abstractmethod
    def _build(self, view: View, design: Design, columns: int) -> nn.Module: ...

    def fit(self, view: View) -> None:
        origins = training_origins(view)
        self._encoder = Encoder(sample(view, origins), self.reader, self.knots)
        self._state: dict[str, Any] | None = None
        self._forget()
        size = self._encode(next(designs(view, origins[:1]))).size
        origins = origins[-(_MOST_INPUTS // size) :]
        self._first, self._learnt, self._unit = int(origins[0]), int(origins[-1]), 1.0
        # Spiky or skewed series have a median far from their mean, and it is means that add up.
        self._squared = view.kind in ("meter", "wind", "solar")
        training = self._samples(view, origins)
        if not training.weights.any():
            raise ModelError("There is no known value to learn from.")
        self._unit = float((training.labels.abs() * training.weights).sum() / training.weights.sum()) or 1.0
        training.labels.div_(self._unit)
        validation = self._samples(view, view.validation) if len(view.validation) else None
        with torch.random.fork_rng():
            torch.manual_seed(self.context.seed)
            module = self._ready(view)
            self.epochs = trainer.train(module, training, validation, self.options, self._squared)
        self.parameters = sum(parameter.numel() for parameter in module.parameters())

    def update(self, view: View) -> None:
        """A few small steps on the last days mixed with random earlier ones, so that nothing is unlearnt."""
        finished = view.finished[view.finished >= self._first]
        if finished[-1] <= self._learnt:
            return
        self._learnt = int(finished[-1])
        module = self._ready(view)
        assert self._adam
        random = np.random.default_rng([self.context.seed, view.origin % 2**32])
        size = trainer.batch_size(self.options, len(finished) * 8, len(view.nodes))
        recent = min(_RECENT, max(size // 4, 1))
        with torch.random.fork_rng():
            torch.manual_seed(int(random.integers(2**31)))
            module.train()
            for _ in range(self.options.replay_steps):
                origins = np.union1d(finished[-recent:], random.choice(finished, size - recent))
                samples = self._samples(view, origins, self._remembered(view, origins))
                trainer.step(module, self._adam, samples, self._squared)
            module.eval()

    def predict(self, view: View) -> Array:
        design = current(view)
        module, inputs, unit = self.opened(view, design)
        with torch.no_grad():
            return design.decode(unit * module(inputs).cpu().numpy())[0]

    def opened(self, view: View, design: Design) -> tuple[nn.Module, torch.Tensor, float]:
        """The module, its inputs, and what an output of 1 is as a share of the design's scale."""
        return self._ready(view), torch.from_numpy(self._encode(design)).to(trainer.device()), self._unit

    def _encoded(self, view: View, origins: Array) -> Iterator[_Row]:
        for design in designs(view, origins):
            yield from zip(self._encode(design), design.anchor, design.scale, strict=True)

    def _remembered(self, view: View, origins: Array) -> list[_Row]:
        missing = origins[[origin not in self._rows for origin in origins.tolist()]]
        self._rows.update(zip(missing.tolist(), self._encoded(view, missing), strict=True))
        return [self._rows[origin] for origin in origins.tolist()]

    def _samples(self, view: View, origins: Array, rows: Iterable[_Row] = ()) -> trainer.Samples:
        """Labels are read afresh, as a fault may have come to light since."""
        # Filled row by row: stacking would hold a fit's inputs twice.
        stacks: list[Array] = []
        for index, row in enumerate(rows or self._encoded(view, origins)):
            stacks = stacks or [np.empty((len(origins), *part.shape), part.dtype) for part in row]
            for stack, part in zip(stacks, row, strict=True):
                stack[index] = part
        inputs, anchor, scale = stacks
        labels = (view.outcomes(origins) - anchor) / (scale * self._unit)
        weights = np.isfinite(labels) * (scale / scale.sum(axis=2, keepdims=True))
        arrays = (inputs, np.nan_to_num(labels), weights)
        return trainer.Samples(*(torch.from_numpy(array).to(trainer.device()) for array in arrays))

    def _ready(self, view: View) -> nn.Module:
        """The module, built on first use and given the stored weights, if any."""
        if self._module is None:
            design = next(designs(view, view.finished[-1:] if len(view.finished) else view.now))
            module = self._build(view, design, self._encode(design).shape[-1]).to(trainer.device())
            self._adam = trainer.optimiser(module, self.options.replay_rate, 0)
            if self._state:
                module.load_state_dict(self._state["module"])
                self._adam.load_state_dict(self._state["adam"])
            self._module = module.eval()
        return self._module

    def _forget(self) -> None:
        self._module = self._adam = None
        self._rows = {}

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = dict(self.__dict__, _module=None, _adam=None, _rows={})
        if self._module is not None and self._adam:
            live = {"module": self._module.state_dict(), "adam": self._adam.state_dict()}
            state["_state"] = _on_cpu(live)
        return state


def _on_cpu(item: Any) -> Any:
    """So that a model trained on a GPU opens on a machine without one."""
    if isinstance(item, dict):
        return {key: _on_cpu(value) for key, value in item.items()}
    return item.cpu() if isinstance(item, torch.Tensor) else item
