"""The `feeds` block of a study."""

from gtb_platform.study.base import Settings


class FeedSettings(Settings):
    @property
    def forecasts_weather(self) -> bool:
        return False
