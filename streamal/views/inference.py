"""Decide from a sample what each field of a view is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from heapq import nsmallest

from streamal.records import View
from streamal.settings.values import FieldType
from streamal.views.fields import WHOLE_VIEW, flatten
from streamal.views.layout import Layout

MAX_COLUMNS = 2048
MAX_SPARSE_COLUMNS = 200  # an object with more keys than this, most of them absent, is a bag
MAX_CATEGORY_COLUMNS = 128
MAX_TEXT_FIELDS = 256
MAX_CATEGORY_LENGTH = 64
USUAL_SHARE = 0.8
COMMON_CATEGORY_SHARE = 0.01


def infer_layout(views: Iterable[View], declared: Mapping[str, FieldType]) -> Layout:
    """Decide what each field is from the views that are present. Declared types prevail."""
    seen, strings = Counter[str](), defaultdict[str, list[str]](list)
    count = 0
    for fields in map(flatten, views):
        count += 1
        seen.update(fields.numbers.keys())
        for path, value in fields.strings:
            strings[path].append(value)
    # A field of changing type is what it is most often.
    seen = Counter({path: n for path, n in seen.items() if n >= len(strings.get(path, ()))})
    usual = _usual_numbers(seen, count) | (seen.keys() & declared.keys())
    numbers = sorted(usual, key=lambda path: (len(path), path))  # which keeps an array's order

    texts, tags = [], Counter[str]()
    for path, values in strings.items():
        if (declared.get(path) or _string_type(path, values)) == "text":
            texts.append(path)
        elif path not in usual:
            tags.update(f"{path}={value}" for value in values if len(value) <= MAX_CATEGORY_LENGTH)
    least = max(2, COMMON_CATEGORY_SHARE * count)
    common = [tag for tag, n in _commonest(tags, MAX_CATEGORY_COLUMNS) if n >= least]
    return Layout(tuple(numbers), tuple(common), tuple(sorted(texts)[:MAX_TEXT_FIELDS]))


def _commonest(counts: Counter[str], most: int) -> list[tuple[str, int]]:
    """Ties go by name, so that the order of an object's keys changes nothing."""
    return nsmallest(most, counts.items(), key=lambda item: (-item[1], item[0]))


def _usual_numbers(seen: Counter[str], views: int) -> set[str]:
    """The numbers that deserve a column: all of a table's, and few or none of a sparse object's."""
    recurring = {path: n for path, n in _commonest(seen, MAX_COLUMNS) if n >= min(2, views)}
    density = sum(recurring.values()) / max(1, len(recurring) * views)
    if density >= (0.1 if len(recurring) <= MAX_SPARSE_COLUMNS else 0.4):
        return set(recurring)
    usual = {path for path, count in recurring.items() if count >= USUAL_SHARE * views}
    # Words that are in nearly every bag are still words.
    return usual if len(usual) >= 0.2 * seen.total() / max(1, views) else set()


def _string_type(path: str, values: list[str]) -> FieldType:
    """Text is varied, and mostly has spaces, is long, or is in a script that may have no spaces."""
    wordy = sum(" " in value or len(value) > 24 or not value.isascii() for value in values)
    distinct = len(set(values))
    varied = distinct > min(50, len(values) / 2) or max(map(len, values)) > MAX_CATEGORY_LENGTH
    return "text" if path == WHOLE_VIEW or (varied and wordy >= 0.2 * len(values)) else "category"
