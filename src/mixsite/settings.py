"""The base of every group of settings."""

import reprlib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mixsite.errors import MixsiteError
from mixsite.validation import refusal, validate


class Settings(BaseModel):
    """Rejects unknown keys and wrong types. A field's docstring is its entry in the manual."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise refusal(type(self), values, type(self).__name__, error) from None

    # Otherwise Pydantic calls this for a config's sections too, and their errors lose their keys.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def of(cls, settings: "Self | Mapping[str, Any] | None") -> Self:
        """Settings from what a caller passes: these settings, a dict, or None for the defaults."""
        if isinstance(settings, cls):
            return settings
        if settings is None or isinstance(settings, Mapping):
            return validate(cls, dict(settings or {}), cls.__name__)
        raise MixsiteError(
            f"{reprlib.repr(settings)} is not a group of settings for this step. "
            f"Pass {cls.__name__}(...), or a dict with its keys."
        )
