"""`gtb tune`"""

import shlex
from typing import Annotated

import typer

from gtb_platform.cli.arguments import Changes, Inputs, StudyName, open_experiment

_SHOWN = 10


def tune(
    study: StudyName,
    inputs: Inputs = None,
    trials: Annotated[int | None, typer.Option(help="How many settings to try in all.")] = None,
    changes: Changes = None,
) -> None:
    """Search a network's settings on data before the test period. Run it again to resume."""
    import yaml

    from gtb_platform.cli.display import progress, say, show
    from gtb_platform.orchestration.tuning import search

    changes = [*(changes or ()), *([] if trials is None else [f"tuning.trials={trials}"])]
    experiment = open_experiment(study, inputs, changes)
    with progress(experiment.study.tuning.trials + 1) as advance:
        tuned = search(
            experiment, bool(changes), lambda trial: advance(f"Trial {trial.number} {trial.state}", 1)
        )
    table = tuned.table.drop("reason")
    title = f"{experiment.study.name}{' (SYNTHETIC data)' * experiment.study.synthetic}: best trials"
    title += f" on {'..'.join(tuned.span)}, weather {experiment.study.weather_mode}. Trial 0 is the study as it is."
    shown = table.filter((table["trial"] == 0) | (table["trial"].cum_count() <= _SHOWN))
    show(shown, {name: name for name in table.columns}, title)
    for trial in tuned.trials:
        if trial.reason:
            say(f"Trial {trial.number} failed: {trial.reason}")
    if not tuned.best.number:
        say("No trial did better than the study's own settings.")
    say("Add this to the study's `models`:\n" + yaml.safe_dump([tuned.entry], sort_keys=False))
    say(f"Or run the copy of the study that has it: gtb run {shlex.quote(str(tuned.path))}")
