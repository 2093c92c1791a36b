"""An experiment on a benchmark's excerpt."""

from dataclasses import replace

from gtb_platform.sources.benchmarks import excerpt
from gtb_platform.stages.experiment import Experiment


def on_excerpt(experiment: Experiment) -> Experiment:
    study = excerpt.on_excerpt(experiment.study, experiment.folders, experiment.store.home)
    return replace(experiment, study=study)
