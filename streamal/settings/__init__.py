"""Validated, frozen settings."""

from streamal.settings.loading import load_settings
from streamal.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
