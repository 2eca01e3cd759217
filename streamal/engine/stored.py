"""What the trainer stores beside the ledger: examples, and checkpoints that shorten a restore."""

import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from streamal.engine.book import Book
from streamal.engine.ledger import Entry, Opened
from streamal.errors import StreamalError
from streamal.records import Kept

EXAMPLE_FORMAT = 1
CHECKPOINT_FORMAT = 1
SHRUNK_BYTES = 2000  # a smaller example would gain less than it costs
_ZLIB = b"x"  # how its output starts, and JSON never does


class CheckpointError(StreamalError):
    """The checkpoint cannot be read. It is only a cache: restore from the whole ledger."""


class Saved(NamedTuple):
    """What a trainer is restored from."""

    checkpoint: bytes | None
    entries: Iterable[Entry]  # those after the checkpoint
    examples: Mapping[str, bytes]


class _Example(msgspec.Struct, gc=False):
    format: int
    event: Kept


class _Checkpoint(msgspec.Struct):
    format: int
    book: Book
    sample: list[Kept]


_EXAMPLES = msgspec.json.Decoder(_Example)


def encode_example(event: Kept) -> bytes:
    """One record of the examples topic."""
    return msgspec.json.encode(_Example(EXAMPLE_FORMAT, event))


def shrink_example(raw: bytes) -> bytes:
    """A record as it is held in memory, where every label's event stays for good."""
    return zlib.compress(raw, 1) if len(raw) >= SHRUNK_BYTES else raw


def decode_example(raw: bytes) -> Kept:
    """Read a record of the examples topic, shrunk or not."""
    try:
        example = _EXAMPLES.decode(zlib.decompress(raw) if raw.startswith(_ZLIB) else raw)
    except (zlib.error, ValueError, RecursionError) as error:
        raise StreamalError(f"a stored example cannot be read: {error}") from None
    if example.format > EXAMPLE_FORMAT:
        raise StreamalError(f"a stored example has format {example.format}: upgrade streamal")
    return example.event


def encode_checkpoint(book: Book, sample: list[Kept]) -> bytes:
    """The book and the unlabelled sample, as compressed JSON."""
    return zlib.compress(msgspec.json.encode(_Checkpoint(CHECKPOINT_FORMAT, book, sample)), 1)


def restore_book(checkpoint: bytes | None, entries: Iterable[Entry]) -> tuple[Book, list[Kept]]:
    """The book after `entries`, and the checkpoint's unlabelled sample."""
    saved = _decode_checkpoint(checkpoint) if checkpoint else _Checkpoint(0, Book(), [])
    for entry in entries:
        if not saved.book.ledger_id and not isinstance(entry, Opened):
            raise StreamalError("the ledger has lost its first records: restore it from a backup")
        saved.book.apply(entry)
    return saved.book, saved.sample


def _decode_checkpoint(raw: bytes) -> _Checkpoint:
    try:
        checkpoint = msgspec.json.decode(zlib.decompress(raw), type=_Checkpoint)
    except (zlib.error, ValueError, RecursionError) as error:
        raise CheckpointError(f"the checkpoint cannot be read: {error}") from None
    if checkpoint.format > CHECKPOINT_FORMAT:
        raise CheckpointError(f"the checkpoint has format {checkpoint.format}, a newer release's")
    return checkpoint
