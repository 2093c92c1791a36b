"""The garbage collector's settings for processes that are ours: the command's, Dagster's and the workers."""

import atexit
import gc
import sys


def collect_seldom() -> None:
    """Libraries make a million objects that never die. Going over them takes a third of the time of their
    import, and as much again at exit."""
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # Triton, which torch may load, prints pages of leak reports unless its objects are collected.
    if "triton" not in sys.modules:
        gc.freeze()
