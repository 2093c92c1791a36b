"""These models by name."""

from gtb_platform.models.spec import ModelSpec

WINDOWED: dict[str, ModelSpec] = {}
