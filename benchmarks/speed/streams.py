"""The events that are timed. An event's id ends in its class, for the labeller to read."""

import gzip
import itertools
import json
import random
import re
from pydoc_data.topics import topics

import msgspec

from streamal.replay.synthetic import numeric_stream

CLASSES = ["no", "yes"]
DISTINCT = 40_000  # more than any cache in streamal holds


def numeric():
    """Two views of 20 named numbers."""
    for row in numeric_stream(DISTINCT, classes=CLASSES, features=20):
        views = row["views"].items()
        yield {v: {f"{v[0]}{k}": x for k, x in view.items()} for v, view in views}, row["label"]


def reviews(data):
    """The titles and texts of real clothing reviews."""
    with gzip.open(data / "clothing_reviews.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [(row["views"], CLASSES[row["label"] == rows[0]["label"]]) for row in rows]


def manual():
    """A title and four sentences from one topic of Python's manual, whose half is the class."""
    rng = random.Random(0)
    pages = [re.findall(r"[A-Z][^.]{40,200}\.", " ".join(t.split())) for t in topics.values()]
    pages = [page for page in pages if len(page) >= 10]
    for _ in range(DISTINCT):
        (number,) = rng.choices(range(len(pages)), list(map(len, pages)))
        title, *body = rng.sample(pages[number], 5)
        yield {"title": " ".join(title.split()[:6]), "body": " ".join(body)}, CLASSES[number % 2]


def repeated(rows, count):
    """`count` records that go round the rows, each with an id of its own."""
    encoded = [(msgspec.json.encode(views), label.encode()) for views, label in rows]
    for number, (views, label) in zip(range(count), itertools.cycle(encoded)):
        yield b'{"id":"%d-%b","views":%b}' % (number, label, views)


def ever_new(count):
    """Events whose words, categories and sparse keys are replaced as the stream goes on."""
    rng = random.Random(0)
    for number in range(count):
        era, label = number // 5000, rng.getrandbits(1)
        words = " ".join(f"w{era + rng.getrandbits(7):x}x{k}" for k in range(6))
        views = {
            "title": f"{words} sign{label}{rng.getrandbits(3)} u{number:x}",
            "account": {
                "shop": f"s{era + rng.getrandbits(4)}",
                f"tag{era + rng.getrandbits(5)}": 1,
                "score": round(rng.gauss(label, 1), 3),
            },
        }
        yield msgspec.json.encode({"id": f"{number}-{CLASSES[label]}", "views": views})
