"""Finds a benchmark's files in the folders given, or else downloads them once under the store's home."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from gtb_platform.errors import DataError
from gtb_platform.sources.benchmarks.catalogue import Benchmark, Form
from gtb_platform.sources.services.quota import Quota
from gtb_platform.sources.services.web import Reply, Web
from gtb_platform.study.feeds import FeedSettings

MAX_FILE_BYTES = 1 << 30
"""Unpacked. The largest published file has about 300 MB."""

FORMAT_ERRORS = (ValueError, LookupError, TypeError, EOFError, pl.exceptions.PolarsError)


def find(
    benchmark: Benchmark, folders: Sequence[Path], mirror: str | None, home: Path
) -> tuple[Form, list[Path]]:
    """With `folders`, nothing is downloaded. They may hold the published archives as they are."""
    if not folders:
        return benchmark.forms[0], _downloaded(benchmark, mirror, home)
    paths = [path for folder in folders for path in [folder, *sorted(folder.rglob("*"))] if path.is_file()]
    found = {path.name.lower(): path for path in reversed(paths)}
    for form in benchmark.forms:
        if all(name in found for name in form.names):
            return form, [_bounded(found[name]) for name in form.names]
        for archive in (found.get(name.lower()) for name in benchmark.downloads if name.endswith(".zip")):
            if archive:
                return form, _unpacked(archive, form, home)
    wanted = ", or ".join(" and ".join(form.names) for form in benchmark.forms)
    raise DataError(f"The benchmark needs {wanted}, not found in {', '.join(map(str, folders))}.")


def _downloaded(benchmark: Benchmark, mirror: str | None, home: Path) -> list[Path]:
    form = benchmark.forms[0]
    addresses = {
        name: f"{mirror.rstrip('/')}/{name}" if mirror else url for name, url in benchmark.downloads.items()
    }
    folder = _cache(home, repr(addresses).encode())
    if not folder.is_dir():
        web = Web("The benchmark's publisher", FeedSettings(), Quota(folder.with_name("calls.json")))
        with _filling(folder) as draft:

            def keep(reply: Reply) -> None:
                if reply.path.suffix == ".zip":
                    _extract(reply.path, form, draft)
                else:
                    shutil.copy(reply.path, draft)

            try:
                for name, url in addresses.items():
                    web.get(url, {}, name, keep)
                # An error page must not be kept for the data.
                form.read(*(draft / name for name in form.names))
            except (DataError, *FORMAT_ERRORS) as error:
                raise DataError(
                    f"The download failed: {error} Fetch {' and '.join(addresses.values())} yourself and "
                    "pass their folder as --input, or set data.mirror."
                ) from error
    return [folder / name for name in form.names]


def _unpacked(archive: Path, form: Form, home: Path) -> list[Path]:
    folder = _cache(home, _bounded(archive).read_bytes())
    if not folder.is_dir():
        with _filling(folder) as draft:
            _extract(archive, form, draft)
    return [folder / name for name in form.names]


def _extract(archive: Path, form: Form, folder: Path) -> None:
    """Only the files that are wanted, under our own names: an archive's paths are never followed."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = {Path(member.filename).name.lower(): member for member in opened.infolist()}
            for name in form.names:
                if name not in members or members[name].file_size > MAX_FILE_BYTES:
                    raise DataError(f"{archive.name} holds no {name} of up to {MAX_FILE_BYTES:,} bytes.")
                with opened.open(members[name]) as source, (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise DataError(f"{archive.name} is damaged or locked: {error}.") from error


def _bounded(path: Path) -> Path:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DataError(f"{path} is past the limit of {MAX_FILE_BYTES:,} bytes for a benchmark's file.")
    return path


def _cache(home: Path, identity: bytes) -> Path:
    return home / "downloads" / "benchmarks" / hashlib.sha256(identity).hexdigest()[:16]


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """The folder appears whole or not at all. Of two runs at once, the first to finish wins."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch) / "files"
        draft.mkdir()
        yield draft
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
