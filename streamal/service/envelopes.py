"""The records of the `candidates` and `control` topics, which carry the trainer's inputs."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from streamal.engine.inputs import Command, Summary
from streamal.errors import RecordError, StreamalError

FORMAT = 1

T = TypeVar("T")


class _Envelope(msgspec.Struct, Generic[T]):
    format: int
    body: T


_SUMMARIES = msgspec.json.Decoder(_Envelope[Summary])
_COMMANDS: "msgspec.json.Decoder[_Envelope[Command]]" = msgspec.json.Decoder(_Envelope[Command])


def seal(body: Summary | Command) -> bytes:
    """One record's value."""
    return msgspec.json.encode(_Envelope(FORMAT, body))


def seal_summary(summary: Summary, max_bytes: int) -> bytes:
    """One record's value, with fewer events if the topic would refuse them all."""
    while len(raw := seal(summary)) > max_bytes and (summary.sample or summary.candidates):
        # Every second one of a uniform sample is a uniform sample.
        kept = summary.sample[1::2]
        factor = len(summary.sample) / max(1, len(kept))
        summary = msgspec.structs.replace(
            summary,
            sample=[msgspec.structs.replace(seen, weight=seen.weight * factor) for seen in kept],
            candidates=summary.candidates[1::2],
        )
    return raw


def open_summary(raw: bytes | None) -> Summary:
    """Read a record of the candidates topic, or raise RecordError."""
    return _open(raw, _decode_summary)


def open_command(raw: bytes | None) -> Command:
    """Read a record of the control topic, or raise RecordError."""
    return _open(raw, _COMMANDS.decode)


def _decode_summary(raw: bytes) -> _Envelope[Summary]:
    envelope = _SUMMARIES.decode(raw)
    for event in (*(seen.event for seen in envelope.body.sample), *envelope.body.candidates):
        event.open()  # content that cannot be read must fail now, and not in a fit
    return envelope


def _open(raw: bytes | None, decode: Callable[[bytes], _Envelope[T]]) -> T:
    try:
        envelope = decode(raw or b"")
    except (ValueError, RecursionError, StreamalError):
        raise RecordError("not_json", "this release of streamal did not write the record") from None
    if envelope.format > FORMAT:
        raise RecordError("not_json", f"the record has format {envelope.format}: upgrade streamal")
    return envelope.body
