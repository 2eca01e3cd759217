"""What each field of a view is, and how to read a batch by that.

A field ends up in one of two places. The *table* has a column for each usual number and for each
common category. The *bag* takes the rest: words, rare categories and the keys of sparse objects.
"""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from struct import Struct as Packer
from struct import error as PackError  # noqa: N812
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from streamal.records import Bools, Floats, Ints, View
from streamal.settings.values import as_name
from streamal.views.columns import Columns, picker
from streamal.views.fields import Fields, flatten
from streamal.views.tokens import slot_of


class Reading(NamedTuple):
    """A batch of one view, sorted into its places."""

    present: Bools
    numbers: Floats  # (events, number columns); NaN where there is none
    categories: Floats  # (events, category columns), 0 or 1
    texts: list[str]
    rows: Ints  # with `slots` and `values`: the bag's entries other than words
    slots: Ints
    values: Floats


class _FirstPass(NamedTuple):
    """What can be read at once, and the fields of the rows that are left."""

    present: Bools
    numbers: Floats
    texts: list[str]
    rest: Iterable[tuple[int, Fields]]


class Layout(Struct, frozen=True, dict=True):
    """The fields of one view."""

    numbers: tuple[str, ...]
    categories: tuple[str, ...]  # each as "path=value"
    texts: tuple[str, ...]

    def read(self, views: Sequence[View | None] | Columns) -> Reading:
        """Read a batch, in which None is a missing view."""
        first_pass = (
            self._from_columns(views) if isinstance(views, Columns) else self._from_list(views)
        )
        present, numbers, texts, rest = first_pass
        categories = np.zeros((len(texts), len(self.categories)), np.float32)
        entries = array("d")  # a row, a slot and a value in turn
        for row, (named, strings) in rest:
            words, tags = self._sort_strings(strings, named)
            texts[row] = "\n".join(words)
            if named:
                numbers[row] = [named.pop(path, math.nan) for path in self.numbers]
            for path, value in named.items():
                if path in self._category_paths:
                    tags.append(f"{path}={as_name(value)}")
                elif value:
                    entries.extend((row, slot_of(path), value))
            for tag in tags:
                if (column := self._category_columns.get(tag)) is None:
                    entries.extend((row, slot_of(tag), 1.0))
                else:
                    categories[row, column] = 1
        rows, slots, values = np.frombuffer(entries).reshape(-1, 3).T
        bag = rows.astype(np.int32), slots.astype(np.int32), values.astype(np.float32)
        return Reading(present, numbers, categories, texts, *bag)

    def _from_list(self, views: Sequence[Any]) -> _FirstPass:
        """Views that hold exactly the table's numbers, and nothing else, need no flattening."""
        width, (kind, get, pack) = len(self.numbers), self._regular
        blank = pack(*[math.nan] * width)
        packed, irregular = [], []
        for row, view in enumerate(views):
            if type(view) is kind and len(view) == width:
                try:
                    packed.append(pack(*get(view)))
                    continue
                except (KeyError, PackError, OverflowError):
                    pass
            packed.append(blank)
            if view and not isinstance(view, str):
                irregular.append(row)
        return _FirstPass(
            np.array([view is not None for view in views], bool),
            np.frombuffer(bytearray().join(packed)).reshape(len(views), width),
            [view if isinstance(view, str) else "" for view in views],
            ((row, flatten(views[row])) for row in irregular),
        )

    def _from_columns(self, given: Columns) -> _FirstPass:
        """Its numbers are copied at once, but for the rows that have one in an unusual place."""
        count, unused = len(given.table), given.numbers.copy()
        columns = [unused.pop(path, -1) for path in self.numbers]
        table = given.table
        if -1 in columns:
            table = np.hstack([table, np.full((count, 1), math.nan)])
        numbers = table.take(columns, 1)
        is_odd = np.count_nonzero(~np.isnan(table.take(list(unused.values()), 1)), 1) > 0
        is_odd[given.misfits] = True
        is_odd |= not self._number_columns.keys().isdisjoint(given.strings)
        numbers[is_odd] = math.nan
        odd = {row: given.view(row) for row in np.flatnonzero(is_odd).tolist()}
        present, texts, paths = np.ones(count, bool), [""] * count, list(given.strings)
        rest = {
            row: Fields({}, [(p, c) for p, c in zip(paths, cells, strict=True) if c is not None])
            for row, cells in enumerate(zip(*given.strings.values(), strict=True))
        }
        for row, view in odd.items():
            present[row] = view is not None
            if isinstance(view, str):
                texts[row] = view
                rest.pop(row, None)
            else:
                rest[row] = flatten(view)
        return _FirstPass(present, numbers, texts, rest.items())

    def _sort_strings(
        self, strings: list[tuple[str, str]], numbers: dict[str, float]
    ) -> tuple[list[str], list[str]]:
        """Split strings into texts and categories. One in a number's place joins `numbers`."""
        texts, tags = [], []
        for path, value in sorted(strings, key=itemgetter(0)):
            if path in self._text_paths:
                texts.append(value)
            elif path in self._number_columns and (number := _as_number(value)) is not None:
                numbers[path] = number
            else:
                tags.append(f"{path}={value}")
        return texts, tags

    @cached_property
    def _regular(self) -> tuple[Any, Callable[[Any], Any], Callable[..., bytes]]:
        pack = Packer(f"{len(self.numbers)}d").pack
        if self.numbers == tuple(map(str, range(len(self.numbers)))):
            return list, tuple, pack
        return dict, picker(self.numbers), pack

    @cached_property
    def _number_columns(self) -> dict[str, int]:
        return {path: column for column, path in enumerate(self.numbers)}

    @cached_property
    def _text_paths(self) -> frozenset[str]:
        return frozenset(self.texts)

    @cached_property
    def _category_columns(self) -> dict[str, int]:
        return {tag: column for column, tag in enumerate(self.categories)}

    @cached_property
    def _category_paths(self) -> frozenset[str]:
        return frozenset(tag.partition("=")[0] for tag in self.categories)


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
