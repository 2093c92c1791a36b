"""The store's folders, and the writes that a kill or a second run cannot corrupt."""

import json
import os
import shutil
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from gtb_platform.errors import StoreError, worded

FORMAT = 1
"""Raise this, and migrate in `Store.open`, whenever what is already stored would be read differently."""


def default_home() -> Path:
    return Path(os.environ.get("GTB_HOME") or "data").expanduser().resolve()


@dataclass(frozen=True)
class Store:
    """An entry is a folder, `store/<kind>/<key>`, that appears whole or not at all and never changes."""

    home: Path

    @classmethod
    def open(cls, home: Path | None = None) -> Self:
        store = cls((home or default_home()).resolve())
        stamp = store.home / "store" / "format.json"
        try:
            if not stamp.exists():
                write_json(stamp, {"format": FORMAT})
            found = read_json(stamp)["format"]
        except (OSError, ValueError, KeyError) as error:
            raise StoreError(
                f"The store in {store.home} cannot be opened ({error}). Check GTB_HOME."
            ) from None
        if found != FORMAT:
            raise StoreError(
                f"The store in {store.home} has format {found}; this version reads {FORMAT}. Upgrade."
            )
        return store

    def path(self, kind: str, key: str) -> Path:
        return self.home / "store" / kind / key

    def has(self, kind: str, key: str) -> bool:
        return self.path(kind, key).is_dir()

    def once(self, kind: str, key: str, build: Callable[[Path], None]) -> Path:
        """The entry, which `build` fills if it is not there. A second run waits for the first one's."""
        path = self.path(kind, key)
        if path.is_dir():
            return path
        with self.lock(f"{kind}-{key}"):
            if not path.is_dir():
                draft = path.with_name(f".{key}.draft")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir(parents=True)
                try:
                    build(draft)
                    for file in draft.rglob("*"):
                        _sync(file)
                    draft.rename(path)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
        return path

    def lock(self, name: str) -> FileLock:
        """Held through the operating system, so a killed process leaves none behind."""
        return FileLock(self.home / "store" / "locks" / name)

    def note(self, kind: str, name: str, content: Any) -> None:
        """Unlike an entry, a note is replaced: a study's input folders, its latest results, why a fit failed."""
        write_json(self.path(kind, f"{name}.json"), content)

    def note_failure(self, key: str, error: BaseException) -> str:
        """Keep why the entry `key` could not be made, and return the reason as a user should read it."""
        self.note(
            "failures", key, {"reason": worded(error), "trace": "".join(traceback.format_exception(error))}
        )
        return worded(error)

    def recall(self, kind: str, name: str) -> Any:
        path = self.path(kind, f"{name}.json")
        return read_json(path) if path.exists() else None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which then takes the place of `path` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        _sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1, default=str), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _sync(path: Path) -> None:
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
