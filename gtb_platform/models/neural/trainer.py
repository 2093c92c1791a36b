"""The training loop of every network: tensors built once, sliced by index, and one fused optimiser."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gtb_platform.errors import ModelError
from gtb_platform.models.options import NetworkOptions

_BATCH_ROWS = 4096
"""Most origins x nodes in a step, so that a large graph takes many steps an epoch instead of huge ones."""
_MOST_ROWS = 3_000_000
"""Most origins x nodes seen in a fit: on a large graph an epoch teaches far more."""
_LEAST_STEPS = 8
_CORNER = 0.2
"""As a share of the mean absolute label."""


@dataclass(frozen=True)
class Samples:
    inputs: Tensor
    """[origin, ...]"""
    labels: Tensor
    """[origin, slot, node], zero where `weights` is."""
    weights: Tensor
    """[origin, slot, node]: each node's share of the total, and zero for a missing label."""

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, index: Tensor) -> Samples:
        return Samples(*(part.index_select(0, index) for part in (self.inputs, self.labels, self.weights)))


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def loss(module: nn.Module, samples: Samples, squared: bool) -> Tensor:
    """Error on the nodes plus error on their sum, which is what most users publish."""
    errors = module(samples.inputs) - samples.labels
    if squared:
        total = (errors * samples.weights).sum(dim=2)
        return ((errors.square() * samples.weights).sum(dim=2) + total.square()).mean() / 2
    total = (errors * samples.weights).sum(dim=2)
    return ((_rounded(errors) * samples.weights).sum(dim=2) + _rounded(total)).mean()


def _rounded(errors: Tensor) -> Tensor:
    """The absolute value with its corner rounded off, so that steps shrink as errors do."""
    return torch.hypot(errors, errors.new_tensor(_CORNER))


def optimiser(module: nn.Module, rate: float, decay: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(module.parameters(), lr=rate, weight_decay=decay, fused=True)


def step(module: nn.Module, adam: torch.optim.Optimizer, samples: Samples, squared: bool) -> None:
    adam.zero_grad()
    loss(module, samples, squared).backward()
    adam.step()


def batch_size(options: NetworkOptions, samples: int, nodes: int) -> int:
    return max(min(options.batch, _BATCH_ROWS // nodes, samples // _LEAST_STEPS), 1)


def train(
    module: nn.Module, training: Samples, validation: Samples | None, options: NetworkOptions, squared: bool
) -> int:
    """One cycle of the learning rate, each epoch seeing every sample once. Returns the epochs run.

    With validation data, the best epoch's weights are kept, and training stops early once `patience`
    epochs bring nothing. Epochs at the height of the cycle are noisy by design and are not judged.
    """
    nodes = training.labels.shape[2]
    size = batch_size(options, len(training), nodes)
    epochs = min(options.epochs, max(_MOST_ROWS // (len(training) * nodes), 3))
    adam = optimiser(module, options.rate, options.decay)
    steps, done = epochs * math.ceil(len(training) / size), 0
    best, best_epoch, kept = math.inf, 0, None
    for epoch in range(1, epochs + 1):
        module.train()
        for index in torch.randperm(len(training)).to(training.inputs.device).split(size):
            done += 1
            adam.param_groups[0]["lr"] = options.rate * _cycle(done / (steps + 1))
            step(module, adam, training.take(index), squared)
        module.eval()
        if validation is not None and 2 * epoch >= epochs:
            score = _score(module, validation, squared)
            if score < best:
                best, best_epoch = score, epoch
                kept = {name: value.clone() for name, value in module.state_dict().items()}
            elif epoch - best_epoch >= options.patience:
                break
    if kept is not None:
        module.load_state_dict(kept)
    if not all(parameter.isfinite().all() for parameter in module.parameters()):
        raise ModelError(f"Training diverged. Try a lower `rate` than {options.rate}.")
    return epoch


def _cycle(progress: float) -> float:
    """Up over the first tenth, then down to zero in a straight line."""
    return min(progress / 0.1, (1 - progress) / 0.9)


@torch.no_grad()
def _score(module: nn.Module, samples: Samples, squared: bool) -> float:
    size = max(_BATCH_ROWS // 4 // samples.labels.shape[2], 1)
    batches = torch.arange(len(samples), device=samples.inputs.device).split(size)
    return sum(float(loss(module, samples.take(index), squared)) * len(index) for index in batches)
