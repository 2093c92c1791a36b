"""Keys: a hash of everything that a result depends on, so that a stale one is never served."""

import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from pydantic import BaseModel

_PACKAGE = Path(__file__).parents[1]


def digest(*parts: Any) -> str:
    """Of arrays, settings, containers of them, and whatever has a stable `repr`."""
    hasher = xxhash.xxh3_128()
    _feed(hasher, parts)
    return hasher.hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@cache
def code_version(*modules: str, libraries: tuple[str, ...] = ()) -> str:
    """Of the source of these modules or subpackages of ours, and of these libraries' versions."""
    paths = [path for name in modules for path in (_PACKAGE / f"{name}.py", *(_PACKAGE / name).rglob("*.py"))]
    return digest(
        [path.read_bytes() for path in sorted(paths) if path.is_file()], [*map(_version, libraries)]
    )


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def _feed(hasher: xxhash.xxh3_128, item: Any) -> None:
    if isinstance(item, BaseModel):
        item = dict(item)
    if isinstance(item, Mapping):
        item = sorted(item.items(), key=lambda pair: str(pair[0]))
    if isinstance(item, np.ndarray):
        hasher.update(f"{item.dtype}{item.shape}".encode())
        hasher.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
    elif isinstance(item, list | tuple):
        hasher.update(f"[{len(item)}".encode())
        for part in item:
            _feed(hasher, part)
    else:
        hasher.update(item if isinstance(item, bytes) else f"{item!r};".encode())
