"""What each field of a view is, as inferred from a sample, and how to read a batch by it.

A field ends up in one of two places. The *table* has a column for each usual number and for each
common category. The *bag* takes the rest: words, rare categories and the keys of sparse objects.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from struct import Struct as Packer
from struct import error as PackError  # noqa: N812
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from streamal.records import Bools, Floats, Ints, View
from streamal.settings.values import FieldType, as_name
from streamal.views.fields import WHOLE_VIEW, Fields, flatten
from streamal.views.sheets import Sheet, picker
from streamal.views.tokens import slot_of

MAX_COLUMNS = 2048
MAX_SPARSE_COLUMNS = 200  # an object with more keys than this, most of them absent, is a bag
MAX_CATEGORY_COLUMNS = 128
MAX_TEXT_FIELDS = 256
MAX_CATEGORY_LENGTH = 64
USUAL_SHARE = 0.8
COMMON_CATEGORY_SHARE = 0.01


class Reading(NamedTuple):
    """A batch of one view, sorted into its places."""

    present: Bools
    numbers: Floats  # (events, number columns); NaN where there is none
    categories: Floats  # (events, category columns), 0 or 1
    texts: list[str]
    rows: Ints  # with `slots` and `values`: the bag's entries other than words
    slots: Ints
    values: Floats


class _Start(NamedTuple):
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

    def read(self, views: Sequence[View | None] | Sheet) -> Reading:
        """Read a batch, in which None is a missing view."""
        sorted_out = self._from_sheet(views) if isinstance(views, Sheet) else self._from_list(views)
        present, numbers, texts, rest = sorted_out
        categories = np.zeros((len(texts), len(self.categories)), np.float32)
        entries: list[tuple[int, int, float]] = []
        for row, (named, strings) in rest:
            words, tags = self._sort_strings(strings, named)
            texts[row] = "\n".join(words)
            if named:
                numbers[row] = [named.pop(path, math.nan) for path in self.numbers]
            for path, value in named.items():
                if path in self._category_paths:
                    tags.append(f"{path}={as_name(value)}")
                elif value:
                    entries.append((row, slot_of(path), value))
            for tag in tags:
                if (column := self._category_columns.get(tag)) is None:
                    entries.append((row, slot_of(tag), 1.0))
                else:
                    categories[row, column] = 1
        rows, slots, values = np.array(entries, float).reshape(-1, 3).T
        return Reading(
            present, numbers, categories, texts, rows.astype(int), slots.astype(int), values
        )

    def _from_list(self, views: Sequence[Any]) -> _Start:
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
        return _Start(
            np.array([view is not None for view in views], bool),
            np.frombuffer(bytearray().join(packed)).reshape(len(views), width),
            [view if isinstance(view, str) else "" for view in views],
            ((row, flatten(views[row])) for row in irregular),
        )

    def _from_sheet(self, sheet: Sheet) -> _Start:
        """Its numbers are copied at once, but for the rows that have one in an unusual place."""
        count = len(sheet.numbers)
        unused = {path: column for column, path in enumerate(sheet.paths)}
        padded = np.hstack([sheet.numbers, np.full((count, 1), math.nan)])
        numbers = padded.take([unused.pop(path, -1) for path in self.numbers], 1)
        is_odd = np.count_nonzero(~np.isnan(padded.take(list(unused.values()), 1)), 1) > 0
        is_odd[sheet.misfits] = True
        is_odd |= not self._number_columns.keys().isdisjoint(sheet.strings)
        numbers[is_odd] = math.nan
        odd = {row: sheet.view(row) for row in np.flatnonzero(is_odd).tolist()}
        present, texts, paths = np.ones(count, bool), [""] * count, list(sheet.strings)
        rest = {
            row: Fields({}, [(p, c) for p, c in zip(paths, cells, strict=True) if c is not None])
            for row, cells in enumerate(zip(*sheet.strings.values(), strict=True))
        }
        for row, view in odd.items():
            present[row] = view is not None
            if isinstance(view, str):
                texts[row] = view
                rest.pop(row, None)
            else:
                rest[row] = flatten(view)
        return _Start(present, numbers, texts, rest.items())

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


def infer_layout(views: Sequence[View], declared: Mapping[str, FieldType]) -> Layout:
    """Decide what each field is from the views that are present. Declared types prevail."""
    flat = [flatten(view) for view in views]
    seen = Counter(path for fields in flat for path in fields.numbers)
    strings = _strings_by_path(flat)
    # A field of changing type is what it is most often.
    seen = Counter({path: n for path, n in seen.items() if n >= len(strings.get(path, ()))})
    usual = _usual_numbers(seen, len(flat)) | (seen.keys() & declared.keys())
    numbers = sorted(usual, key=lambda path: (len(path), path))  # which keeps an array's order

    texts, tags = [], Counter[str]()
    for path, values in strings.items():
        if (declared.get(path) or _string_type(path, values)) == "text":
            texts.append(path)
        elif path not in usual:
            tags.update(f"{path}={value}" for value in values if len(value) <= MAX_CATEGORY_LENGTH)
    least = max(2, COMMON_CATEGORY_SHARE * len(flat))
    common = [tag for tag, count in _commonest(tags, MAX_CATEGORY_COLUMNS) if count >= least]
    return Layout(tuple(numbers), tuple(common), tuple(sorted(texts)[:MAX_TEXT_FIELDS]))


def _commonest(counts: Counter[str], most: int) -> list[tuple[str, int]]:
    """Ties go by name, so that the order of an object's keys changes nothing."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most]


def _usual_numbers(seen: Counter[str], views: int) -> set[str]:
    """The numbers that deserve a column: all of a table's, and few or none of a sparse object's."""
    recurring = {path: n for path, n in _commonest(seen, MAX_COLUMNS) if n >= min(2, views)}
    density = sum(recurring.values()) / max(1, len(recurring) * views)
    if density >= (0.1 if len(recurring) <= MAX_SPARSE_COLUMNS else 0.4):
        return set(recurring)
    usual = {path for path, count in recurring.items() if count >= USUAL_SHARE * views}
    # Words that are in nearly every bag are still words.
    return usual if len(usual) >= 0.2 * seen.total() / max(1, views) else set()


def _strings_by_path(flat: Sequence[Fields]) -> dict[str, list[str]]:
    strings = defaultdict(list)
    for fields in flat:
        for path, value in fields.strings:
            strings[path].append(value)
    return strings


def _string_type(path: str, values: list[str]) -> FieldType:
    """Text is varied, and mostly has spaces, is long, or is in a script that may have no spaces."""
    wordy = sum(" " in value or len(value) > 24 or not value.isascii() for value in values)
    distinct = len(set(values))
    varied = distinct > min(50, len(values) / 2) or max(map(len, values)) > MAX_CATEGORY_LENGTH
    return "text" if path == WHOLE_VIEW or (varied and wordy >= 0.2 * len(values)) else "category"


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
