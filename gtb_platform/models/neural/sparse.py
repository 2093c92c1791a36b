"""The product of a fixed sparse matrix with a signal, which never holds a value for each edge and channel."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


class SparseMatrix(nn.Module):
    """[target, source], applied to a signal [node, column]. The edges may come in any order."""

    def __init__(self, nodes: int, targets: Tensor, sources: Tensor, values: Tensor) -> None:
        super().__init__()
        self.rows = _Rows(nodes, targets, sources, values)
        self.transposed = _Rows(nodes, sources, targets, values)

    def forward(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self.rows, self.transposed) if x.requires_grad else self.rows.times(x)


class _Rows(nn.Module):
    """Compressed rows as plain buffers, which copy, pickle and change device as sparse tensors do not."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    def __init__(self, nodes: int, rows: Tensor, columns: Tensor, values: Tensor) -> None:
        super().__init__()
        rows, order = rows.long().sort(stable=True)
        self.register_buffer("columns", columns.long()[order], persistent=False)
        self.register_buffer("starts", torch.searchsorted(rows, torch.arange(nodes)), persistent=False)
        self.register_buffer("values", values.float()[order], persistent=False)

    def times(self, x: Tensor) -> Tensor:
        return embedding_bag(
            self.columns, x.contiguous(), self.starts, mode="sum", per_sample_weights=self.values
        )


class _Product(torch.autograd.Function):
    """The gradient is a product with the stored transpose, where autograd would sort the edges every time."""

    @staticmethod
    def forward(context: Any, x: Tensor, matrix: _Rows, transposed: _Rows) -> Tensor:
        context.adjoint = transposed, matrix
        return matrix.times(x.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradient, *context.adjoint), None, None
