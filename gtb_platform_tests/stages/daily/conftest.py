from datetime import date

import pytest

from gtb_platform.stages.daily.issuing import issue_day
from gtb_platform.stages.daily.line import Line
from gtb_platform_tests.grids import experiment_in


class Desk:
    """A table study in daily operation. Each run reads the table afresh, as a command does."""

    def __init__(self, folder):
        self.folder, self.frame, self.settings = folder, None, {}

    def open(self):
        return experiment_in(self.folder, self.frame, **self.settings)

    @property
    def line(self):
        return Line.of(self.open())

    def issue(self, day, reissue=""):
        """A bare number is a day of March 2023."""
        experiment = self.open()
        day = date(2023, 3, day) if isinstance(day, int) else day
        issue, *self.caught_up = issue_day(Line.of(experiment), experiment, day, reissue)
        return issue


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def twin(tmp_path):
    return Desk(tmp_path / "twin")
