"""The `audit` block of a study."""

from gtb_platform.study.base import Settings


class AuditSettings(Settings):
    pass
