"""The `daily` block of a study."""

from gtb_platform.study.base import Settings


class DailySettings(Settings):
    pass
