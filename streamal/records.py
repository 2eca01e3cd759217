"""Values that the layers of the core hand to each other."""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

# Text, an array of numbers, or an object of numbers, booleans, categories, text, arrays, nulls.
View = str | list[Any] | dict[str, Any]

NO_CLASS = -1


class Event(Struct, gc=False, omit_defaults=True):
    """An event, cut down to the fields that the settings allow us to keep."""

    id: str
    views: dict[str, View]  # a missing view has no key
    shown: dict[str, Any] | None = None  # what labellers see, where that is not the views
    position: int = 0  # events that came before it, roughly; the trainer sets it


class Guess(Struct, frozen=True, gc=False, array_like=True):
    """The prediction served for an event on arrival, as indices into the classes."""

    label: int
    views: tuple[int, int]  # NO_CLASS for a missing view
    probabilities: tuple[float, ...]


class Sighting(Struct, frozen=True, gc=False):
    """A member of the stream's uniform sample."""

    event: Event
    weight: float  # the events that it stands for: one over its chance of being sampled
    guess: Guess | None  # None until there is a model


class Vote(Struct, frozen=True, gc=False, array_like=True):
    """One labeller's current answer to one request."""

    labeller: str | None
    label: int  # NO_CLASS for a skip
    round: int  # of the request that it answers, from 1; 0 if nobody asked
