"""Store a sample of each format at its present version: `python -m tests.engine.samples.write`.

Run it when a version rises. The samples of released versions stay as they are, for ever.
"""

import json
from pathlib import Path

from streamal.engine import inputs, ledger, stored
from streamal.learn import model
from streamal.records import Event
from streamal.replay.driver import replay
from streamal.replay.synthetic import numeric_stream, text_stream
from tests.engine.rig import DAY, START, Rig

HERE = Path(__file__).parent
TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"
MODELS = {
    "kernel": {"text_model": TEXT_MODEL},
    "student": {"text_model": TEXT_MODEL, "text_student": True},
    "river": {"learner": "naive_bayes.GaussianNB"},
}


def history():
    """A short life in which every kind of entry is written."""
    rig = Rig(budget=["30%", "1000/day"], audit_share=0.3, cost_per_answer=0.25, repeats="off")
    rig.run(5, size=10)
    skipped, withdrawn, _expired = rig.feed(10)
    rig.answer(skipped, None)
    rig.answer(withdrawn, labeller="bob")
    for command in (
        inputs.ImportLabel(Event("imported", {"left": [0, 0, 0]}, {"note": "å"}), "ham", "cy"),
        inputs.ForgetEvent(rig.sent[0].event_id),
        inputs.ForgetLabeller("bob", rig.now + 1),
    ):
        rig.trainer.command(command, rig.now)
    rig.step(4 * DAY)
    rig.feed(10)
    rig.trainer.command(inputs.Pause(), rig.now)
    rig.step()
    for entry in (
        ledger.Drifted(START, 5),
        ledger.Stopped(START, "met"),
        ledger.Stopped(START, None),
    ):
        rig.ledger.append(ledger.encode_entry(entry))
    rig.restart()
    rig.trainer.receive(rig.summarise(rig.events(3)), rig.now)
    rig.commit(rig.trainer.step(rig.now, save_positions=True))
    return rig


def write_models():
    """Each kind of model, on text, numbers and categories, and what it says of a few events."""
    pairs = zip(numeric_stream(44, features=2), text_stream(44, words=6), strict=True)
    rows = [
        text | {"views": text["views"] | {"body": {"shop": "a", **row["views"]["left"]}}}
        for row, text in pairs
    ]
    probes = [Event(row["id"], row["views"]) for row in rows[-4:]]
    expected = {"views": [event.views for event in probes], "probabilities": {}}
    for kind, settings in MODELS.items():
        made, name = replay(rows[:-4], 12, **settings).model, f"model-{model.FORMAT}-{kind}.npz"
        made.save(HERE / name)
        expected["probabilities"][name] = made.score(probes).probabilities.tolist()
    (HERE / f"models-{model.FORMAT}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_models()
    rig = history()
    (HERE / f"ledger-{ledger.FORMAT}.jsonl").write_bytes(b"\n".join(rig.ledger) + b"\n")
    examples = b"\n".join(rig.examples.values()) + b"\n"
    (HERE / f"examples-{stored.EXAMPLE_FORMAT}.jsonl").write_bytes(examples)
    (HERE / f"checkpoint-{stored.CHECKPOINT_FORMAT}.bin").write_bytes(rig.trainer.checkpoint())
    print(rig.trainer.status(rig.now))
