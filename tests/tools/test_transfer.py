import csv
import io
import json
import re

import pytest

from streamal.engine import ledger
from streamal.engine.book import Book
from streamal.engine.cases import Ballot, Case
from streamal.engine.stored import encode_example
from streamal.records import Event, Kept
from streamal.service.archive import Archive
from streamal.settings import load_settings
from streamal.settings.loading import make_settings
from streamal.tools import exporting
from streamal.tools.exporting import Labels, safe_cell
from streamal.tools.importing import LabelFile
from tests.service.daemon import Replica
from tests.service.plain import admin, read_json
from tests.tools.reviews import label_of, refusal, review, run, write_config


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def labelled(numbers):
    return [review(number) | {"label": label_of(number)} for number in numbers]


def parse(out):
    return [json.loads(line) for line in out.splitlines()]


def test_import_export_and_predict(broker, name, tmp_path, capsys, monkeypatch):
    config = ("--config", write_config(tmp_path, broker, name))
    rows = [
        review(0) | {"label": "keep"},  # a later row corrects it
        *labelled(range(30)),
        review(30),
        review(31) | {"answers": [["ann", "Keep"], [None, "keep"], [None, "return"]]},
        review(32) | {"review_id": None, "label": "keep"},
    ]
    file = write_rows(tmp_path / "old.jsonl", rows)
    _, notes = run(capsys, "import", file, *config)
    assert "Sent 34 labels" in notes
    assert "rows with no label: 1" in notes
    assert "never run" in refusal(capsys, "export", "model", tmp_path / "m.npz", *config)

    replica = Replica(tmp_path / "log", {}, *map(str, config))
    try:
        replica.reaches("label_answers_total", 34, outcome="unasked")
        _, notes = run(capsys, "import", file, "--wait=120", *config)
        assert re.search("Imported 34 labels .* already had 34", notes)
        replica.reaches("label_answers_total", 34, outcome="duplicate")
        assert replica.metric("label_answers_total") == 68
        assert replica.metric("label_spend_total") == 0
        replica.reaches("model_version", 1)
        replica.stop()
    finally:
        replica.kill()

    exported = {row["id"]: row for row in parse(run(capsys, "export", "labels", *config)[0])}
    assert len(exported) == 32
    assert all(exported[f"r{number}"]["label"] == label_of(number) for number in range(30))
    assert exported["r1"]["customer.country"] == review(1)["customer"]["country"]
    assert [(vote["labeller"], vote["label"]) for vote in exported["r31"]["votes"]] == [
        ("ann", "keep"),
        (None, "keep"),
        ("anonymous-2", "return"),
    ]
    assert "fits the settings" in run(capsys, "check", *config)[0]

    run(capsys, "export", "model", tmp_path / "model.npz", *config)
    unseen = write_rows(tmp_path / "new.jsonl", map(review, range(100, 130)))
    guesses = parse(run(capsys, "predict", tmp_path / "model.npz", unseen)[0])
    assert [guess["label"] for guess in guesses] == list(map(label_of, range(100, 130)))

    # An export is the start of another service, under the same settings.
    stored = load_settings(config[1])
    with Archive(stored) as archive:
        original = json.loads(archive.examples()["r1"])["event"]["views"]
    for form, votes in (("jsonl", 34), ("CSV", 32)):
        run(capsys, "export", "labels", file := tmp_path / f"labels.{form}", *config)
        run(capsys, "import", file, *config, "--name", name + form)
        sent = [record["body"]["event"] for record in read_json(broker, f"{name}{form}.control")]
        assert len(sent) == votes
        assert {"id": "r1", "views": original} in sent

    assert "No such file" in refusal(capsys, "export", "labels", tmp_path / "no/x.csv", *config)
    assert "directory" in refusal(capsys, "export", "model", tmp_path, *config)
    other = ("--view", "a=summary", "--view", "b=text")
    assert "the service's views are" in refusal(capsys, "import", file, *config, *other)
    monkeypatch.setenv("STREAMAL_CLASSES", "keep,return,swap")
    assert "the service's classes are" in refusal(capsys, "import", file, *config)


def test_a_bad_row_stops_an_import_before_anything_is_sent(broker, name, tmp_path, capsys):
    config = ("--config", write_config(tmp_path, broker, name))
    file = write_rows(tmp_path / "old.jsonl", [*labelled(range(3)), review(3) | {"label": "kep"}])
    assert "line 4: the label 'kep' is not one of" in refusal(capsys, "import", file, *config)
    assert "--label-field" in refusal(capsys, "import", file, *config, "--label-field=verdict")
    assert "classes is not set" in refusal(capsys, "import", file, "--bootstrap-servers", broker)
    with admin(broker) as client:
        assert not [topic for topic in client.list_topics() if name in topic]
    _, notes = run(capsys, "import", file, *config, "--skip-bad-rows", "--labeller=2026")
    assert notes.count("line 4") == 1
    assert [r["body"]["labeller"] for r in read_json(broker, f"{name}.control")] == ["2026"] * 3


@pytest.mark.parametrize(
    ("labeller", "ballots", "sent", "known"),
    [
        ("ann", [Ballot("ann", "a", 1, 0)], 0, 1),
        ("ann", [Ballot("ann", "a", 0, 0)], 1, 1),
        ("ann", [Ballot("ann", "b", 1, 0)], 1, 0),
        ("ann", [Ballot("bob", "a", 1, 0)], 1, 0),
        ("ann", [Ballot("ann", "a", 1, 0, counted=False)], 1, 0),
        ("ann", [Ballot("ann", "a", 1, 0), Ballot("ann", "b", 0, 0)], 1, 0),
    ],
)
def test_a_paid_answer_does_not_come_back_as_a_second_vote(
    tmp_path, labeller, ballots, sent, known
):
    book = Book()
    book.cases["e"] = Case(ballots=ballots)
    row = {"id": "e", "views": {"x": "one", "y": "two"}, "answers": [[labeller, "a"]]}
    settings = make_settings({"classes": ["a", "b"], "budget": 0})
    labels = LabelFile(write_rows(tmp_path / "export.jsonl", [row]), settings, book, "label")
    labels.check(lambda _: None)
    assert (len(list(labels.commands(lambda _: None))), labels.known) == (sent, known)


@pytest.mark.parametrize(
    ("ballots", "settled", "row", "sent"),
    [
        pytest.param([("ann", "a", 1)], "a", "a", "", id="a CSV export"),
        pytest.param([("ann", "a", 1), (None, "b", 0)], "a", "a", "", id="one that was outvoted"),
        pytest.param([(None, "a", 1), (None, "b", 0)], "b", "ab", "", id="a JSON export"),
        pytest.param([("ann", "b", 1)], "b", "a", "a", id="another opinion"),
        pytest.param([("ann", "a", 1), (None, "b", 0)], "b", "a", "a", id="a correction"),
        pytest.param([(None, "a", 0)], "a", "baa", "baa", id="more votes"),
        pytest.param([(None, "a", 0)], "a", "aa", "aa", id="an import that was cut short"),
    ],
)
def test_nameless_votes_are_passed_over_only_if_the_service_has_them_all(
    tmp_path, ballots, settled, row, sent
):
    book = Book()
    book.cases["e"] = Case(ballots=[Ballot(*each, 0) for each in ballots], settled=settled)
    value = {
        "id": "e",
        "views": {"x": "one", "y": "two"},
        "answers": [[None, said] for said in row],
    }
    settings = make_settings({"classes": ["a", "b"], "budget": 0})
    labels = LabelFile(write_rows(tmp_path / "export.jsonl", [value]), settings, book, "label")
    labels.check(lambda _: None)
    assert "".join(command.label for command in labels.commands(lambda _: None)) == sent


def labels_of(*events, erased=None):
    book = Book()
    book.apply(ledger.Configured(0, ("=keep", "b"), None))
    for event in events:
        book.apply(ledger.Voted(60, event.id, None, "@ann", "=keep", "unasked"))
        book.apply(ledger.Voted(61, event.id, None, "bob", "b", "unasked"))
        book.apply(ledger.Settled(62, {event.id: "=keep"}))
    book.apply(ledger.Withdrawn(63, "bob", 0))
    if erased:
        book.apply(ledger.Erased(64, erased))
    examples = {event.id: encode_example(Kept.of(event)) for event in events}
    return Labels(book, examples, make_settings({"classes": book.classes, "budget": 0}))


def test_withdrawn_votes_are_marked_and_erased_events_left_out():
    labels = labels_of(Event("a", {"x": "one"}, {"label": 5}), Event("b", {"x": "two"}), erased="b")
    labels.write_json_lines(output := io.BytesIO())
    (row,) = parse(output.getvalue())
    assert (row["label"], row["event.label"], row["views"]) == ("=keep", 5, {"x": "one"})
    assert row["answers"] == [["@ann", "=keep"]]
    assert row["votes"][1] == {
        "labeller": "bob",
        "label": "b",
        "round": 0,
        "at": "1970-01-01T00:01:01Z",
        "counted": False,
    }


def test_no_cell_is_a_formula(monkeypatch):
    monkeypatch.setattr(exporting, "MAX_VIEW_COLUMNS", 2)
    views = {"=v": {"text": "ok;=1+1\n@SUM(1)\t+cmd|x", "n": -1.5}, "wide": dict.fromkeys("abc", 1)}
    labels_of(Event("-2+3", views)).write_csv(output := io.BytesIO())
    text = output.getvalue().decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["id"], row["label"], row["'=v.n"]) == ("'-2+3", "'=keep", "-1.5")
    assert json.loads(row["wide"]) == views["wide"]
    assert len(json.loads(row["votes"])) == 2
    for delimiter in ",;\t":
        cells = [
            cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line
        ]
        assert [cell for cell in cells if re.match(r"\s*[=+\-@]", cell) and cell != "-1.5"] == []


@pytest.mark.parametrize("text", ["plain", "-12", "a = b", "list:\n- one\n- two", "é 日本"])
def test_harmless_text_is_left_alone(text):
    assert safe_cell(text) == text
