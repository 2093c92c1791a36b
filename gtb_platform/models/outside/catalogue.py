"""These models by name."""

from gtb_platform.models.spec import ModelSpec

OUTSIDE: dict[str, ModelSpec] = {}
