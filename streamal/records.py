"""Values that the layers of the core hand to each other."""

from typing import Any, Self, TypeVar

import numpy as np
from msgspec import Raw, Struct, json
from numpy.typing import NDArray

from streamal.errors import StreamalError

T = TypeVar("T")

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

# Text, an array of numbers, or an object of numbers, booleans, categories, text, arrays, nulls.
View = str | list[Any] | dict[str, Any]

NO_CLASS = -1

_NULL = Raw(b"null")
_VIEW: "json.Decoder[View]" = json.Decoder(View)
_SHOWN: "json.Decoder[dict[str, Any] | None]" = json.Decoder(dict[str, Any] | None)


class Event(Struct, gc=False, omit_defaults=True):
    """An event, cut down to the fields that the settings allow us to keep."""

    id: str
    views: dict[str, View]  # a missing view has no key
    shown: dict[str, Any] | None = None  # what labellers see, where that is not the views
    position: int = 0  # as in `Kept`


class Kept(Struct, gc=False, omit_defaults=True):
    """An event that is held for a while, and is written just as an `Event` is.

    Its content stays JSON, which takes as little as a tenth of the memory.
    """

    id: str
    views: dict[str, Raw]
    shown: Raw = _NULL
    position: int = 0  # events that came before it, roughly

    def __post_init__(self) -> None:
        # A decoded `Raw` would keep the whole message that it came in.
        self.views = {name: view.copy() for name, view in self.views.items()}
        self.shown = self.shown.copy()

    @classmethod
    def of(cls, event: Event) -> Self:
        """A snapshot of the event."""
        views = {name: Raw(json.encode(view)) for name, view in event.views.items()}
        shown = _NULL if event.shown is None else Raw(json.encode(event.shown))
        return cls(event.id, views, shown, event.position)

    @property
    def size(self) -> int:
        """Its bytes as JSON. Every store of events is bounded by these, as well as in number."""
        return len(json.encode(self))

    @property
    def has_shown(self) -> bool:
        """Whether labellers see something other than the views."""
        return self.shown != _NULL

    def view(self, name: str) -> View:
        """One view, which must be there."""
        return self._read(_VIEW, self.views[name])

    def open(self) -> Event:
        """The event, built afresh."""
        views = {name: self.view(name) for name in self.views}
        return Event(self.id, views, self._read(_SHOWN, self.shown), self.position)

    def _read(self, decoder: "json.Decoder[T]", raw: Raw) -> T:
        try:
            return decoder.decode(raw)
        except (ValueError, RecursionError) as error:
            raise StreamalError(f"the stored event {self.id!r} cannot be read: {error}") from None


class Guess(Struct, frozen=True, gc=False, array_like=True):
    """The prediction served for an event on arrival, as indices into the classes."""

    label: int
    views: tuple[int, int]  # NO_CLASS for a missing view
    probabilities: tuple[float, ...]


class Sighting(Struct, frozen=True, gc=False):
    """A member of the stream's uniform sample."""

    event: Kept
    weight: float  # the events that it stands for: one over its chance of being sampled
    guess: Guess | None  # None until there is a model


class Vote(Struct, frozen=True, gc=False, array_like=True):
    """One labeller's current answer to one request."""

    labeller: str | None
    label: int  # NO_CLASS for a skip
    round: int  # of the request that it answers, from 1; 0 if nobody asked
