"""Write two-view streams from data that river and scikit-learn ship.

    python -m benchmarks.labels.held_out FOLDER

No default was tuned on them: they are there to confirm that the saving is general.
"""

import gzip
import json
import sys
from pathlib import Path

from river import datasets
from sklearn.datasets import load_breast_cancer, load_digits

PAGE_FEATURES = {"empty_server_form_handler", "popup_window", "request_from_other_domain"}
PAGE_FEATURES |= {"anchor_from_other_domain"}
COLOUR_WORDS = ("red", "green", "blue", "intensity", "value", "saturation", "hue")


def by_name(pairs, names, in_first):
    """Split each row's named features into two views."""
    for features, label in pairs:
        views = {name: {} for name in names}
        for key, value in features.items():
            views[names[not in_first(key)]][key] = value
        yield views, label


def digits():
    data = load_digits()
    for image, label in zip(data.images.astype(int), data.target, strict=True):
        yield {"left": image[:, :4].ravel().tolist(), "right": image[:, 4:].ravel().tolist()}, label


def breast_cancer():
    data = load_breast_cancer()
    names = data.feature_names.tolist()
    rows = (dict(zip(names, row, strict=True)) for row in data.data.tolist())
    return by_name(
        zip(rows, data.target_names[data.target], strict=True),
        ("size", "shape"),
        lambda key: any(word in key for word in ("radius", "perimeter", "area")),
    )


STREAMS = {
    "bananas": lambda: by_name(datasets.Bananas(), ("x", "y"), lambda key: key == "1"),
    "breast_cancer": breast_cancer,
    "digits": digits,
    "phishing": lambda: by_name(
        datasets.Phishing(), ("page", "address"), PAGE_FEATURES.__contains__
    ),
    "segments": lambda: by_name(
        datasets.ImageSegments(),
        ("colour", "shape"),
        lambda key: any(word in key.split("-")[0] for word in COLOUR_WORDS),
    ),
    "shuttle": lambda: by_name(
        datasets.Shuttle().take(11_500), ("first", "last"), lambda key: key < "f5"
    ),
}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, stream in STREAMS.items():
        with gzip.open(folder / f"{name}.jsonl.gz", "wt", encoding="utf-8") as lines:
            for index, (views, label) in enumerate(stream()):
                row = {"id": f"{name}-{index}", "views": views, "label": str(label).lower()}
                print(json.dumps(row), file=lines)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
