"""Try everything that `run` needs. It creates nothing, joins no group and spends nothing."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from kafka import KafkaConsumer

from streamal.engine.changes import reconcile
from streamal.engine.trainer import check_methods
from streamal.errors import RecordError, StreamalError
from streamal.query.budget import share_of
from streamal.records import Event
from streamal.service.archive import Archive
from streamal.service.clients import explained, make_admin
from streamal.service.events import EventDecoder
from streamal.service.reading import make_reader, read_range
from streamal.service.topic_checks import check_topics
from streamal.service.topics import Topic, Topics, describe_topics, needed_roles, topic_configs
from streamal.settings import Settings
from streamal.tools import fields
from streamal.tools.access import check_access, check_creation
from streamal.views.events import readable

DAY_SECONDS = 86_400
MAX_SAMPLE_BYTES = 64 << 20

_FIELDS_SHOWN = 12
_WARNINGS_SHOWN = 20


class Finding(NamedTuple):
    """One line of the report. Its text may hold users' text."""

    about: str  # "warning", a heading, or "" to go on under the last
    text: str


def run_checks(settings: Settings, sample_size: int) -> Iterator[Finding]:
    """The findings, as they come. Whatever would stop `run`, or leave it useless, raises."""
    check_methods(settings)
    decoder = EventDecoder(settings)
    yield Finding("settings", f"{settings.name!r}, with {len(settings.classes)} classes")
    roles = needed_roles(settings)
    with make_admin(settings) as admin:
        yield Finding("broker", f"{','.join(settings.kafka.bootstrap_servers)} answers")
        topics = describe_topics(settings, admin)
        if missing := [role for role in roles if role not in topics]:
            check_creation(settings, admin, missing)
        warnings = check_topics(topics, topic_configs(settings, admin, topics)) if topics else []
        rest = f"; `run` will create the other {len(missing)}" if missing else ""
        yield Finding("topics", f"{len(topics)} of {len(roles)} exist{rest}")
        yield from (Finding("warning", warning) for warning in warnings)
        check_access(settings, admin, topics)
        yield Finding("access", "the broker names no right that is lacking")

    with Archive(settings) as archive:
        book = archive.book()
    reconcile(book, settings, Topics.of(settings).events, time.time())
    if book.ledger_id:
        yield Finding("ledger", f"fits the settings; {book.spent:,} requests so far")
    decoder.expect(book.views or ())

    events_a_day = 0.0
    if topic := topics.get("events"):
        with make_reader(settings, lean=False) as reader, explained(settings, f"read {topic.name}"):
            yield from _try_events(settings, decoder, _newest(settings, reader, topic, sample_size))
            events_a_day, seconds = _rate(reader, topic)
        span = f"{seconds / 3600:.1f} h" if seconds >= 3600 else f"{seconds:.0f} s"
        yield Finding("rate", f"{events_a_day:,.0f} events a day, going by the last {span}")
    else:
        yield Finding("warning", f"{Topics.of(settings).events} has no events to try the views on")
    yield from forecast(settings, events_a_day, book.spent)


def forecast(settings: Settings, events_a_day: float, spent: int = 0) -> Iterator[Finding]:
    """What the budget comes to in requests and money."""
    limits, cost = settings.budget, settings.cost_per_answer
    paces = [rate.requests * DAY_SECONDS / rate.seconds for rate in limits.rates]
    if (share := share_of(limits)) is not None:
        if events_a_day:
            paces.append(float(share) * events_a_day)
        else:
            yield Finding("budget", f"up to {float(share) * 100:g}% of the events, once they come")
    left = None if limits.total is None else max(0, limits.total - spent)
    pace = min(paces, default=None)
    if pace is not None:
        daily = pace if left is None else min(pace, left)
        yield Finding("budget", f"up to {daily:,.0f} requests a day, costing {daily * cost:,.2f}")
    if left is not None:
        lasting = f", which last {left / pace:,.1f} days" if pace else ""
        yield Finding(
            "budget", f"{left:,} requests left in all{lasting}, costing {left * cost:,.2f}"
        )
    if left == 0 or pace == 0:
        yield Finding("warning", "the budget allows no more requests")
    elif pace and 0 < events_a_day < pace:
        yield Finding("warning", "the budget is enough to label every event, so it saves nothing")


def _newest(settings: Settings, reader: KafkaConsumer, topic: Topic, count: int) -> list[Any]:
    firsts, ends = reader.beginning_offsets(topic.partitions), reader.end_offsets(topic.partitions)
    filled = [part for part in topic.partitions if firsts[part] < ends[part]]
    each = -(-count // max(1, len(filled))) + 1  # a transaction's marker takes an offset
    starts = {part: max(firsts[part], ends[part] - each) for part in filled}
    records, size = [], 0
    for record in read_range(settings, reader, starts, ends):
        records.append(record)
        if (size := size + len(record.value or b"")) > MAX_SAMPLE_BYTES:
            break
    return sorted(records, key=lambda record: (record.partition, record.offset))[-count:]


def _rate(reader: KafkaConsumer, topic: Topic) -> tuple[float, float]:
    """Events a day, and the seconds over which that was measured."""
    now, ends = time.time(), reader.end_offsets(topic.partitions)
    since_ms = dict.fromkeys(topic.partitions, int((now - DAY_SECONDS) * 1000))
    firsts = {part: first for part, first in reader.offsets_for_times(since_ms).items() if first}
    oldest = min((first.timestamp / 1000 for first in firsts.values()), default=now - DAY_SECONDS)
    seconds = max(1.0, now - oldest)
    count = sum(ends[part] - first.offset for part, first in firsts.items())
    return count * DAY_SECONDS / seconds, seconds


def _try_events(settings: Settings, decoder: EventDecoder, records: list[Any]) -> Iterator[Finding]:
    if not records:
        yield Finding("warning", f"{Topics.of(settings).events} has no events to try the views on")
        return
    events: list[Event] = []
    causes, examples = Counter[str](), dict[str, str]()
    for record in records:
        try:
            events.append(decoder.decode(record, record.topic, record.partition))
        except RecordError as error:
            causes[error.cause] += 1
            place = f"partition {record.partition}, offset {record.offset}"
            examples.setdefault(error.cause, f"{error} ({place})")
    if not events:
        raise StreamalError(
            f"none of the newest {len(records)} records of {records[0].topic} can be used: "
            f"{examples[causes.most_common(1)[0][0]]}{_hint(settings, records[-1].value or b'')}"
        )
    yield Finding("events", f"{len(events)} of the newest {len(records)} can be used")
    for cause, count in causes.most_common():
        yield Finding("warning", f"{count} would be rejected as {cause}: {examples[cause]}")
    yield from _show_views(events)
    for worry in islice(fields.worries(events, settings), _WARNINGS_SHOWN):
        yield Finding("warning", worry)


def _hint(settings: Settings, raw: bytes) -> str:
    if raw.startswith(b"\0") and not settings.schema_registry_url:
        return "; they look like Avro, so set schema_registry_url"
    with suppress(ValueError, RecursionError):
        names = list(msgspec.json.decode(raw, type=dict[str, msgspec.Raw]))
        return f"; their fields are {_short(', '.join(names), 400)}"  # never their values
    return ""


def _show_views(events: Sequence[Event]) -> Iterator[Finding]:
    for name, found in islice(fields.fields_by_view(events).items(), 5):
        yield Finding("view", f"{name!r}, in {sum(name in event.views for event in events)} events")
        for one in found[:_FIELDS_SHOWN]:
            share = len(one.values) / len(events)
            facts = f"{one.kind:<8}{share:>4.0%} filled {len(one.distinct):>4} distinct"
            yield Finding(
                "", f"{_short(one.path or name, 22):<23}{facts}  {_json(one.values[-1], 24)}"
            )
        if len(found) > _FIELDS_SHOWN:
            yield Finding("", f"and {len(found) - _FIELDS_SHOWN} more fields")
    last = events[-1]
    yield Finding("shown", f"event {_json(last.id, 60)} as {_json(readable(last), 300)}")


def _json(value: Any, limit: int) -> str:
    return _short(json.dumps(value, ensure_ascii=False), limit)


def _short(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
