"""Reads records that have the fields of an earlier one, at a third of the usual cost.

Building dicts is most of the work of reading an event, and a scorer drops nearly every event. So
a record is decoded into a struct of that one shape, and its numbers are packed at once, while they
are in the processor's cache. A record that does not fit is left to `EventReader`, which also builds
the few events that are kept. The one difference is that a field which nothing reads is skipped,
where the reader may refuse what it holds, such as bytes that are not UTF-8.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from struct import Struct as Packer
from struct import error as PackError  # noqa: N812
from types import NoneType
from typing import Annotated, Any, NamedTuple, get_args

import msgspec
import numpy as np
from msgspec.structs import astuple

from streamal.records import Event, Floats, View
from streamal.views.columns import Columnar, Columns
from streamal.views.decoding import may_exceed_limits
from streamal.views.events import MAX_NAME_LENGTH, EventReader

MAX_KEYS = 256  # if the keys change their order, the time grows as the square of their number
SHALLOW_BYTES = 1000  # a record of this size cannot nest as deep as Python's recursion limit

_INTEGER = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_NUMBER = _INTEGER | float | bool
_ID = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)] | _INTEGER

# A record, its packed numbers, its id, and its other values.
Row = tuple[Any, ...]
RAW, PACKED, ID = range(3)


class _Flat(NamedTuple):
    """Where an object's fields are: among the packed numbers, or in the row."""

    numbers: dict[str, int]
    strings: dict[str, int]


class _Holder(NamedTuple):
    """A struct within a record, and how to pack its numbers."""

    get: Callable[[Any], Any]
    part: slice
    pack: Callable[..., bytes]


class Shape:
    """The shape of a record that `reader` accepts. Raises ValueError if it has no simple one."""

    def __init__(self, reader: EventReader, raw: bytes) -> None:
        self.reader = reader
        self.places: dict[str, _Flat | int] = {}  # of each view; a text or array is whole
        self._holders: list[_Holder] = []
        self._kept = [""]  # the attributes that go into a row, of which the first is the id
        record, id_key = msgspec.json.decode(raw), reader.id_field or "id"
        types = self._mapped(record) if reader.fields else self._own(record["views"])
        if id_key in types or "." in id_key or not types.keys() >= set(reader.show_fields):
            raise ValueError("the id or a shown field has no simple place")
        self._kept[0] = f"f{len(types)}"
        # Where `id_field` is missing or null, the reader tries "id".
        types[id_key] = _ID | None if id_key == "id" else _ID
        self._decode = msgspec.json.Decoder(_struct(types, absent=None)).decode
        loose = _struct(dict.fromkeys(types, Any | None), absent=msgspec.UNSET)
        self._decode_as_sent = msgspec.json.Decoder(loose).decode
        (self.example,) = self.decode([raw])
        if self.example is None:
            raise ValueError("the record does not fit its own shape")

    def decode(self, raws: Iterable[bytes | None]) -> list[Any]:
        """A `Row` for each record, or None if it has another shape or may exceed a limit."""
        decode, holders = self._decode, self._holders
        kept = attrgetter(*self._kept, "__class__")  # a tuple, even if the id is all
        rows: list[Row | None] = []
        for raw in raws:
            try:
                if raw is None or (len(raw) > SHALLOW_BYTES and may_exceed_limits(raw)):
                    raise ValueError
                whole = decode(raw)
            except (ValueError, msgspec.DecodeError):
                rows.append(None)
                continue
            packed = b""
            for get, part, pack in holders:
                numbers = astuple(get(whole))[part]
                try:
                    packed += pack(*numbers)
                except PackError:
                    packed += pack(*[math.nan if each is None else each for each in numbers])
            rows.append((raw, packed) + kept(whole))  # noqa: RUF005 (unpacking is slower)
        return rows

    def event(self, row: Row, event_id: str) -> Event:
        """What `reader` makes of the record."""
        return self.reader.pick(msgspec.to_builtins(self._decode_as_sent(row[RAW])), event_id)

    def _own(self, views: dict[str, Any]) -> dict[str, Any]:
        types: dict[str, Any] = {}
        for index, (name, view) in enumerate(views.items()):
            path, known_as = f"f0.f{index}", self.reader.view_name(name)
            if isinstance(view, dict):
                fields, self.places[known_as] = self._hold(view, attrgetter(path), f"{path}.")
                types[name] = _struct(fields)
            else:
                types[name] = str if isinstance(view, str) else list[_NUMBER | None]
                self.places[known_as] = self._keep(path)
        return {"views": _struct(types)}

    def _mapped(self, record: dict[str, Any]) -> dict[str, Any]:
        wanted = [field for fields in self.reader.fields.values() for field in fields]
        for path, declared in wanted:
            is_text = isinstance(record.get(path), str)
            if "." in path or (declared and (declared == "number") == is_text):
                raise ValueError("a field is nested, or must be converted")
        mapped = dict(wanted)
        # In the record's own order, which decodes quickest.
        values = {path: record.get(path) for path in [*record, *mapped] if path in mapped}
        types, both = self._hold(values, lambda whole: whole, "")
        for name, fields in self.reader.fields.items():
            paths = [path for path, _ in fields]
            self.places[name] = _Flat(*({p: at[p] for p in paths if p in at} for at in both))
            # A view with nothing in it is missing, so one field must always be there.
            anchor = max(paths, key=lambda path: values[path] is not None)
            types[anchor] = _type_of(values[anchor])
        return types

    def _hold(
        self, values: dict[str, Any], get: Callable[[Any], Any], prefix: str
    ) -> tuple[dict[str, Any], _Flat]:
        """The types and places of a struct's fields. Its numbers come first, to be cut off."""
        numbers = [key for key, value in values.items() if not isinstance(value, str)]
        strings = [key for key, value in values.items() if isinstance(value, str)]
        start = sum(holder.part.stop for holder in self._holders)
        if numbers:
            self._holders.append(_Holder(get, slice(len(numbers)), Packer(f"{len(numbers)}d").pack))
        place = _Flat(
            {key: column for column, key in enumerate(numbers, start)},
            {key: self._keep(f"{prefix}f{n}") for n, key in enumerate(strings, len(numbers))},
        )
        return {key: _type_of(values[key]) | None for key in numbers + strings}, place

    def _keep(self, attribute: str) -> int:
        """Put a value in the row, and say where."""
        self._kept.append(attribute)
        return ID + len(self._kept) - 1


class Shaped(Columnar):
    """Decoded records, and in `misfits` the events of those whose row is None."""

    def __init__(
        self, shape: Shape, rows: list[Any], ids: Sequence[str], misfits: Mapping[int, Event]
    ) -> None:
        self._shape, self.ids, self._misfits = shape, ids, misfits
        self._rows: list[Row] = [row or shape.example for row in rows] if misfits else rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(index, slice):
            misfits = {chosen.index(n): e for n, e in self._misfits.items() if n in chosen}
            return Shaped(self._shape, self._rows[index], self.ids[index], misfits)
        return self._misfits.get(chosen) or self._shape.event(self._rows[index], self.ids[index])

    @cached_property
    def _table(self) -> Floats:
        packed = b"".join([row[PACKED] for row in self._rows])
        return np.frombuffer(packed).reshape(len(self), len(self._shape.example[PACKED]) // 8)

    def views(self, name: str) -> Columns | list[View | None]:
        place, rows = self._shape.places.get(name), self._rows
        if isinstance(place, _Flat):
            return Columns(
                self._table,
                place.numbers,
                {path: [row[at] for row in rows] for path, at in place.strings.items()},
                list(self._misfits),
                lambda index: self[index].views.get(name),
            )
        views = [None if place is None else row[place] for row in rows]
        for index, event in self._misfits.items():
            views[index] = event.views.get(name)
        return views


def _type_of(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise ValueError("the view is not flat")
    return str if isinstance(value, str) else _NUMBER


def _struct(types: Mapping[str, Any], *, absent: Any = msgspec.NODEFAULT) -> Any:
    """A struct whose attributes are f0, f1 and so on, in the order of `types`.

    With a value for `absent`, nullable fields may be left out, and other keys are skipped. msgspec
    raises ValueError at a key that JSON must escape.
    """
    closed = absent is msgspec.NODEFAULT
    if len(types) > MAX_KEYS:
        raise ValueError("there are too many keys")
    keys = {f"f{index}": key for index, key in enumerate(types)}
    fields: list[Any] = [
        (name, kind, absent if NoneType in get_args(kind) else msgspec.NODEFAULT)
        for name, kind in zip(keys, types.values(), strict=True)
    ]
    return msgspec.defstruct(
        "Fields", fields, rename=keys, gc=False, kw_only=True, forbid_unknown_fields=closed
    )
