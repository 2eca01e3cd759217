"""JSON from outside, within stated limits."""

import json
from typing import Any, TypeVar

import msgspec

from streamal.errors import Cause, RecordError

MAX_RECORD_BYTES = 1 << 20  # Kafka's own default limit
MAX_DEPTH = 32
MAX_VALUES = 100_000

T = TypeVar("T")


def decode(raw: bytes | None, decoder: "msgspec.json.Decoder[T]", misshapen: Cause) -> T:
    """Decode one record. Error messages never quote its values, which may be private."""
    if raw is None:
        raise RecordError("tombstone", "the record has no value")
    if len(raw) > MAX_RECORD_BYTES:
        raise RecordError("too_large", f"{len(raw):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    try:
        try:
            return decoder.decode(raw)
        except msgspec.DecodeError:
            # Python's own encoder writes NaN and Infinity. This round trip makes them null.
            return decoder.decode(msgspec.json.encode(json.loads(raw)))
    except msgspec.ValidationError as error:
        raise RecordError(misshapen, str(error)) from None
    except RecursionError:
        raise _too_deep() from None
    except UnicodeError:
        raise RecordError("not_json", "the record is not valid UTF-8") from None
    except ValueError as error:
        raise RecordError("not_json", f"the record is not JSON: {error}") from None


def may_exceed_limits(raw: bytes) -> bool:
    """False for nearly all records, which spares them the walk of `check_limits`."""
    arrays = raw.count(b"[") if b"[" in raw else 0  # searching is ten times quicker than counting
    return len(raw) > 2 * MAX_VALUES or raw.count(b"{") + arrays > MAX_DEPTH


def check_limits(value: Any) -> None:
    """Refuse a value that nests too deeply or holds too many values."""
    level, count = [value], 0
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        count += sum(map(len, nested))
        if count > MAX_VALUES:
            raise RecordError("too_many_features", f"more than {MAX_VALUES:,} values")
        level = [v for item in nested for v in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep()


def _too_deep() -> RecordError:
    return RecordError("too_deep", f"nested more than {MAX_DEPTH} levels deep")
