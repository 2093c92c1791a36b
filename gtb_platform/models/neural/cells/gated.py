"""One gated recurrent unit whose products go through graph filters, and four published cells made of it."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gtb_platform.models.neural.cells.cell import Cell, Layout, StepAttention
from gtb_platform.models.neural.cells.filters import Filter, chebyshev, diffusion, smoothing


class GatedCell(Cell):
    """With F the filter of the input x and G that of the state h, a step is

        update, reset = sigmoid(F(x) A + G(h) B)
        h = update * h + (1 - update) * tanh(F(x) C + G(reset * h) D)

    The state starts at zero, so the first step needs neither B, D nor the reset gate.
    """

    def __init__(self, layout: Layout, on_input: Filter, on_state: Filter, attend: bool = False) -> None:
        super().__init__(layout.width)
        self.on_input, self.on_state = on_input, on_state
        inputs, width = on_input.terms * layout.channels, layout.width
        recurs = layout.steps > 1
        self.input_gates = nn.Linear(inputs, (1 + recurs) * width)
        self.input_candidate = nn.Linear(inputs, width)
        if recurs:
            self.state_gates = nn.Linear(on_state.terms * width, 2 * width, bias=False)
            self.state_candidate = nn.Linear(on_state.terms * width, width, bias=False)
        self.attention = StepAttention(layout.steps) if attend and recurs else None

    def forward(self, sequence: Tensor) -> Tensor:
        states = self._states(sequence)
        return self.attention(states) if self.attention else deque(states, maxlen=1)[0]

    def _states(self, sequence: Tensor) -> Iterator[Tensor]:
        filtered = self.on_input(sequence.transpose(0, 1)).transpose(0, 1).flatten(1, 2)
        update = self.input_gates(filtered[0])[:, : self.features].sigmoid()
        state = (1 - update) * self.input_candidate(filtered[0]).tanh()
        yield state
        if len(filtered) == 1:
            return
        to_gates, to_candidate = _with_bias(self.input_gates), _with_bias(self.input_candidate)
        back_to_gates, back_to_candidate = self.state_gates.weight.T, self.state_candidate.weight.T
        for x in nn.functional.pad(filtered[1:], (0, 1), value=1):
            update, reset = (x @ to_gates).addmm_(self.on_state(state), back_to_gates).sigmoid_().chunk(2, 1)
            candidate = (x @ to_candidate).addmm_(self.on_state(reset * state), back_to_candidate)
            state = _Blend.apply(candidate, state, update)
            yield state


def _with_bias(linear: nn.Linear) -> Tensor:
    """[in + 1, out], for inputs that end in a one. With few inputs, this layout's gradient is faster."""
    return torch.cat([linear.weight.T, linear.bias[None]])


class _Blend(torch.autograd.Function):
    """update * state + (1 - update) * tanh(candidate), in fewer passes than autograd would make."""

    @staticmethod
    def forward(context: Any, candidate: Tensor, state: Tensor, update: Tensor) -> Tensor:
        proposal = (candidate + candidate).sigmoid_().mul_(2).sub_(1)  # tanh, which is slow on a CPU
        change = state - proposal
        context.save_for_backward(proposal, change, update)
        return torch.addcmul(proposal, update, change)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        proposal, change, update = context.saved_tensors
        kept = gradient * update
        return torch.ops.aten.tanh_backward(gradient - kept, proposal), kept, gradient * change


def gconv_gru(layout: Layout) -> Cell:
    """Seo et al. 2018: Chebyshev filters on the input and on the state."""
    both = chebyshev(layout.topology, layout.options["K"])
    return GatedCell(layout, both, both)


def dcrnn(layout: Layout) -> Cell:
    """Li et al. 2018: diffusion both ways on the input and on the state."""
    both = diffusion(layout.topology, layout.options["K"])
    return GatedCell(layout, both, both)


def tgcn(layout: Layout, attend: bool = False) -> Cell:
    """Zhao et al. 2020: a graph convolution of the input, whose weights fold into the gates' own."""
    return GatedCell(layout, Filter([smoothing(layout.topology)], own=False), Filter(), attend)


def a3tgcn(layout: Layout) -> Cell:
    """Bai et al. 2021: TGCN, with attention over its states."""
    return tgcn(layout, attend=True)


GATED: Mapping[str, Callable[[Layout], Cell]] = {
    "GConvGRU": gconv_gru,
    "DCRNN": dcrnn,
    "TGCN": tgcn,
    "A3TGCN": a3tgcn,
}
