"""Typed structs that hold arrays, to bytes and back: one line of JSON, then the arrays' bytes."""

import math
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")

_DTYPES = frozenset({"<f2", "<f4", "<f8", "<i4", "<i8"})
_ALIGNMENT = 16


def pack(value: msgspec.Struct) -> bytes:
    """In the JSON, an array is its type, its shape and where its bytes start."""
    pieces: list[Any] = []
    end = 0

    def place(array: Any) -> tuple[str, tuple[int, ...], int]:
        nonlocal end
        array = np.asarray(array, array.dtype.newbyteorder("<"), "C")
        padding = bytes(-array.nbytes % _ALIGNMENT)
        pieces.extend((array, padding))
        start, end = end, end + array.nbytes + len(padding)
        return array.dtype.str, array.shape, start

    line = msgspec.json.encode(value, enc_hook=place)
    return b"".join([line, b" " * (-(len(line) + 1) % _ALIGNMENT), b"\n", *pieces])


def unpack(data: bytes, kind: type[T]) -> T:
    """Undo `pack`, or raise ValueError. The arrays lie in `data`, if they are aligned there."""
    cut = data.index(b"\n")
    line, buffer = data[:cut], memoryview(data)[cut + 1 :]
    left = len(buffer)

    def fetch(_: type, place: Any) -> Any:
        nonlocal left
        dtype, shape, start = msgspec.convert(place, tuple[str, list[int], int])
        if dtype not in _DTYPES or len(shape) > 2 or not all(0 <= n < 2**24 for n in shape):
            raise ValueError("an array has an unknown type or an impossible shape")
        left -= math.prod(shape) * np.dtype(dtype).itemsize
        if left < 0 or not 0 <= start <= len(buffer):
            raise ValueError("an array is cut short")
        array = np.frombuffer(buffer, dtype, math.prod(shape), start).reshape(shape)
        if not np.isfinite(array).all():
            raise ValueError("an array is not finite")
        return np.require(array, requirements="A")

    return msgspec.json.decode(line, type=kind, dec_hook=fetch)
