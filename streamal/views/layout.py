"""What each field of a view is, as inferred from a sample, and how to read a batch by it.

A field ends up in one of two places. The *table* has a column for each usual number and for each
common category. The *bag* takes the rest: words, rare categories and the keys of sparse objects.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter, itemgetter
from struct import Struct as Packer
from struct import error as PackError  # noqa: N812
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from streamal.records import Floats, Ints, Shaped, View
from streamal.settings.values import FieldType, as_name
from streamal.views.fields import WHOLE_VIEW, Fields, flatten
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

    numbers: Floats  # (events, number columns); NaN where there is none
    categories: Floats  # (events, category columns), 0 or 1
    texts: list[str]
    rows: Ints  # with `slots` and `values`: the bag's entries other than words
    slots: Ints
    values: Floats


class Layout(Struct, frozen=True, dict=True):
    """The fields of one view."""

    numbers: tuple[str, ...]
    categories: tuple[str, ...]  # each as "path=value"
    texts: tuple[str, ...]

    def read(self, views: Sequence[View | None]) -> Reading:
        """Read a batch, in which None is a missing view."""
        count, width = len(views), len(self.numbers)
        texts = [view if isinstance(view, str) else "" for view in views]
        packed, irregular = self._pack_regular(views)
        numbers = np.frombuffer(bytearray().join(packed)).reshape(count, width)
        categories = np.zeros((count, len(self.categories)), np.float32)
        entries: list[tuple[int, int, float]] = []
        for row in irregular:
            named, strings = flatten(views[row])
            words, tags = self._sort_strings(strings, named)
            texts[row] = "\n".join(words)
            if width:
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
        return Reading(numbers, categories, texts, rows.astype(int), slots.astype(int), values)

    def _pack_regular(self, views: Sequence[Any]) -> tuple[list[bytes], list[int]]:
        """The fast path, for views that hold exactly the table's numbers and nothing else."""
        width, (kind, get, pack) = len(self.numbers), self._regular
        shape, get_shaped = self._shaped(set(map(type, views)))
        blank = pack(*[math.nan] * width)
        packed, irregular = [], []
        for row, view in enumerate(views):
            try:
                if type(view) is shape:
                    packed.append(pack(*get_shaped(view)))
                    continue
                if type(view) is kind and len(view) == width:
                    packed.append(pack(*get(view)))
                    continue
            except (KeyError, PackError, OverflowError):
                pass
            packed.append(blank)
            if view and not isinstance(view, str):
                irregular.append(row)
        return packed, irregular

    def _shaped(self, kinds: set[type]) -> tuple[Any, Callable[[Any], Any]]:
        """The shape, if any, that has the table's numbers, and how to get them in order."""
        for kind in kinds:
            if issubclass(kind, Shaped) and len(self.numbers) > 1:
                keys = kind.__struct_encode_fields__
                names = dict(zip(keys, kind.__struct_fields__, strict=True))
                if names.keys() == self._number_paths:
                    return kind, attrgetter(*(names[path] for path in self.numbers))
        return Shaped, tuple

    def _sort_strings(
        self, strings: list[tuple[str, str]], numbers: dict[str, float]
    ) -> tuple[list[str], list[str]]:
        """Split strings into texts and categories. One in a number's place joins `numbers`."""
        texts, tags = [], []
        for path, value in sorted(strings, key=itemgetter(0)):
            if path in self._text_paths:
                texts.append(value)
            elif path in self._number_paths and (number := _as_number(value)) is not None:
                numbers[path] = number
            else:
                tags.append(f"{path}={value}")
        return texts, tags

    @cached_property
    def _regular(self) -> tuple[Any, Callable[[Any], Any], Callable[..., bytes]]:
        pack = Packer(f"{len(self.numbers)}d").pack
        if self.numbers == tuple(map(str, range(len(self.numbers)))):
            return list, tuple, pack
        first = self.numbers[0]
        return dict, itemgetter(*self.numbers) if self.numbers[1:] else lambda v: [v[first]], pack

    @cached_property
    def _number_paths(self) -> frozenset[str]:
        return frozenset(self.numbers)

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
