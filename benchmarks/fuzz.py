"""Fuzz every decoder of outside bytes, and score whatever is accepted.

    python -m benchmarks.fuzz [libFuzzer's options]

Anything but a clean refusal is a crash, and a record that takes 10 s is a hang.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import msgspec
import numpy as np

with atheris.instrument_imports(include=["streamal"]):
    from streamal.engine.answers import read_answer
    from streamal.engine.inputs import ImportLabel
    from streamal.engine.ledger import decode_entry
    from streamal.engine.predictions import predictions
    from streamal.engine.stored import decode_example, encode_example
    from streamal.errors import StreamalError
    from streamal.records import Kept
    from streamal.replay.driver import replay
    from streamal.replay.synthetic import numeric_stream, text_stream
    from streamal.service.envelopes import open_command, open_summary, seal
    from streamal.views.events import EventReader
    from streamal.views.shapes import Shape, Shaped
    from tests.engine.rig import Rig, settings

RECORDS_PER_TRAINER = 5000
PLAIN = EventReader(settings())
MAPPED = EventReader(
    settings(
        views={"left": ["a.b:number", "c:category"], "right": ["d:text", "e.0"]},
        id_field="key.id",
        show_fields=["c"],
    )
)
FLAT = EventReader(settings(views={"left": ["x0", "c"], "right": ["d"]}))
SHAPES = [
    Shape(PLAIN, b'{"views": {"left": {"x0": 1.5, "x1": 2}, "right": [0]}}'),
    Shape(FLAT, b'{"x0": 1.5, "c": "k", "d": "text"}'),
]


def stored(event):
    return decode_example(encode_example(Kept.of(event))).open()


def mixed_model():
    pairs = zip(numeric_stream(300, features=3), text_stream(300), strict=True)
    rows = [
        row | {"views": {"left": row["views"]["left"] | {"c": "k"}, "right": text["views"]["body"]}}
        for row, text in pairs
    ]
    return replay(rows, 40).model


class Target:
    def __init__(self):
        self.model, self.records = mixed_model(), 0
        self.renew()

    def renew(self):
        self.rig = Rig()
        self.requests = self.rig.feed(50)

    def seeds(self):
        event = {"id": "e", "views": {"left": {"x0": 1.5, "c": "k", "n": [None]}, "right": "a 語"}}
        plain = PLAIN.from_object(event, "")
        objects = [
            event,
            {"id": 1, "views": {"left": {"x0": 1.5, "x1": None}, "right": [1, 2e9]}},
            {"id": "m", "x0": 2, "c": None, "d": "text", "other": {}},
            {"key": {"id": 1}, "a": {"b": "2"}, "c": 3, "d": "text", "e": [[1e300]]},
            {"request_id": self.requests[0].request_id, "label": "ham", "labeller": "a"},
            {"event_id": self.requests[0].event_id, "label": None},
            {"event": event, "label": "spam"},
        ]
        sealed = map(seal, [ImportLabel(plain, "ham"), self.rig.summarise(self.rig.events(1))])
        return [*map(msgspec.json.encode, objects), *sealed, *self.rig.ledger[:6]]

    def __call__(self, raw):
        for shape in SHAPES:
            if all(rows := shape.decode([raw])):
                events = Shaped(shape, rows, ["fallback"], {})
                assert np.isfinite(self.model.screen(events).probabilities).all()
                assert stored(events[0]) == events[0]
        for reader in (PLAIN, MAPPED):
            with suppress(StreamalError):
                event = stored(reader.read(raw, "fallback"))
                (prediction,) = predictions(self.model, [event])
                assert np.isclose(sum(prediction.probabilities.values()), 1, atol=1e-3)
                self.model.screen([event])
        trainer, now = self.rig.trainer, self.rig.now
        for take in (
            lambda: trainer.answer(read_answer(raw), now),
            lambda: trainer.command(open_command(raw), now),
            lambda: open_summary(raw),
            lambda: decode_entry(raw),
        ):
            with suppress(StreamalError):
                take()
        self.records += 1
        if self.records % RECORDS_PER_TRAINER == 0:
            self.rig.step()  # learns from all that was accepted
            self.renew()


def main():
    target = Target()
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(target.seeds()):
            (Path(corpus) / str(number)).write_bytes(seed)
        limits = ["-max_total_time=600", "-timeout=10", "-rss_limit_mb=1024", "-max_len=2048"]
        atheris.Setup([sys.argv[0], corpus, *limits, *sys.argv[1:]], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
