"""A model whose retraining goes wrong when a file says so."""

import time
from pathlib import Path

from gtb_platform.models.protocol import Model, last_seasons


class Moody(Model):
    """Last week's values times a factor. The file `mood` may read `hang`, `raise`, or the factor to learn."""

    factor = 1.0

    def fit(self, view):
        self.update(view)

    def update(self, view):
        path = Path(self.options.arguments["mood"])
        mood = path.read_text() if path.exists() else "1"
        if mood == "raise":
            raise RuntimeError("out of sorts")
        if mood == "hang":
            path.with_name("hanging").touch()
            time.sleep(3600)
        self.factor = float(mood)

    def predict(self, view):
        week = view.clock.seasons[1]
        return self.factor * last_seasons(view, 2, week)[view.gap : view.gap + view.clock.width]


def moody(folder):
    return {
        "model": "gtb_platform_tests.moody:Moody",
        "options": {"arguments": {"mood": str(folder / "mood")}},
    }
