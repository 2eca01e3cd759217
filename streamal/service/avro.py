"""Events in Avro, framed for a Confluent-style schema registry, as JSON-like objects.

The mapping is in docs/events.md. Only a record's own fault raises RecordError. Trouble with the
registry raises UnavailableError, and the caller tries the same record again.
"""

import io
import json
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote
from uuid import UUID

import msgspec

from streamal.errors import RecordError, SettingsError
from streamal.service.web import UnavailableError, WebService

try:
    import fastavro
except ImportError:
    raise SettingsError(
        'schema_registry_url needs the avro extra: pip install ".[avro]" in the checkout'
    ) from None

SCHEMA_ID_HEADER = "__value_schema_id"
# A registry's replica may learn of a new schema after the first record that uses it arrives.
GRACE_SECONDS = 10.0
MISSING_SECONDS = 60.0
MAX_SCHEMAS = 1000
MAX_REFERENCES = 500

_ID_BYTES = {b"\0": 4, b"\1": 16}
_SCHEMA_NOT_FOUND = 40403
_OURS = "streamal-"


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _NoSuchSchemaError(Exception):
    pass


class AvroDecoder:
    """Decodes each record with the schema that it was written with."""

    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._registry = WebService("the schema registry", url, timeout_seconds=5)
        self._clock = clock
        self._schema = lru_cache(MAX_SCHEMAS)(self._load)
        self._missing_until: dict[bytes, float] = {}
        self._grace_ends = -MISSING_SECONDS + clock()

    def decode(self, raw: bytes | None, headers: Sequence[tuple[str, bytes | None]] = ()) -> Any:
        """The record's value, made of what JSON has."""
        if raw is None:
            raise RecordError("tombstone", "the record has no value")
        payload = io.BytesIO(raw)
        header = dict(headers).get(SCHEMA_ID_HEADER)
        schema = self._find(_read_schema_id(io.BytesIO(header) if header else payload))
        try:
            return msgspec.to_builtins(fastavro.schemaless_reader(payload, schema))
        except RecursionError:
            raise RecordError("too_deep", "the record is nested too deeply") from None
        except (EOFError, ValueError, LookupError, OverflowError):
            # The library's message may quote a field that we must not log.
            raise RecordError("bad_event", "the record does not fit its Avro schema") from None

    def _find(self, schema_id: bytes) -> Any:
        now = self._clock()
        if self._missing_until.get(schema_id, now) <= now:
            try:
                schema = self._schema(schema_id)
            except _NoSuchSchemaError:
                self._note_missing(schema_id, now)
            else:
                if schema is None:
                    raise RecordError("bad_event", f"{_path(schema_id)} is not a valid Avro schema")
                return schema
        raise RecordError("bad_event", f"the schema registry has no {_path(schema_id)}")

    def _note_missing(self, schema_id: bytes, now: float) -> None:
        # All ids share one grace period a minute, so that garbage cannot stall the stream.
        if now >= self._grace_ends + MISSING_SECONDS:
            self._grace_ends = now + GRACE_SECONDS
        if now < self._grace_ends:
            raise UnavailableError(f"{self._registry.title} has no {_path(schema_id)} yet")
        if len(self._missing_until) >= MAX_SCHEMAS:
            self._missing_until.clear()
        self._missing_until[schema_id] = now + GRACE_SECONDS

    def _load(self, schema_id: bytes) -> Any:
        """The parsed schema, or None if it cannot serve."""
        try:
            return self._parse(self._fetch(_path(schema_id)), {}, set())
        except (
            ValueError,
            TypeError,
            LookupError,
            RecursionError,
            fastavro.schema.SchemaParseException,
        ):
            return None

    def _parse(self, found: _Registered, named: dict[str, Any], seen: set[_Reference]) -> Any:
        if found.schema_type not in (None, "AVRO") or len(seen) > MAX_REFERENCES:
            raise ValueError
        for reference in found.references or ():
            if reference not in seen:
                seen.add(reference)
                subject = quote(reference.subject, safe="")
                # A schema that is still referred to may have been soft-deleted.
                path = f"subjects/{subject}/versions/{reference.version}?deleted=true"
                self._parse(self._fetch(path), named, seen)
        schema = json.loads(found.schema, object_hook=_claim_logical_type)
        return fastavro.parse_schema(schema, named, _ignore_default_error=True)

    def _fetch(self, path: str) -> _Registered:
        status, body = self._registry.call("GET", path)
        if isinstance(body, dict) and body.get("error_code") == _SCHEMA_NOT_FOUND:
            raise _NoSuchSchemaError
        try:
            return msgspec.convert(body, _Registered)
        except msgspec.ValidationError:
            raise UnavailableError(
                f"{self._registry.title} gave HTTP {status} and no schema for {path}: "
                "check schema_registry_url and its credentials"
            ) from None


def _read_schema_id(stream: io.BytesIO) -> bytes:
    size = _ID_BYTES.get(stream.read(1))
    if size is None or len(schema_id := stream.read(size)) < size:
        raise RecordError("bad_event", "the record has no schema id, so it is not registry Avro")
    return schema_id


def _path(schema_id: bytes) -> str:
    if len(schema_id) == 4:
        return f"schemas/ids/{int.from_bytes(schema_id)}"
    return f"schemas/guids/{UUID(bytes=schema_id)}"


def _claim_logical_type(node: dict[str, Any]) -> dict[str, Any]:
    """Send logical types to our readers, and leave other users of fastavro as they are."""
    if isinstance(node.get("logicalType"), str):
        node["logicalType"] = _OURS + node["logicalType"]
    return node


def _read_logical(read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        value = read(*arguments)
    except (ArithmeticError, ValueError):
        return None  # such as a "never" beyond the year 9999, which must not cost us the event
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value.total_seconds() if isinstance(value, timedelta) else value


def _read_nanos(epoch: datetime, nanos: int, *_schemas: Any) -> datetime:
    return epoch + timedelta(microseconds=nanos // 1000)


def _add_logical_readers(readers: dict[str, Any]) -> None:
    nanos = {
        "long-timestamp-nanos": partial(_read_nanos, datetime(1970, 1, 1, tzinfo=UTC)),
        "long-local-timestamp-nanos": partial(_read_nanos, datetime(1970, 1, 1)),
    }
    for key, read in (readers | nanos).items():
        readers[key.replace("-", f"-{_OURS}", 1)] = partial(_read_logical, read)


_add_logical_readers(fastavro.read.LOGICAL_READERS)
