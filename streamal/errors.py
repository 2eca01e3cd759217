"""Errors that say whose fault they are."""

from typing import Literal

Cause = Literal[
    "not_json",
    "tombstone",
    "too_large",
    "too_deep",
    "too_many_features",
    "bad_event",
    "unknown_view",
    "bad_answer",
    "unknown_request",
    "unknown_event",
    "unknown_class",
]


class StreamalError(Exception):
    """Something that the user can mend. The message is one line with the cause and the remedy."""


class SettingsError(StreamalError):
    """The settings are wrong, or do not fit what is stored. It stops the start."""


class RecordError(StreamalError):
    """One record cannot be used. It is counted and reported, and never stops the stream."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
