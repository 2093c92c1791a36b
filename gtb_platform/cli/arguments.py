"""Arguments that several subcommands share, and the experiment that they describe."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gtb_platform.stages.experiment import Experiment

StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="A built-in study's name, or a study file.")]
Inputs = Annotated[
    list[Path] | None,
    typer.Option("--input", metavar="DIR", help="Read this folder and download nothing. It is remembered."),
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: network.width=128.")
]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the rows as .parquet or .csv.")]


def open_experiment(
    study: str, inputs: Sequence[Path] | None, changes: Sequence[str] | None, only: Sequence[str] = ()
) -> Experiment:
    from gtb_platform.stages.experiment import Experiment
    from gtb_platform.store import default_home
    from gtb_platform.study.loading import load_study

    home = default_home()
    loaded = load_study(study, changes or (), home / "studies")
    return Experiment.open(loaded, home, inputs or (), only)
