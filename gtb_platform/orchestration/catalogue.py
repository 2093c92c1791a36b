"""Which studies appear in the UI."""

import logging
import os
from functools import partial
from pathlib import Path

import dagster as dg

from gtb_platform.errors import GtbError, StudyError, suggest
from gtb_platform.orchestration import audit, automation, daily, tuning
from gtb_platform.orchestration.pipeline import pipeline
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.plan import plan
from gtb_platform.store import default_home
from gtb_platform.study.loading import BUILTIN, load_study, study_files

_PARTS = (pipeline, tuning.definitions, audit.definitions, daily.definitions)


def shown_files(home: Path) -> list[Path]:
    """The built-in studies that `GTB_STUDIES` names (all by default), then those in `$GTB_HOME/studies`."""
    builtin = study_files(BUILTIN)
    wanted = os.environ.get("GTB_STUDIES", ",".join(builtin)).replace(",", " ").split()
    for name in set(wanted) - set(builtin):
        raise StudyError(f"GTB_STUDIES: there is no built-in study '{name}'. {suggest(name, builtin)}")
    return [*(builtin[name] for name in wanted), *study_files(home / "studies").values()]


def load_definitions() -> dg.Definitions:
    """A study that does not load is logged and left out: one typo must not stop the others' schedules."""
    home, scopes, parts = default_home(), {}, {}
    for path in shown_files(home):
        try:
            study = load_study(path)
            if study.data.source == "benchmark" and (home / "store").is_dir():
                # On an excerpt of its data it has other windows.
                study = Experiment.open(study, home).study
            scope = Scope(study, plan(study), partial(Experiment.open, study, home))
            parts[scope.name] = [part(scope) for part in _PARTS]
            scopes[scope.name] = scope
        except (GtbError, OSError, dg.DagsterInvalidDefinitionError) as error:
            logging.getLogger(__name__).error("The study %s is left out. %s", path.name, error)
    return dg.Definitions.merge(
        # Steps hand their heavy work to workers, so a process per step would only add its start-up.
        dg.Definitions(executor=dg.in_process_executor),
        automation.definitions(list(scopes.values())),
        *(part for own in parts.values() for part in own),
    )
