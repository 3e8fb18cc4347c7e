"""Reading and checking configs."""

from kospeech.config.settings import Choice, Settings, flatten, validate

__all__ = ["Choice", "Settings", "flatten", "validate"]
