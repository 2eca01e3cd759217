"""Active learning on two-view streams: pay only for the labels that teach the most."""

import importlib
from typing import TYPE_CHECKING, Any

from streamal.errors import StreamalError

if TYPE_CHECKING:
    from streamal.api import ActiveLearner, Model
    from streamal.messages import Prediction, Request

__all__ = ["ActiveLearner", "Model", "Prediction", "Request", "StreamalError"]

# Imported on first use, so that the command line starts without numpy.
_HOMES = {"ActiveLearner": "api", "Model": "api", "Prediction": "messages", "Request": "messages"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamal' has no attribute {name!r}")
    return getattr(importlib.import_module(f"streamal.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
