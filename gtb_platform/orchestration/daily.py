import dagster as dg

from gtb_platform.orchestration.scope import Scope


def definitions(scope: Scope) -> dg.Definitions:
    return dg.Definitions()
