"""`replay` and `predict`, from files to files."""

import csv
import gzip
import json
import subprocess
import sys

import pytest

from streamal.replay.summary import describe
from streamal.replay.synthetic import numeric_stream, text_stream
from tests.cli.commands import read_rows, run, write_rows

FILES = ["model.npz", "predictions.jsonl", "requests.jsonl", "summary.json"]
ROWS = [
    {**text, "views": {"t": {"text": text["views"]["body"]}, "n": {**numbers, "k": float(n % 3)}}}
    for n, (text, numbers) in enumerate(
        zip(
            text_stream(300, telling=0.6),
            (row["views"]["left"] for row in numeric_stream(300, features=3)),
            strict=True,
        )
    )
]


def write_table(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def test_replay_writes_what_it_bought_and_predict_uses_the_model(tmp_path, capfd):
    out = tmp_path / "deep" / "out"
    done = run(
        capfd, "replay", write_rows(tmp_path / "a", ROWS[:200]), "--budget", 30, "--out", out
    )
    assert done.status == 0
    assert "30 of 30" in done.out
    assert done.err.count("\n") == 1
    assert "--text-model" in done.err
    assert list(contents(out)) == FILES
    requests, predictions = read_rows(out / FILES[2]), read_rows(out / FILES[1])
    assert len(requests) == 30
    assert "label" not in json.dumps([request["event"] for request in requests])
    assert [p["id"] for p in predictions] == [row["id"] for row in ROWS[:200]]
    assert predictions[0]["label"] is None
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["events"], summary["answers"]) == (200, 30)
    assert {"from_event", "error", "excess_error"} <= set(summary["audit"])

    unlabelled = [{"id": row["id"], "views": row["views"]} for row in ROWS[200:]]
    done = run(capfd, "predict", out / "model.npz", write_rows(tmp_path / "b", unlabelled))
    said = [json.loads(line) for line in done.out.splitlines()]
    assert sum(p["label"] == row["label"] for p, row in zip(said, ROWS[200:], strict=True)) > 80


def test_the_same_rows_and_seed_give_the_same_bytes_in_any_format(tmp_path, capfd):
    lines = write_rows(tmp_path / "rows.jsonl", ROWS)
    packed = tmp_path / "other name.GZ"
    packed.write_bytes(gzip.compress(lines.read_bytes()))
    flat = [
        {"Label": row["label"], "ID": row["id"], "T.TEXT": row["views"]["t"]["text"]}
        | {f"N.{k}": f"{v:g}".replace(".", ",") for k, v in reversed(row["views"]["n"].items())}
        for row in ROWS
    ]
    table = write_table(tmp_path / "saved.CSV", flat, delimiter=";")
    results = []
    for index, (file, seed) in enumerate([(lines, 0), (packed, 0), (table, 0), (lines, 1)]):
        out = tmp_path / f"out{index}"
        assert run(capfd, "replay", file, "--budget", 20, "--seed", seed, "--out", out).status == 0
        results.append(contents(out))
    # Another process has another hash seed, and reads from a pipe.
    command = [sys.executable, "-m", "streamal", "replay", "-", "--budget", "20", "--out", out]
    subprocess.run(command, input=lines.read_bytes(), check=True, capture_output=True)
    assert results[0] == results[1] == results[2] == contents(out)
    assert results[3]["requests.jsonl"] != results[0]["requests.jsonl"]


def test_flat_columns_need_only_flags_and_the_model_remembers_them(tmp_path, capfd):
    flat = [
        {"Key": r["id"], **r["views"], "email": "secret@example.com", "verdict": r["label"]}
        for r in text_stream(200)
    ]
    file, out = write_table(tmp_path / "flat.csv", flat), tmp_path / "out"
    words = ["replay", file, "--budget", "10%", "--out", out]
    assert "--view a=" in run(capfd, *words).err
    words += ["--view", "short=title", "--view", "long=body", "--id-field", "key"]
    assert "--label-field" in run(capfd, *words).err
    assert run(capfd, *words, "--label-field", "verdict").status == 0
    assert not any(b"secret" in content for content in contents(out).values())
    first = json.loads(run(capfd, "predict", out / "model.npz", file).out.splitlines()[0])
    assert (first["id"], set(first["views"])) == ("e0", {"short", "long"})


def test_flags_override_the_settings_file(tmp_path, capfd):
    config, out = tmp_path / "settings.toml", tmp_path / "out"
    config.write_text('budget = "500/day"\ncost_per_answer = 0.5\nmiss_cost = {yes = 3}\n')
    words = ["replay", write_rows(tmp_path / "a", ROWS), "--config", config, "--out", out]
    assert "--budget 400" in run(capfd, *words).err
    assert run(capfd, *words, "--budget", 8).status == 0
    assert json.loads((out / "summary.json").read_text())["spend"] == 4


def test_with_no_label_bought_there_is_no_model_and_no_stale_one(tmp_path, capfd):
    file, out = write_rows(tmp_path / "a", ROWS[:50]), tmp_path / "out"
    assert "fewer labels" in run(capfd, "replay", file, "--budget", 1, "--out", out).err
    assert (out / "model.npz").exists()
    assert "no model" in run(capfd, "replay", file, "--budget", 0, "--out", out).err
    assert list(contents(out)) == FILES[1:]


def test_odd_rows_are_named(tmp_path, capfd):
    rows = [*ROWS[:50], ROWS[3], {**ROWS[60], "label": None}, {**ROWS[61], "label": "yes."}, [1]]
    words = ["replay", write_rows(tmp_path / "a", rows), "--budget", 5]
    stopped = run(capfd, *words)
    assert (stopped.status, stopped.out) == (1, "")
    assert "line 54" in stopped.err
    done = run(capfd, *words, "--skip-bad-rows")
    assert done.status == 0
    for note in ("line 54", "again in 1 row (line 51)", "no label in 1 row (line 52)", "'yes.'"):
        assert note in done.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("replay rows", "budget"),
        ("replay rows --budget lots", "'lots' is not a budget"),
        ("replay rows --budget=-5", "'-5' is not a budget"),
        ("replay rows --budget 5 --strategy best", "strategy"),
        ("replay rows --budget 5 --seed x", "--seed"),
        ("replay rows --budget 5 --seed=-1", "seed"),
        ("replay rows --budget 5 --answer-delay=-1", "--answer-delay"),
        ("replay rows --budget 5 --view a=x", "give it twice"),
        ("replay rows --budget 5 --out rows", "rows: File exists"),
        ("replay rows --budget 5 --config none.toml", "none.toml"),
        ("replay rows --budget 5 --repeats doubling", "budget"),
        ("replay rows --budget 50 --compare", "at least 100 labelled rows"),
        ("replay rows --budgte 5", "--budgte"),
        ("replay none --budget 5", "none: No such file"),
        ("replay . --budget 5", "Is a directory"),
        ("replay", "FILE"),
        ("predict none rows", "cannot read the model none"),
        ("predict rows rows", "not a streamal model"),
        ("simulate --rate 0", "--rate"),
    ],
)
def test_a_mistake_gives_one_line_and_a_status(tmp_path, capfd, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "rows", ROWS[:30])
    done = run(capfd, *words.split())
    assert done.status != 0
    assert done.err.count("\n") == 1
    assert message in done.err


@pytest.mark.parametrize("is_installed", [True, False])
def test_the_hint_asks_for_the_extra_only_if_it_is_missing(
    tmp_path, capfd, monkeypatch, is_installed
):
    monkeypatch.setattr("streamal.cli.replay.find_spec", lambda _: is_installed)
    done = run(capfd, "replay", write_rows(tmp_path / "a", ROWS[:30]), "--budget", 5)
    assert ("install the extra" in done.err) != is_installed


def test_an_audit_of_few_draws_gives_no_estimate_to_misread():
    def printed(samples, **error):
        counts = dict.fromkeys(("events", "answers", "budget", "spend"), 9)
        audit = {"samples": samples, "from_event": 3, "error": error}
        return "\n".join(describe({**counts, "requests": {}, "stopped": None, "audit": audit}))

    assert "error: 0% to 98%, by 1 draw: too few" in printed(1, estimate=0, lower=0, upper=0.98)
    assert "error: 9.0% (5.0% to 15.0%)" in printed(200, estimate=0.09, lower=0.05, upper=0.15)


def test_rows_that_came_before_the_first_model_are_told_from_mistakes(tmp_path, capfd):
    file = write_rows(tmp_path / "a", ROWS[:200])
    done = run(capfd, "replay", file, "--budget", 5, "--strategy", "contention-agreement")
    assert "40 had no prediction" in done.out
