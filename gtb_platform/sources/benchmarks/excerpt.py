"""A benchmark's split on an excerpt of it, such as the one week of METR-LA that is widely copied."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from gtb_platform.errors import DataError
from gtb_platform.sources.benchmarks import locate
from gtb_platform.study.loading import BUILTIN, changed, load_study, study_files
from gtb_platform.study.study import Study


def on_excerpt(study: Study, folders: Sequence[Path], home: Path) -> Study:
    """Where a user's files end before the published test period, their own days are split 70/10/20 instead.

    A test period or a validation span that the user chose is never moved, and nothing is downloaded.
    """
    if study.data.source != "benchmark" or not (folders or study.data.path):
        return study
    builtin = study_files(BUILTIN).get(study.data.benchmark or "")
    if builtin is None or (published := load_study(builtin)).test != study.test:
        return study
    try:
        reading = locate(study.data, "series", folders, home)[1]()
    except DataError:
        # Ingestion says what is wrong, in the run that needs the files.
        return study
    assert reading is not None
    first, last = reading.panel.times[[0, -1]].astype("datetime64[D]").tolist()
    if last >= study.test[0]:
        return study
    days = (last - first).days + 1
    changes = [f"test={last - timedelta(days=max(round(days / 5) - 1, 0))}..{last}"]
    if study.windows.validation and study.windows.validation == published.windows.validation:
        changes.append(f"windows.validation={round(days / 10)}d")
    return changed(study, changes)
