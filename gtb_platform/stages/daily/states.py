"""Fitted models on disk: a pickle, and beside it the names of its large arrays, which a line stores once each.

Most of a state is a Kalman filter's covariance, which every hybrid on that filter holds too, and which stays
the same for days on end.
"""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gtb_platform.errors import StoreError
from gtb_platform.models.protocol import Model
from gtb_platform.stages.daily.line import Line
from gtb_platform.store import digest, read_json, replacing, write_json

_LARGE_BYTES = 1 << 18


@dataclass(frozen=True)
class State:
    """Models as they were at one moment, whatever is done to them afterwards."""

    pickled: bytes
    arrays: list[str]

    @classmethod
    def of(cls, line: Line, models: list[Model]) -> Self:
        names = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LARGE_BYTES:
                return True
            names.append(digest(content := bytes(buffer.raw())))
            if not (path := _pool(line) / names[-1]).exists():
                with replacing(path) as draft:
                    draft.write_bytes(content)
            return False

        return cls(pickle.dumps(models, 5, buffer_callback=stays_inside), names)

    def save(self, path: Path) -> None:
        write_json(listing(path), self.arrays)
        with replacing(path) as draft:
            draft.write_bytes(self.pickled)


def load(line: Line, path: Path) -> list[Model]:
    return pickle.loads(path.read_bytes(), buffers=[_read(_pool(line) / name) for name in _names(path)])


def listing(state: Path) -> Path:
    return state.with_suffix(".arrays")


def unused(line: Line, doomed: set[Path]) -> list[Path]:
    """The arrays that no state needs, once the `doomed` ones are gone."""
    kept = set(line.folder.glob("steps/*/[0-9]*/*.pickle")) - doomed
    needed = {name for state in kept for name in _names(state)}
    return [path for path in _pool(line).glob("*") if path.name not in needed]


def _pool(line: Line) -> Path:
    return line.folder / "arrays"


def _names(state: Path) -> list[str]:
    return read_json(listing(state)) if listing(state).exists() else []


def _read(path: Path) -> bytearray:
    """A damaged array is removed, so that the next state to hold it writes it again."""
    content = path.read_bytes()
    if digest(content) != path.name:
        path.unlink()
        raise StoreError(f"{path} is damaged.")
    return bytearray(content)
