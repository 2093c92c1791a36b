"""Networks on a short window of the series, or of another model's errors (the paper's hybrids)."""

from abc import abstractmethod

import numpy as np
import torch
from torch import nn

from gtb_platform.clock import DAY
from gtb_platform.models.neural import trainer
from gtb_platform.models.neural.topology import Topology
from gtb_platform.models.windowed import modules
from gtb_platform.models.windowed.catalogue import TdeOptions, WindowCellOptions, WindowNetworkOptions
from gtb_platform.models.windowed.window import Windowed, fourier, frequencies, lagged, local_steps, moments
from gtb_platform.panel import Array
from gtb_platform.view import View


class _Pooling(nn.Module):
    """Lays all forecasts out as one node's. The trainer's term for the nodes' sum then repeats the plain error."""

    def forward(self, forecasts: torch.Tensor) -> torch.Tensor:
        return forecasts.reshape(len(forecasts), -1, 1)


class WindowNetwork(Windowed[WindowNetworkOptions]):
    """Each node is standardised by its training data.

    On residuals, the inputs are the window of past residuals, that of the series itself, and the baseline's
    forecast for the whole horizon as made at the origin.
    """

    @abstractmethod
    def _build(self, view: View, shape: modules.Shape) -> nn.Module: ...

    def _fit(self, view: View) -> None:
        origins, _ = self._examples(view)
        options, nodes = self.options, len(view.nodes)
        self._raw = moments(view.minus(None).outcomes(origins).reshape(-1, nodes).astype(float))
        self._rates = frequencies(view, options.harmonics)
        training = self._samples(view, origins)
        # Early stopping needs no more than this many.
        kept = view.validation[:: max(len(view.validation) * 8 // len(origins), 1)]
        validation = self._samples(view, kept) if len(kept) else None
        series, columns = 2 if view.baseline else 1, training.inputs.shape[2]
        shape = modules.Shape(
            self.lags, series, columns, view.clock.width, nodes, options.width, options.layers
        )
        with torch.random.fork_rng():
            torch.manual_seed(self.context.seed)
            module = self._build(view, shape).to(trainer.device())
            batched = options.model_copy(update={"batch": trainer.batch_size(options, len(origins), nodes)})
            trainer.train(
                nn.Sequential(module, _Pooling()), training, validation, batched, options.loss == "square"
            )
        self._module = module.cpu().eval()
        self.parameters = sum(parameter.numel() for parameter in module.parameters())

    def _forecast(self, view: View, origins: Array) -> Array:
        with torch.no_grad():
            return (
                self._module(torch.from_numpy(self._inputs(view, origins))).numpy() * self._spread
                + self._mean
            )

    def _inputs(self, view: View, origins: Array) -> Array:
        """[origin, node, column]"""
        parts = [(self._window(view, origins) - self._mean) / self._spread]
        if view.baseline:
            mean, spread = self._raw
            forecast = view.baseline.of(origins[:, None], np.arange(view.clock.width))
            raw = lagged(view.minus(None), self.lags, origins, mean)
            parts += [(raw - mean) / spread, np.nan_to_num((forecast - mean) / spread)]
        parts.append(np.repeat(self._time(view, origins)[..., None], len(view.nodes), axis=2))
        return np.concatenate([part.transpose(0, 2, 1) for part in parts], axis=2, dtype=np.float32)

    def _time(self, view: View, origins: Array) -> Array:
        """[origin, column], of the first slot forecast."""
        return fourier(local_steps(view, origins, np.zeros(1, int))[:, 0], self._rates)

    def _samples(self, view: View, origins: Array) -> trainer.Samples:
        labels = (view.outcomes(origins) - self._mean) / self._spread
        labels = labels.reshape(len(origins), -1, 1)
        arrays = self._inputs(view, origins), np.nan_to_num(labels), np.isfinite(labels)
        return trainer.Samples(
            *(torch.tensor(a, dtype=torch.float32, device=trainer.device()) for a in arrays)
        )

    def _topology(self) -> Topology:
        graph = self.context.graph
        assert graph is not None
        return Topology.of(graph)


class DLinear(WindowNetwork):
    def _build(self, view: View, shape: modules.Shape) -> nn.Module:
        return modules.Decomposed(shape)


class WindowLstm(WindowNetwork):
    def _build(self, view: View, shape: modules.Shape) -> nn.Module:
        return modules.Sequential(shape)


class WindowCell(WindowNetwork):
    options: WindowCellOptions

    def _build(self, view: View, shape: modules.Shape) -> nn.Module:
        return modules.PlainCell(shape, self._topology(), self.options.cell, self.options.arguments)


class TdeGnn(WindowNetwork):
    options: TdeOptions

    def _build(self, view: View, shape: modules.Shape) -> nn.Module:
        return modules.LearnedOrder(shape, self._topology(), self.options.attention)


class Stid(WindowNetwork):
    """Its identities of time are the step of the day and the day of the week; for slower data, the season's step."""

    def _build(self, view: View, shape: modules.Shape) -> nn.Module:
        return modules.Identities(shape, tuple(size for _, size in _cycles(view)))

    def _time(self, view: View, origins: Array) -> Array:
        steps = local_steps(view, origins, np.zeros(1, int))
        return np.hstack(
            [super()._time(view, origins), *(steps // unit % size for unit, size in _cycles(view))]
        )


def _cycles(view: View) -> list[tuple[int, int]]:
    """Each cycle's unit in steps, and its length in units."""
    clock = view.clock
    return [(1, clock.per_day), (clock.per_day, 7)] if clock.step < DAY else [(1, clock.seasons[1])]
