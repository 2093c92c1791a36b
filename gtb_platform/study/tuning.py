"""The `tuning` block of a study."""

from gtb_platform.study.base import Settings


class TuningSettings(Settings):
    pass
