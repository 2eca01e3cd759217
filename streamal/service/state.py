"""The `state` topic: a compacted cache of the model, the checkpoint and the latest status.

Each is a bundle of named parts. A part travels as chunks under the keys `BUNDLE/PART/NUMBER`, and
only when it has changed. A manifest under the key `BUNDLE` follows, with each part's checksum. A
reader that compaction has overtaken finds a checksum wrong, and waits for the next manifest.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

FORMAT = 1
CHUNK_BYTES = 512_000

MODEL, CHECKPOINT, STATUS = "model", "checkpoint", "status"

Parts = Mapping[str, bytes]


class _Part(msgspec.Struct, frozen=True):
    chunks: int
    sha256: str


class _Manifest(msgspec.Struct):
    format: int
    parts: dict[str, _Part]


class _Known(NamedTuple):
    content: bytes
    part: _Part


class StateReader:
    """Puts bundles together from the topic's records, in the order of the topic."""

    def __init__(self, wanted: Collection[str]) -> None:
        self.keys: set[bytes] = set()  # all that the topic holds, also of bundles not wanted
        self._wanted = {name.encode() for name in wanted}
        self._chunks: dict[bytes, bytes | memoryview] = {}
        self._manifests: dict[bytes, bytes] = {}
        self._known: dict[str, _Known] = {}

    def feed(self, key: bytes | None, value: bytes | None) -> bool:
        """Take in a record. True if it completes or withdraws a wanted bundle."""
        if key is None:
            return False
        (self.keys.discard if value is None else self.keys.add)(key)
        bundle, is_chunk, _ = key.partition(b"/")
        if bundle not in self._wanted:
            return False
        store: dict[bytes, Any] = self._chunks if is_chunk else self._manifests
        if value is None:
            store.pop(key, None)
        else:
            store[key] = value
        return not is_chunk

    def has(self, bundle: str) -> bool:
        """Whether there is a manifest, sound or not."""
        return bundle.encode() in self._manifests

    def get(self, bundle: str) -> dict[str, bytes] | None:
        """A bundle's parts, or None if it is absent, incomplete or unreadable."""
        try:
            manifest = msgspec.json.decode(self._manifests[bundle.encode()], type=_Manifest)
            if manifest.format > FORMAT:
                return None
            parts = manifest.parts.items()
            return {name: self._join(f"{bundle}/{name}", part) for name, part in parts}
        except (KeyError, ValueError, RecursionError):
            return None

    def _join(self, prefix: str, part: _Part) -> bytes:
        # An unchanged part stays the same object, so that the model can reuse what it made of it.
        known = self._known.get(prefix)
        if known is None or known.part != part:
            content = b"".join(self._chunks[key] for key in _chunk_keys(prefix, part))
            if _describe(content) != part:
                raise ValueError("the chunks belong to another manifest")
            known = self._known[prefix] = _Known(content, part)
            self._chunks.update(_chunks(prefix, known))  # so that it is not held twice
        return known.content


class StateWriter:
    """Makes the records that replace a bundle. `keys` are those that the topic holds already."""

    def __init__(self, keys: Collection[bytes] = ()) -> None:
        self._keys = set(keys)
        self._known: dict[str, _Known] = {}

    def records(self, bundle: str, parts: Parts | None) -> list[tuple[bytes, bytes | None]]:
        """The keys and values to write in one transaction. None withdraws the bundle."""
        records: dict[bytes, bytes | None] = {}
        known = {}
        for name, content in (parts or {}).items():
            prefix = f"{bundle}/{name}"
            if (before := self._known.get(prefix)) and before.content == content:
                known[prefix] = before
                continue
            known[prefix] = _Known(content, _describe(content))
            records |= {key: bytes(chunk) for key, chunk in _chunks(prefix, known[prefix])}

        # Chunks that are left over from a larger part may hold an event that has been erased.
        start = f"{bundle}/"
        live = {key for prefix, (_, part) in known.items() for key in _chunk_keys(prefix, part)}
        stale = {key for key in self._keys if key.startswith(start.encode())} - live
        records |= dict.fromkeys(sorted(stale))
        self._keys = (self._keys | live) - stale
        self._known = {k: v for k, v in self._known.items() if not k.startswith(start)} | known

        listed = {prefix.removeprefix(start): part for prefix, (_, part) in known.items()}
        manifest = None if parts is None else msgspec.json.encode(_Manifest(FORMAT, listed))
        return [*records.items(), (bundle.encode(), manifest)]


def _describe(content: bytes) -> _Part:
    return _Part(-(-len(content) // CHUNK_BYTES), hashlib.sha256(content).hexdigest())


def _chunks(prefix: str, known: _Known) -> Iterator[tuple[bytes, memoryview]]:
    for number, key in enumerate(_chunk_keys(prefix, known.part)):
        yield key, memoryview(known.content)[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]


def _chunk_keys(prefix: str, part: _Part) -> Iterator[bytes]:
    return (f"{prefix}/{number}".encode() for number in range(part.chunks))
