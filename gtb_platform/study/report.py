"""The `report` block of a study."""

from gtb_platform.study.base import Settings


class ReportSettings(Settings):
    pass
