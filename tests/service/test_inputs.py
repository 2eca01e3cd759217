"""Events and answers as they really come, through the broker."""

import json

from streamal.service.topics import Topics
from tests.service.plain import compacted, produce, read_json, read_records
from tests.service.registry import Registry, framed, record_of

PRIVATE = "4111-1111-private"
VIEWS = {"title": ["summary"], "body": ["text", "stars"]}


def review(event_id, **fields):
    return {"id": event_id, "summary": "runs small", "text": "sent it back", "stars": 2} | {
        "card": PRIVATE,
        **fields,
    }


def test_bad_records_become_dead_letters_and_private_fields_stay_behind(broker, name, start):
    replica = start(views=VIEWS, budget="100%", publish_predictions=True).ready()
    events, answers = f"{name}.events", f"{name}.answers"

    good = []
    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        batch = [review(f"{codec}-{number}") for number in range(3)]
        produce(broker, events, batch, partition=0, compression_type=codec, linger_ms=200)
        good += [event["id"] for event in batch]
    odd = [review("nan", stars=float("nan")), review("type", stars="many"), review("None-0")]
    produce(broker, events, odd, partition=0)
    produce(broker, events, [review(None)], key=b"keyed\xff", partition=1)
    (offset,) = produce(broker, events, [review(None)], partition=1)
    good += ["nan", "type", "None-0", "keyed\\xff", f"{events}/1/{offset}"]

    bad_events = [
        ("not_json", f'{{"card": "{PRIVATE}", '.encode()),
        ("tombstone", None),
        ("bad_event", {"card": PRIVATE}),
        ("too_deep", review("deep", text=json.loads("[" * 50 + "]" * 50))),
        ("too_large", review("large", text=PRIVATE * 70_000)),
    ]
    options = {"compression_type": "zstd", "max_request_size": 1 << 22}
    offsets = produce(broker, events, [v for _, v in bad_events], b"k", 1, **options)
    expected = {(events, 1, at): cause for at, (cause, _) in zip(offsets, bad_events, strict=True)}

    replica.reaches("events_total", len(good))
    replica.reaches("pending_requests", 2)
    first, second = (r["request_id"] for r in read_json(broker, f"{name}.requests")[:2])
    mendable = {"request_id": first, "label": "refund", "labeller": "ann"}
    bad_answers = [
        ("unknown_class", mendable),
        ("unknown_class", {"event": review("whole"), "label": "refund"}),
        ("unknown_request", {"request_id": "never", "label": "keep"}),
        ("unknown_event", {"event_id": "never", "label": "keep"}),
        ("bad_answer", {"request_id": first, "card": PRIVATE}),
        ("not_json", json.dumps({"event": review("cut")}).encode()[:-3]),
    ]
    offsets = produce(broker, answers, [value for _, value in bad_answers])
    expected |= {(answers, 0, at): c for at, (c, _) in zip(offsets, bad_answers, strict=True)}
    replica.reaches("rejected_records_total", len(expected))
    replica.until(lambda: len(read_json(broker, f"{name}.rejected")) == len(expected), "letters")

    letters = read_json(broker, f"{name}.rejected")
    assert {(d["topic"], d["partition"], d["offset"]): d["cause"] for d in letters} == expected
    logged = replica.lines("record_rejected")
    assert {(d["topic"], d["partition"], d["offset"]): d["cause"] for d in logged} == expected
    letter = next(letter for letter in letters if letter.get("answer") == mendable)
    mended = letter["answer"] | {"label": "Return "}
    skip = {"request_id": second, "label": None}
    free = {"event": review("whole"), "label": "keep"}
    produce(broker, answers, [mended, mended, skip, free], compression_type="gzip")
    for outcome in ("accepted", "duplicate", "skipped", "unasked"):
        replica.reaches("label_answers_total", 1, outcome=outcome)
    replica.until(lambda: "whole" in compacted(broker, f"{name}.labels"), "the settled label")
    replica.stop()

    assert sorted(p["id"] for p in read_json(broker, f"{name}.predictions")) == sorted(good)
    assert json.loads(compacted(broker, f"{name}.labels")["whole"])["label"] == "keep"
    assert PRIVATE not in replica.log_file.read_text()
    for role in set(Topics._fields) - {"events", "answers", "claims", "control"}:
        values = [record.value or b"" for record in read_records(broker, f"{name}.{role}")]
        assert values, role
        assert not any(PRIVATE.encode() in value for value in values), role


def test_avro_events_wait_out_an_outage_of_the_registry(broker, name, start):
    schema = record_of(id="string", summary="string", text="string", stars="int", card="string")
    with Registry() as registry:
        registry.add(7, schema)
        registry.outage = (503, "{}")
        settings = {"views": VIEWS, "schema_registry_url": registry.url, "budget": "100%"}
        replica = start(**settings).ready()
        produce(broker, f"{name}.events", [framed(7, schema, review("e1")), b"{}"], partition=0)
        replica.until(lambda: "registry" in replica.get("/readyz")[1], "the outage to show")
        assert replica.metric("rejected_records_total") == 0

        registry.outage = None
        replica.reaches("pending_requests", 1)
        assert replica.get("/readyz")[0] == 200
    assert replica.metric("rejected_records_total") == 1
    (request,) = replica.until(lambda: read_json(broker, f"{name}.requests"), "the request")
    assert request["event"] == {
        "title": {"summary": "runs small"},
        "body": {"text": "sent it back", "stars": 2},
    }
