"""Find out what each column of a table holds, and turn its cells into JSON values.

A column has one type, judged on all its cells: a title that happens to be "10" stays text, and
"1,234" is read by what the other numbers show.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import msgspec

from streamal.settings.values import FieldType

Parser = Callable[[str], Any]


class Form(Enum):
    """What a cell looks like."""

    MISSING = auto()
    BOOLEAN = auto()
    WHOLE = auto()  # 12, the same with either decimal mark
    POINT = auto()  # 12.5 or 1,234.5
    COMMA = auto()  # 12,5 or 1.234,5
    POINT_OR_THOUSANDS = auto()  # 1.234
    COMMA_OR_THOUSANDS = auto()  # 1,234
    ARRAY = auto()
    CODE = auto()  # 00123, whose zeros matter
    QUANTITY = auto()  # $12 or 12 kg
    TEXT = auto()


class CellError(ValueError):
    """A cell cannot be read. The message gives the cause and the remedy."""


_NUMBERS = (Form.WHOLE, Form.POINT, Form.COMMA, Form.POINT_OR_THOUSANDS, Form.COMMA_OR_THOUSANDS)
_SPACES = " '\u00a0\u2009\u202f\u2019"
_SIGN = "[-+\u2212]?"


def _number_pattern(mark: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+)"
    return rf"{_SIGN}(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d{{1,3}})?"


_PATTERNS = {
    Form.CODE: r"0\d+|\d{19,}",
    Form.WHOLE: rf"{_SIGN}(?:\d+(?:e[-+]?\d{{1,3}})?|[1-9]\d{{0,2}}(?:[{_SPACES}]\d{{3}})+)",
    Form.POINT_OR_THOUSANDS: rf"{_SIGN}[1-9]\d{{0,2}}\.\d{{3}}",
    Form.COMMA_OR_THOUSANDS: rf"{_SIGN}[1-9]\d{{0,2}},\d{{3}}",
    Form.POINT: _number_pattern(".", ","),
    Form.COMMA: _number_pattern(",", "."),
    Form.BOOLEAN: "true|false",
    Form.MISSING: r"|-+|n/?a|nan|null|none|\\n|\?|[-+]?inf(?:inity)?|#n/a|#[a-z/0]+[!?]",
    Form.ARRAY: r"\[[-+.,\de\snul]*\]",
    Form.QUANTITY: r"[$€£¥] ?-?\d[\d.,]*|-?\d[\d.,]*(?:\s?[%$€£¥]|\s[^\d\s]{1,3})",
}
_FORM = re.compile(
    "|".join(f"(?P<{form.name}>{pattern})" for form, pattern in _PATTERNS.items()), re.IGNORECASE
)
_PLAIN_NUMBERS = re.compile(r"(?:-?(?:0|[1-9]\d{0,17})(?:\.\d+)?(?:e[-+]\d\d)?;)*+")
_PLAIN = {
    Form.POINT: str.maketrans("\u2212", "-", "," + _SPACES),
    Form.COMMA: str.maketrans("\u2212,", "-.", "." + _SPACES),
}


def form_of(cell: str) -> Form:
    """Classify a cell that has no spaces round it."""
    match = _FORM.fullmatch(cell)
    return Form[match.lastgroup or ""] if match else Form.TEXT


class Column:
    """What has been seen of one column."""

    def __init__(self, name: str, declared: FieldType | None) -> None:
        self.name = name
        self.declared = declared
        self.counts: Counter[Form] = Counter()

    def survey(self, cells: Sequence[str]) -> None:
        """Take some more cells into account."""
        if self.declared not in (None, "number"):
            return
        # Once the mark is known, plain numbers tell nothing new, and one match checks them all.
        joined = ";".join(cells) + ";" if self.counts[Form.POINT] else ""
        if joined.count(";") == len(cells) and _PLAIN_NUMBERS.fullmatch(joined):
            self.counts[Form.POINT] += len(cells)
            return
        for cell, count in Counter(cells).items():
            self.counts[form_of(cell)] += count

    @property
    def is_numeric(self) -> bool:
        """Whether most of its values are numbers, so that the others are mistakes."""
        if self.declared:
            return self.declared == "number"
        return not self.counts[Form.CODE] and self._mostly(*_NUMBERS)

    @property
    def has_units(self) -> bool:
        """Whether it holds numbers that a unit or currency sign has turned into text."""
        return self._mostly(Form.QUANTITY)

    def parser(self, file_mark: Form | None) -> Parser:
        """The function that reads its cells. `file_mark` is the other columns' decimal mark."""
        if self.is_numeric:
            marks = [mark for mark in (Form.POINT, Form.COMMA) if self.counts[mark]]
            mark = max(marks, key=self.counts.__getitem__, default=file_mark)
            return _number_parser(self, mark)
        if self._only(Form.BOOLEAN):
            return lambda cell: {"true": True, "false": False}.get(cell.lower())
        if self._only(Form.ARRAY):
            return _parse_array
        return str

    def _mostly(self, *forms: Form) -> bool:
        filled = self.counts.total() - self.counts[Form.MISSING]
        return 2 * sum(self.counts[form] for form in forms) > filled

    def _only(self, form: Form) -> bool:
        return set(self.counts) - {Form.MISSING} == {form}


def decimal_mark(columns: Sequence[Column]) -> Form | None:
    """The decimal mark that the numeric columns show, if they agree."""
    numeric = [column for column in columns if column.is_numeric]
    marks = [m for m in (Form.POINT, Form.COMMA) if any(column.counts[m] for column in numeric)]
    return marks[0] if len(marks) == 1 else None


def _number_parser(column: Column, mark: Form | None) -> Parser:
    allowed = {Form.WHOLE, Form.CODE, Form.POINT_OR_THOUSANDS, mark or Form.POINT}
    if mark:
        allowed.add(Form.COMMA_OR_THOUSANDS)
    plain = _PLAIN[mark or Form.POINT]
    # Where the survey met only good numbers and gaps, a number need not be classified again.
    trusted = set(column.counts) <= allowed | {Form.MISSING}

    def parse(cell: str) -> int | float | None:
        if cell.isdecimal() and len(cell) < 19:
            return int(cell)
        if not (trusted and cell[-1:].isdecimal()) and (form := form_of(cell)) not in allowed:
            if form is Form.MISSING:
                return None
            raise CellError(_why_not_a_number(column.name, cell, form))
        if mark is not Form.COMMA:
            try:
                return float(cell)
            except ValueError:
                pass  # it has separators or a typographic minus
        return float(cell.translate(plain))

    return parse


def _why_not_a_number(name: str, cell: str, form: Form) -> str:
    where = f"{cell[:40]!r} in the column {name!r}"
    if form is Form.COMMA_OR_THOUSANDS:
        return (
            f"{where} could be {cell.replace(',', '')} or {cell.replace(',', '.')}, "
            "and no other number shows which; write it in one of those two ways"
        )
    if form in _NUMBERS:
        return f"{where} has another decimal mark than the rest of the column; use one throughout"
    return (
        f"{where} is not a number, as most of the column is; mend or empty the cell, "
        f"or call the field '{name}:category' or '{name}:text'"
    )


def _parse_array(cell: str) -> Any:
    try:
        return msgspec.json.decode(cell) if cell.startswith("[") else None
    except msgspec.DecodeError:
        raise CellError(f"{cell[:40]!r} is not an array such as [1, 2.5]") from None
