"""The base of every block of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from gtb_platform.errors import suggest


class Settings(BaseModel):
    """Frozen, and strict about names: an unknown key is an error that offers the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown setting '{key}'. {suggest(str(key), cls.model_fields)}")
        return given
