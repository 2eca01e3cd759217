"""Reads records that have the fields of an earlier one, at a third of the usual cost.

Building dicts is most of the work of reading an event, and a scorer drops nearly every event. So
records are decoded into structs of that one shape, and go from there to columns. A record that
does not fit is left to `EventReader`, which also builds the few events that are kept.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from operator import attrgetter
from struct import Struct as Packer
from struct import error as PackError  # noqa: N812
from types import NoneType
from typing import Annotated, Any, NamedTuple, get_args

import msgspec
import numpy as np
from msgspec.structs import astuple

from streamal.records import Event, Floats, View
from streamal.views.decoding import MAX_VALUES
from streamal.views.events import MAX_NAME_LENGTH, EventReader
from streamal.views.sheets import Columnar, Sheet, picker

MAX_KEYS = 256  # if the keys change their order, the time grows as the square of their number

_INTEGER = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_NUMBER = _INTEGER | float | bool
_ID = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)] | _INTEGER


class _Cells(NamedTuple):
    """Where a flat view's fields are: in which struct of a record, and at which index."""

    holder: Callable[[Any], Any]
    numbers: dict[str, int]
    strings: dict[str, int]


class Shape:
    """The shape of a record that `reader` accepts. Raises ValueError if it has no simple one."""

    def __init__(self, reader: EventReader, raw: bytes) -> None:
        self.reader = reader
        self.places: dict[str, _Cells | Callable[[Any], View]] = {}
        record = msgspec.json.decode(raw)
        types = self._mapped(record) if reader.fields else self._own(record["views"])
        id_key = reader.id_field or "id"
        if id_key in types or "." in id_key or not types.keys() >= set(reader.show_fields):
            raise ValueError("the id or a shown field has no simple place")
        # Where `id_field` is missing or null, the reader tries "id".
        has_one_place = id_key == "id"
        kind = _struct(types | {id_key: _ID | None if has_one_place else _ID}, closed=False)
        self.id_of = attrgetter(f"f{len(types)}")
        self._decode = msgspec.json.Decoder(kind).decode
        self.example = self._decode(raw)

    def decode(self, raws: Sequence[Any]) -> list[Any]:
        """A struct for each record, or None if it has another shape or may pass a limit."""
        try:
            if max(map(len, raws)) <= 2 * MAX_VALUES:
                return list(map(self._decode, raws))
        except (TypeError, ValueError, RecursionError, msgspec.DecodeError):
            pass
        return [None] if len(raws) == 1 else [self.decode([raw])[0] for raw in raws]

    def _own(self, views: dict[str, Any]) -> dict[str, Any]:
        types = {}
        for index, (name, view) in enumerate(views.items()):
            get = attrgetter(f"f0.f{index}")
            if isinstance(view, dict):
                fields = {key: _type_of(value) | None for key, value in view.items()}
                types[name], place = _struct(fields), _cells(get, view, list(view))
                self.places[self.reader.view_name(name)] = place
            else:
                types[name] = str if isinstance(view, str) else list[_NUMBER | None]
                self.places[self.reader.view_name(name)] = get
        return {"views": _struct(types)}

    def _mapped(self, record: dict[str, Any]) -> dict[str, Any]:
        types: dict[str, Any] = {}
        for fields in self.reader.fields.values():
            for path, declared in fields:
                kind = _type_of(record.get(path))
                if "." in path or (declared and (declared == "number") == (kind is str)):
                    raise ValueError("a field is nested, or must be converted")
                types[path] = kind | None
        for name, fields in self.reader.fields.items():
            values = {path: record.get(path) for path, _ in fields}
            self.places[name] = _cells(lambda whole: whole, values, list(types))
            # A view with nothing in it is missing, so one field must always be there.
            anchor = max(values, key=lambda path: values[path] is not None)
            types[anchor] = _type_of(values[anchor])
        return types


class Shaped(Columnar):
    """Decoded records, and in `misfits` the events of those rows whose struct is None."""

    def __init__(
        self, shape: Shape, structs: list[Any], ids: Sequence[str], misfits: Mapping[int, Event]
    ) -> None:
        self._shape, self.ids, self._misfits = shape, ids, misfits
        self._structs = [each or shape.example for each in structs] if misfits else structs

    def __len__(self) -> int:
        return len(self._structs)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            rows = range(len(self))[row]
            return self if rows == range(len(self)) else [self[each] for each in rows]
        if row in self._misfits:
            return self._misfits[row]
        return self._shape.reader.pick(msgspec.to_builtins(self._structs[row]), self.ids[row])

    def views(self, name: str) -> Sheet | list[View | None]:
        place = self._shape.places.get(name)
        if isinstance(place, _Cells):
            rows = list(map(astuple, map(place.holder, self._structs)))
            return Sheet(
                list(place.numbers),
                _numbers(rows, list(place.numbers.values())),
                {path: [row[index] for row in rows] for path, index in place.strings.items()},
                list(self._misfits),
                lambda row: self[row].views.get(name),
            )
        views: list[View | None] = list(map(place, self._structs)) if place else [None] * len(self)
        for row, event in self._misfits.items():
            views[row] = event.views.get(name)
        return views


def _numbers(rows: list[tuple[Any, ...]], indices: list[int]) -> Floats:
    picked = rows if len(indices) == len(rows[0]) else list(map(picker(indices), rows))
    try:
        packed = b"".join(starmap(Packer(f"{len(indices)}d").pack, picked))
    except PackError:  # a null, which numpy makes NaN at four times the cost
        return np.array(picked, float)
    return np.frombuffer(packed).reshape(len(rows), len(indices))


def _cells(holder: Callable[[Any], Any], values: dict[str, Any], keys: list[str]) -> _Cells:
    cells = _Cells(holder, {}, {})
    for index, key in enumerate(keys):
        if key in values:
            (cells.strings if isinstance(values[key], str) else cells.numbers)[key] = index
    return cells


def _type_of(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise ValueError("the view is not flat")
    return str if isinstance(value, str) else _NUMBER


def _struct(types: Mapping[str, Any], *, closed: bool = True) -> Any:
    """An open one skips other keys, and its nullable fields may be absent.

    msgspec raises ValueError at a key that JSON must escape.
    """
    if len(types) > MAX_KEYS:
        raise ValueError("there are too many keys")
    keys = {f"f{index}": key for index, key in enumerate(types)}
    fields: list[Any] = [
        (name, kind, None) if not closed and NoneType in get_args(kind) else (name, kind)
        for name, kind in zip(keys, types.values(), strict=True)
    ]
    return msgspec.defstruct(
        "Fields", fields, rename=keys, gc=False, kw_only=True, forbid_unknown_fields=closed
    )
