"""Keeps PyTorch Geometric from generating code."""

from contextlib import AbstractContextManager
from unittest.mock import patch


def without_templates() -> AbstractContextManager[object]:
    """Convolutions built within keep the generic `propagate`, which computes the same.

    Otherwise each class, in each process, renders a version for TorchScript into a temporary file that is
    never removed.
    """
    method = "torch_geometric.nn.conv.MessagePassing._set_jittable_templates"
    return patch(method, lambda conv: None, create=True)
