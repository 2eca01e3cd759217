"""From a batch of texts in any script to hashed tokens, with no Python loop over words.

A word gives its first five letters, which is a stemmer for every language, and also itself if it
is longer. Scripts that put no space between words give each character and each pair of them.
"""

import unicodedata
import zlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from streamal.records import Ints

SLOT_BITS = 21
SLOTS = 1 << SLOT_BITS
STEM_LETTERS = 5

_SIGNS = b"!?$%"  # punctuation that carries meaning
_UNSPACED = 127  # stands for a character of a script without spaces, or for an emoji
_UNSPACED_RANGES = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3040, 0xD7FF),  # kana, Han, Yi, Hangul
    (0xF900, 0xFAFF),
)
_LAST_CODE = 0x20000  # the letters from here on are all Han
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_KINDS = bytes(
    1 if code > 127 or chr(code).isalnum() or code == ord("_") else 2 * (code in _SIGNS)
    for code in range(256)
)


class Tokens(NamedTuple):
    """Every occurrence of a token, in no order."""

    rows: Ints
    slots: Ints


def slot_of(name: str) -> int:
    """The slot of a category or of a sparse object's key."""
    return zlib.crc32(name.encode(errors="replace")) % SLOTS


def tokenise(texts: Sequence[str]) -> Tokens:
    """The tokens of each text."""
    folded = [text if text.isascii() else fold(text) for text in texts]
    ends = np.cumsum([len(text) + 1 for text in folded], dtype=np.intp)
    joined = " ".join(["", *folded, " " * 8])  # room to read eight bytes from any word's start
    if joined.isascii():
        found = _words(joined.encode().lower())
    else:
        codes = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32)
        letters = _alphabet().take(codes, mode="clip")
        found = _words(letters.tobytes().lower()) + _characters(codes, letters)
    rows = [_rows(places, ends) for places, _ in found]
    keys = np.concatenate([keys for _, keys in found])
    keys = (keys ^ keys >> 29) * _MIX
    return Tokens(np.concatenate(rows), (keys >> 64 - SLOT_BITS).astype(np.intp))


def fold(text: str) -> str:
    """One spelling for all cases, widths and compositions."""
    return unicodedata.normalize("NFKC", text).casefold()


def _rows(places: Ints, ends: Ints) -> Ints:
    return np.repeat(np.arange(len(ends)), np.diff(places.searchsorted(ends), prepend=0))


def _words(letters: bytes) -> list[tuple[Ints, Ints]]:
    kinds = np.frombuffer(letters.translate(_KINDS), np.uint8)
    edges = np.flatnonzero(kinds[1:] != kinds[:-1]) + 1
    runs = np.flatnonzero(kinds[edges])
    starts, ends = edges[runs], edges[runs + 1]
    lengths = ends - starts
    eights = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
    heads = eights[starts] & _MASKS.take(lengths, mode="clip")
    long = np.flatnonzero(lengths > STEM_LETTERS)
    first, last = starts[long], np.maximum(ends[long] - 8, starts[long])
    middle = eights[(first + last) // 2] * _MIX + eights[last]
    whole = heads[long] * _MIX + np.where(last > first, middle, 0)
    return [(starts, heads & _MASKS[STEM_LETTERS]), (first, whole)]


def _characters(codes: Ints, letters: Ints) -> list[tuple[Ints, Ints]]:
    places = np.flatnonzero((letters == _UNSPACED) & (codes != _UNSPACED))
    pairs = places[:-1][np.diff(places) == 1]
    wide = codes[pairs].astype(np.uint64) << 32 | codes[pairs + 1]
    return [(places, codes[places].astype(np.uint64) << 40), (pairs, wide)]


@cache
def _alphabet() -> Ints:
    """A byte for each character. An alphabet's letters are neighbours, so they stay distinct."""
    codes = np.arange(_LAST_CODE + 1)
    categories = np.array(list(map(unicodedata.category, map(chr, range(_LAST_CODE + 1)))))
    is_letter = np.isin(categories.astype("U1"), ["L", "M", "N"])
    unspaced = codes == _LAST_CODE
    for first, last in _UNSPACED_RANGES:
        unspaced[first : last + 1] = True
    letters = np.where(is_letter, 128 + codes % 127, ord(" "))
    letters[is_letter & unspaced | (categories == "So")] = _UNSPACED
    letters[0xFE00:0xFE10] = ord(" ")  # variation selectors, which follow emoji
    letters[:128] = codes[:128]
    return letters.astype(np.uint8)
