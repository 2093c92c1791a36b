"""What Dagster loads: the built-in studies, and those in `$GTB_HOME/studies`."""

from gtb_platform.garbage import collect_seldom
from gtb_platform.orchestration.catalogue import load_definitions

collect_seldom()
defs = load_definitions()
