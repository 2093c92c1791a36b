"""What Dagster loads: the built-in studies, and those in `$GTB_HOME/studies`."""

from gtb_platform.orchestration.catalogue import load_definitions

defs = load_definitions()
