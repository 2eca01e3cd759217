"""Batches of events that are kept as columns. Reading an event from one builds it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from streamal.records import Event, Floats, View


@dataclass(frozen=True)
class Columns:
    """One view of a batch, in which most events have the same flat fields."""

    table: Floats  # a row for each event; NaN for a null
    numbers: dict[str, int]  # this view's columns in it, by path
    strings: dict[str, Sequence[str | None]]
    misfits: Sequence[int]  # the rows that are unlike the rest, whose cells mean nothing
    view: Callable[[int], View | None]


class Columnar(Sequence[Event]):
    """Events whose ids and views can be had without building them."""

    ids: Sequence[str]

    @abstractmethod
    def views(self, name: str) -> Columns | list[View | None]:
        """One view of each event."""


def ids_of(events: Sequence[Event]) -> Sequence[str]:
    """Each event's id."""
    return events.ids if isinstance(events, Columnar) else [event.id for event in events]


def views_of(events: Sequence[Event], name: str) -> Columns | list[View | None]:
    """One view of each event, or None where it is missing."""
    if isinstance(events, Columnar):
        return events.views(name)
    return [event.views.get(name) for event in events]


def picker(keys: Sequence[Any]) -> Callable[[Any], Iterable[Any]]:
    """`itemgetter`, which gives several values however few the keys."""
    return itemgetter(*keys) if len(keys) > 1 else lambda values: [values[key] for key in keys]
