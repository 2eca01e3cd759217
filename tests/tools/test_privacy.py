"""A field that is neither mapped nor shown reaches no topic, file or log."""

import json
import zipfile
import zlib
from contextlib import suppress

from tests.service.daemon import Replica
from tests.service.plain import admin, produce, read_json, read_records
from tests.tools.reviews import MAPPING, SECRET, fill_topic, label_of, review, run, write_config

BAD_EVENTS = [
    json.dumps(review(900))[:-9].encode(),
    SECRET.encode(),
    json.dumps([review(901)]).encode(),
    b'{"card": "' + SECRET.encode() + b'\xff", "summary": "not UTF-8"}',
    {"card": SECRET},
    review(902) | {"review_id": {"card": SECRET}},
    review(903) | {"text": json.loads("[" * 150 + "]" * 150)},
]


def readable(raw):
    """The bytes, and whatever a compressed stream that starts anywhere in them holds."""
    yield raw
    for start in (index for index in range(len(raw)) if raw[index] == 0x78):
        with suppress(zlib.error):
            yield zlib.decompressobj().decompress(raw[start:])


def test_a_private_field_goes_nowhere(broker, name, tmp_path, capsys):
    more = f'publish_predictions = true\nshow_fields = ["text", "review_id"]\n{MAPPING}'
    config = ("--config", str(write_config(tmp_path, broker, name, more)))
    fill_topic(broker, f"{name}.events", [*BAD_EVENTS, *map(review, range(100))])
    rows = [review(number) | {"label": label_of(number)} for number in range(200, 210)]
    lines = [*map(json.dumps, rows), json.dumps(review(210))[:-9], json.dumps({"card": SECRET})]
    (source := tmp_path / "old.jsonl").write_text("\n".join(lines))
    (table := tmp_path / "old.csv").write_text(
        "review_id,card,summary,text,stars,customer.country,label\n"
        f"c1,{SECRET},soft,lovely,5,fr,keep\nc2,{SECRET},late,awful,1,de,return,{SECRET}\n"
    )
    (out := tmp_path / "out").mkdir()
    printed = [*run(capsys, "check", *config)]
    for file in (source, table):
        printed += run(capsys, "import", file, "--skip-bad-rows", *config)

    replica = Replica(out / "log", {}, *config, "--log-level=debug")
    try:
        replica.reaches("pending_requests", 5)
        replica.until(lambda: read_json(broker, f"{name}.requests"), "a request")
        request = read_json(broker, f"{name}.requests")[0]
        assert request["event"].keys() == {"text", "review_id"}
        answers = [
            {"request_id": request["request_id"], "label": "keep", "card": SECRET},
            {"event": review(300), "label": "keep"},
            {"event": review(301), "label": "no such class"},
            {"event": {"card": SECRET}, "label": "keep"},
            {"event": SECRET, "label": "keep"},
            json.dumps({"label": "keep", "event": review(302)})[:-9].encode(),
        ]
        produce(broker, f"{name}.answers", answers)
        replica.reaches("rejected_records_total", len(BAD_EVENTS) + 4)
        replica.reaches("model_version", 1)
        printed.append(replica.get("/metrics")[1])
        printed += run(capsys, "forget", "--event=r200", "--wait=120", *config)  # a checkpoint
        replica.stop()
    finally:
        replica.kill()
    for what, file in (("labels", "labels.csv"), ("labels", "labels.jsonl"), ("model", "m.npz")):
        printed += run(capsys, "export", what, out / file, *config)
    printed += run(capsys, "status", *config)
    printed += run(capsys, "predict", out / "m.npz", source, "--skip-bad-rows")
    printed += run(capsys, "replay", source, "--budget=5", "--skip-bad-rows", "--out", out, *config)

    places = {"printed": "".join(printed).encode()}
    for file in out.iterdir():
        places[file.name] = file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                places[file.name] += b"".join(map(archive.read, archive.namelist()))
    with admin(broker) as client:
        topics = [topic for topic in client.list_topics() if topic.startswith(f"{name}.")]
    for topic in topics:
        records = read_records(broker, topic)
        raws = (raw or b"" for r in records for raw in (r.key, r.value, *dict(r.headers).values()))
        places[topic.removeprefix(f"{name}.")] = b"".join(
            b"".join(map(bytes, readable(raw))) for raw in raws
        )

    # A tokeniser would split it, so look for either half. The user's own topics prove the search.
    halves = [half.encode() for half in SECRET.split("-")]
    assert {place for place, raw in places.items() if any(half in raw for half in halves)} == {
        "events",
        "answers",
    }
    for place in ("requests", "examples", "candidates", "control", "state", "labels.csv"):
        assert b"it was" in places[place], place
    assert all(places[place] for place in ("rejected", "predictions", "ledger", "labels", "log"))
