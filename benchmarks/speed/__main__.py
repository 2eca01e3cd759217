"""CPU for each event: streamal with its default settings, beside Quix Streams with river.

The last line is JSON. `numeric` and `text` are the peer's time divided by streamal's.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median

from benchmarks.speed import stage, streams
from streamal.records import Event
from streamal.replay.driver import replay
from streamal.views import pretrained
from tests.broker import Cluster

# Many, since the trainer's imports and first encoder come after the partitions, and so are counted.
EVENTS = {"numeric": 5_000_000, "text": 1_500_000}
TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"
PRETRAINED_EVENTS = 500


def show(title, *costs):
    cost = stage.Cost(*map(median, zip(*costs, strict=True)))
    rounds = ", ".join(f"{each.microseconds:.1f}" for each in costs)
    print(
        f"{title:38} {cost.microseconds:8.1f} us ({rounds}), {cost.megabytes:.0f} MB, "
        f"{cost.labels:.0f} labels",
        flush=True,
    )
    return cost.microseconds


def compare(title, filled, kind, rounds, predict=False):
    """Taking turns spreads any change in the machine's speed over both."""
    pairs = [
        (stage.peer(filled, kind, predict), stage.ours(filled, publish_predictions=predict))
        for _ in range(rounds)
    ]
    theirs, ours = zip(*pairs, strict=True)
    return round(show(f"{title}, peer", *theirs) / show(f"{title}, streamal", *ours), 2)


def with_text_model(rows, student):
    """The microseconds of a full prediction, with no broker: a backlog outruns the first model."""
    taught = [{"views": views, "label": label} for views, label in rows[:PRETRAINED_EVENTS]]
    model = replay(taught, 50, text_model=TEXT_MODEL, text_student=student).model
    events = [Event("", views) for views, _ in rows[-PRETRAINED_EVENTS:]]
    pretrained.load_embedder.cache_clear()  # and with it the texts that it has met
    model.score(events[:1])
    started = time.process_time()
    model.score(events)
    return 1e6 * (time.process_time() - started) / len(events)


def measure(broker, kind, rows, options):
    events = int(EVENTS[kind] * options.scale)
    filled = stage.fill(broker, streams.repeated(rows, events))
    figures = {kind: compare(kind, filled, kind, options.rounds)}
    if options.headline:
        return figures
    figures[f"{kind}_bare_us"] = round(stage.bare(filled), 2)
    fewer = stage.fill(broker, streams.repeated(rows, events // 5))
    figures[f"{kind}_predictions"] = compare(f"{kind} with predictions", fewer, kind, 1, True)
    if kind == "text":
        figures["text_student_us"] = round(with_text_model(rows, student=True), 1)
        figures["text_pretrained_us"] = round(with_text_model(rows, student=False))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder with clothing_reviews")
    parser.add_argument("--kinds", nargs="+", default=list(EVENTS), choices=EVENTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events")
    parser.add_argument("--headline", action="store_true", help="only `numeric` and `text`")
    options = parser.parse_args()
    prose = streams.reviews(options.data) if options.data else streams.manual()
    rows, figures = {"numeric": streams.numeric(), "text": prose}, {}
    with Cluster() as cluster:
        for kind in options.kinds:
            figures |= measure(cluster.bootstrap_servers, kind, list(rows[kind]), options)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
