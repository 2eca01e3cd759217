"""The most memory that `run` ever holds, on events that are each heavy in a different way.

The last line is JSON, in megabytes.
"""

import argparse
import json
from functools import partial

import numpy as np

from benchmarks.speed import stage, streams
from tests.broker import Cluster

BACKLOG_EVENTS, BACKLOG_BYTES = 100_000, 600_000_000
DISTINCT_EVENTS, DISTINCT_BYTES = 15_000, 50_000_000
TERMS = 50_000  # enough to fill any vocabulary


def terms(rng, label, count):
    """Terms by Zipf's law. One in ten is moved by the class."""
    ranks = (TERMS ** rng.random(count)).astype(int)
    return (ranks + 97 * label * (rng.random(count) < 0.1)).tolist()


def words(count, rng, label):
    return " ".join(f"w{term:x}" for term in terms(rng, label, count))


def characters(count, rng, label):
    """A script without spaces."""
    return "".join(chr(0x4E00 + term % 5000) for term in terms(rng, label, count))


def counts(count, rng, label):
    return {f"k{term}": 1 + term % 3 for term in terms(rng, label, count)}


def array(count, rng, label):
    values = rng.standard_normal(count)
    values[label % count :: 50] += 1
    return values.round(4).tolist()


def named(count, rng, label):
    return {f"f{index}": value for index, value in enumerate(array(count, rng, label))}


def pixels(count, rng, label):
    """Mostly zeros, so that the JSON is small for the numbers that it holds."""
    return [max(0, round(4 * value) - 2) for value in array(count, rng, label)]


# name: the number of classes, and how to make each view
CASES = {
    "text": (2, partial(words, 10), partial(words, 100)),
    "text-50-classes": (50, partial(words, 10), partial(words, 100)),
    "long-text": (2, partial(words, 100), partial(words, 1000)),
    "long-text-50-classes": (50, partial(words, 100), partial(words, 1000)),
    "huge-text": (2, partial(words, 100), partial(words, 20_000)),
    "chinese": (2, partial(characters, 100), partial(characters, 1500)),
    "sparse": (2, partial(counts, 200), partial(counts, 200)),
    "embeddings": (2, partial(array, 768), partial(array, 768)),
    "pixels": (10, partial(pixels, 1000), partial(pixels, 1000)),
    "wide": (2, partial(named, 1000), partial(named, 1000)),
    "wide-50-classes": (50, partial(named, 1000), partial(named, 1000)),
    "mixed-50-classes": (50, partial(words, 300), partial(named, 200)),
    "text-and-embedding-50-classes": (50, partial(words, 1000), partial(array, 1536)),
}


def fill(broker, case):
    classes, first, second = CASES[case]
    rng = np.random.default_rng(0)

    def row():
        label = int(rng.integers(classes))
        return {"a": first(rng, label), "b": second(rng, label)}, f"c{label}"

    size = len(next(streams.repeated([row()], 1)))
    rows = [row() for _ in range(min(DISTINCT_EVENTS, DISTINCT_BYTES // size))]
    return stage.fill(broker, streams.repeated(rows, min(BACKLOG_EVENTS, BACKLOG_BYTES // size)))


def measure(filled, case, predictions):
    classes = [f"c{number}" for number in range(CASES[case][0])]
    return stage.ours(filled, classes=classes, publish_predictions=predictions)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--predictions", action="store_true", help="publish one for each event")
    options, peaks = parser.parse_args(), {}
    with Cluster() as cluster:
        for case in options.cases:
            filled = fill(cluster.bootstrap_servers, case)
            cost = measure(filled, case, options.predictions)
            peaks[case] = round(cost.megabytes)
            print(f"{case:30}{filled.events:8,} events   {peaks[case]} MB   {cost.labels} labels")
    print(json.dumps(peaks))


if __name__ == "__main__":
    main()
