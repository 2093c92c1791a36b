"""Models that misbehave, reached by import path as a user's own would be."""

import os
import signal
import time
from pathlib import Path

from gtb_platform.models.protocol import Model, last_seasons


class Yesterday(Model):
    def predict(self, view):
        return last_seasons(view, 1, 24)


class Dies(Yesterday):
    """As when the system runs out of memory."""

    def fit(self, view):
        os.kill(os.getpid(), signal.SIGKILL)


class Waits(Yesterday):
    """Adds its process id to `$GATE/fitting`, and fits until `$GATE/open` exists."""

    def fit(self, view):
        gate = Path(os.environ["GATE"])
        with (gate / "fitting").open("a") as file:
            print(os.getpid(), file=file)
        while not (gate / "open").exists():
            time.sleep(0.05)
