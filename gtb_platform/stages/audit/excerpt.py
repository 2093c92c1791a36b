"""A benchmark's split on an excerpt of it, such as the one week of METR-LA that is widely copied."""

from dataclasses import replace
from datetime import timedelta

from gtb_platform.stages.experiment import Experiment
from gtb_platform.study.loading import BUILTIN, changed, load_study, study_files


def on_excerpt(experiment: Experiment) -> Experiment:
    """Where the data ends before the published test period, its own days are split 70/10/20 instead.

    A test period that the user chose is never moved.
    """
    study = experiment.study
    builtin = study_files(BUILTIN).get(study.data.benchmark or "")
    if study.data.source != "benchmark" or builtin is None or load_study(builtin).test != study.test:
        return experiment
    first, last = experiment.data.read.times[[0, -1]].astype("datetime64[D]").tolist()
    if last >= study.test[0]:
        return experiment
    days = (last - first).days + 1
    changes = [f"test={last - timedelta(days=max(round(days / 5) - 1, 0))}..{last}"]
    changes += [f"windows.validation={round(days / 10)}d"] * bool(study.windows.validation)
    return replace(experiment, study=changed(study, changes))
