"""Which studies appear in the UI."""

import logging
import os
from functools import partial

import dagster as dg

from gtb_platform.errors import GtbError, StudyError, suggest
from gtb_platform.orchestration import audit, automation, daily, tuning
from gtb_platform.orchestration.pipeline import pipeline
from gtb_platform.orchestration.scope import Scope
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.plan import plan
from gtb_platform.store import default_home
from gtb_platform.study.loading import BUILTIN, load_study, study_files


def load_definitions() -> dg.Definitions:
    """The built-in studies that `GTB_STUDIES` names (all by default), and those in `$GTB_HOME/studies`.

    A study that does not load is logged and left out: one typo must not stop the others' schedules.
    """
    home, builtin = default_home(), study_files(BUILTIN)
    wanted = os.environ.get("GTB_STUDIES", ",".join(builtin)).replace(",", " ").split()
    for name in set(wanted) - set(builtin):
        raise StudyError(f"GTB_STUDIES: there is no built-in study '{name}'. {suggest(name, builtin)}")
    scopes = {}
    for path in [*(builtin[name] for name in wanted), *study_files(home / "studies").values()]:
        try:
            study = load_study(path)
            scope = Scope(study, plan(study), partial(Experiment.open, study, home))
            scopes[scope.name] = scope
        except GtbError as error:
            logging.getLogger(__name__).error("The study %s is left out. %s", path.name, error)
    # Steps hand their heavy work to workers, so a process per step would only add its start-up.
    shared = dg.Definitions(executor=dg.in_process_executor)
    parts = (pipeline, automation.definitions, tuning.definitions, audit.definitions, daily.definitions)
    return dg.Definitions.merge(
        shared, dg.Definitions(), *(part(s) for s in scopes.values() for part in parts)
    )
