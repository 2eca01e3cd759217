"""Streams that are easy but for one trait. Default settings must learn each of them."""

import random
from statistics import fmean

import pytest

from streamal.replay.driver import replay
from streamal.replay.synthetic import numeric_stream, text_stream

EVENTS, ANSWERS, JUDGED = 4000, 300, 600


def numbers(**options):
    return list(numeric_stream(EVENTS, **{"separation": 4.5, "features": 6, **options}))


def changed(rows, change):
    rng = random.Random(0)
    for index, row in enumerate(rows):
        change(row["views"], index, rng)
    return rows


def timestamp(views, index, rng):
    views["left"]["at"] = 1.8e12 + 1000 * index + rng.randrange(5000)
    views["right"]["day"] = f"2027-01-04T10:{index // 100:02}:{index % 60:02}Z"


def unique_token(views, index, rng):
    views["left"]["trace"] = f"{rng.getrandbits(64):x}"
    views["right"]["serial"] = rng.getrandbits(48)


def nulls_and_huge_values(views, index, rng):
    for view in views.values():
        for key in view:
            if (chance := rng.random()) < 0.1:
                view[key] = None if chance < 0.08 else rng.choice([1e300, -1e18, 10**40])


def starts_to_vary(views, index, rng):
    views["left"]["quiet"] = 0 if index < 2500 else rng.gauss(0, 1e4)


def useless_view(views, index, rng):
    views["right"] = [rng.gauss(0, 1) for _ in range(150)]


def useless_text_view(views, index, rng):
    views["right"] = " ".join(f"word{rng.randrange(3000)}" for _ in range(40))


def often_missing_view(views, index, rng):
    if rng.random() < 0.6:
        del views[rng.choice(["left", "right"])]


def view_that_stops(views, index, rng):
    if index > 2000:
        del views["left"]


def one_view(views, index, rng):
    del views["right"]


def copied_view(views, index, rng):
    views["right"] = views["left"]


def late(rows, label, start):
    """The class first appears at `start`."""
    early = [row for row in rows if row["label"] != label][:start]
    taken = {row["id"] for row in early}
    later = [row for row in rows[::-1] if row["id"] not in taken]
    return early + later[: EVENTS - start]


def in_han(rows):
    """Each word becomes two characters, with no spaces."""
    codes = {}
    for row in rows:
        for name, text in row["views"].items():
            indices = (codes.setdefault(word, len(codes)) for word in text.split())
            row["views"][name] = "".join(chr(0x4E00 + n % 97) + chr(0x5E00 + n) for n in indices)
    return rows


def small_integers():
    rng = random.Random(0)
    for index in range(EVENTS):
        left, right = ([rng.randrange(3) for _ in range(8)] for _ in range(2))
        label = (left[0] == 1) != (right[0] > 0 and right[1] > 0)
        yield {"id": str(index), "views": {"left": left, "right": right}, "label": str(label)}


TRAITS = [timestamp, unique_token, nulls_and_huge_values, starts_to_vary, useless_view]
TRAITS += [useless_text_view, often_missing_view, view_that_stops, one_view, copied_view]
STREAMS = {trait.__name__: lambda trait=trait: changed(numbers(), trait) for trait in TRAITS} | {
    "one_class_for_long": lambda: late(list(numeric_stream(9000, separation=4.5)), "yes", 2500),
    "late_class": lambda: late(list(numeric_stream(9000, classes="abc", separation=5)), "c", 2500),
    "flip": lambda: numbers(flip_at=2000),
    "flip_of_three": lambda: numbers(flip_at=2400, classes="abc", separation=6),
    "late_class_in_text": lambda: late(list(text_stream(9000, classes="abc")), "c", 2500),
    "text_without_spaces": lambda: in_han(list(text_stream(EVENTS))),
    "small_integers": lambda: list(small_integers()),
    "many_classes": lambda: numbers(classes=[f"c{n}" for n in range(30)], separation=7),
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_last_events_are_predicted_well(name):
    rows = STREAMS[name]()
    assert len(rows) == EVENTS
    predictions = replay(rows, ANSWERS).predictions
    pairs = zip(predictions[-JUDGED:], rows[-JUDGED:], strict=True)
    assert fmean(prediction.label != row["label"] for prediction, row in pairs) <= 0.06
