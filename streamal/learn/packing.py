"""Typed structs that hold arrays, to bytes and back: one line of JSON, then the arrays' bytes."""

import math
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")

_DTYPES = frozenset({"<f2", "<f4", "<f8", "<i4", "<i8"})


def pack(value: msgspec.Struct) -> bytes:
    """In the JSON, an array is its type, its shape and where its bytes start."""
    buffer = bytearray()

    def place(array: Any) -> tuple[str, tuple[int, ...], int]:
        array = np.asarray(array, array.dtype.newbyteorder("<"))
        start = len(buffer)
        buffer.extend(array.tobytes())
        return array.dtype.str, array.shape, start

    return msgspec.json.encode(value, enc_hook=place) + b"\n" + buffer


def unpack(data: bytes, kind: type[T]) -> T:
    """Undo `pack`, or raise msgspec.DecodeError. No array can be larger than `data`."""
    line, _, buffer = data.partition(b"\n")
    left = len(buffer)

    def fetch(_: type, place: Any) -> Any:
        nonlocal left
        dtype, shape, start = msgspec.convert(place, tuple[str, list[int], int])
        if dtype not in _DTYPES or len(shape) > 2 or not all(0 <= n < 2**24 for n in shape):
            raise ValueError("an array has an unknown type or an impossible shape")
        left -= math.prod(shape) * np.dtype(dtype).itemsize
        if left < 0 or not 0 <= start <= len(buffer):
            raise ValueError("an array is cut short")
        array = np.frombuffer(buffer, dtype, math.prod(shape), start).reshape(shape).copy()
        if not np.isfinite(array).all():
            raise ValueError("an array is not finite")
        return array

    return msgspec.json.decode(line, type=kind, dec_hook=fetch)
