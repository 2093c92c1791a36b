"""The exact inputs of each run, kept for good.

Files are cut into blocks that are stored once each. Panels grow at their end, so a day adds only a few.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gtb_platform.errors import StoreError
from gtb_platform.stages.daily.line import Line
from gtb_platform.stages.experiment import Experiment
from gtb_platform.store import digest, replacing
from gtb_platform.study.loading import validated
from gtb_platform.study.study import Study

_BLOCK_BYTES = 1 << 17
_EDITED = ("events", "groups")
"""Settings that name a table which users edit from day to day."""


def settings_of(study: Study) -> dict[str, Any]:
    """Without the webhook, whose address is often its password."""
    return study.model_dump(mode="json", exclude_unset=True, exclude={"daily": {"webhook"}})


def take(line: Line, known: Experiment) -> str:
    """The name under which these settings and data can be restored."""
    folders = folders_of(known)
    entries = {part: folder.name for part, folder in folders.items()}
    for part, entry in entries.items():
        if line.recall(f"packs/{entry}") is None:
            folder = folders[part]
            files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
            line.note(
                f"packs/{entry}", {path.relative_to(folder).as_posix(): _pack(line, path) for path in files}
            )
    content = {
        "study": settings_of(known.study),
        "only": known.only,
        "moment": known.moment,
        "entries": entries,
        "tables": {
            key: (path.name, _pack(line, path))
            for key in _EDITED
            if isinstance(path := getattr(known.study, key), Path)
        },
    }
    name = digest(content)
    line.note(f"snapshots/{name}", content)
    return name


def folders_of(experiment: Experiment, with_runs: bool = True) -> dict[str, Path]:
    found = {"series": experiment.ingested("series").folder, "weather": experiment.ingested("weather").folder}
    return found | ({"runs": experiment.runs_folder} if with_runs and experiment.runs_folder else {})


@contextmanager
def restored(line: Line, name: str) -> Iterator[Experiment]:
    """The experiment as a run had it, whatever has happened to the files and the archive since."""
    content = _recall(line, f"snapshots/{name}")
    study = validated(Study, content["study"], "The settings of that run")
    moment = content["moment"] and datetime.fromisoformat(content["moment"])
    with TemporaryDirectory() as scratch:
        folders = {part: _unpack(line, entry, Path(scratch)) for part, entry in content["entries"].items()}
        for key, (file, blocks) in content["tables"].items():
            study = study.model_copy(update={key: _rebuild(line, blocks, Path(scratch, key, file))})
        yield Experiment(study, line.store, (), tuple(content["only"]), folders, moment, stored=True)


def _pack(line: Line, path: Path) -> list[str]:
    names = []
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            names.append(digest(block))
            if not (stored := _block(line, names[-1])).exists():
                with replacing(stored) as draft:
                    draft.write_bytes(zlib.compress(block, 1))
    return names


def _unpack(line: Line, entry: str, scratch: Path) -> Path:
    (scratch / entry).mkdir(exist_ok=True)
    for name, blocks in _recall(line, f"packs/{entry}").items():
        _rebuild(line, blocks, scratch / entry / name)
    return scratch / entry


def _rebuild(line: Line, blocks: list[str], path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(zlib.decompress(_block(line, block).read_bytes()) for block in blocks)
    return path


def _block(line: Line, name: str) -> Path:
    return line.folder / "blocks" / name[:2] / name


def _recall(line: Line, name: str) -> dict[str, Any]:
    if (content := line.recall(name)) is None:
        raise StoreError(f"{line.folder / name}.json is gone. Restore {line.folder} from a backup.")
    return content
