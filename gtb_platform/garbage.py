"""The garbage collector's settings for processes that are ours: the command's, Dagster's and the workers."""

import atexit
import gc


def collect_seldom() -> None:
    """Libraries make a million objects that never die. Going over them takes a third of the time of their
    import, and as much again at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
