"""What someone would write instead of running streamal: margin sampling with scikit-learn.

It is given every advantage that costs it no answer: features fitted on the whole stream, answers
with no delay, and the better of two classifiers, chosen in hindsight by the caller.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from streamal.records import NO_CLASS, Event, Floats, Ints

REFITS = 25
_MAX_DENSE_FEATURES = 500
_LARGEST = 1e30  # a forest works in 32 bits


def features(events: Sequence[Event]) -> Any:
    """One row for each event: TF-IDF of each text, scaled numbers, and one-hot categories."""
    texts: dict[str, list[str]] = defaultdict(lambda: [""] * len(events))
    tables: list[dict[str, float]] = [{"": 0.0} for _ in events]
    for row, event in enumerate(events):
        for name, value in _leaves("", event.views):
            if isinstance(value, str):
                texts[name][row] = value
            else:
                tables[row][name] = float(min(max(value, -_LARGEST), _LARGEST))
    words = []
    for name, column in texts.items():
        if any(" " in text for text in column) or not all(map(str.isascii, column)):
            words.append(_tf_idf(column))
        else:
            for table, text in zip(tables, column, strict=True):
                table[f"{name}={text}"] = 1.0
    numbers = DictVectorizer().fit_transform(tables)
    if numbers.shape[1] <= _MAX_DENSE_FEATURES or numbers.nnz > np.prod(numbers.shape) / 4:
        scaled = StandardScaler().fit_transform(numbers.toarray())
        if not words:
            return scaled
    else:
        scaled = MaxAbsScaler().fit_transform(numbers)
    # As long as a text's row, on average, so that neither kind drowns the other.
    block = sparse.csr_matrix(scaled)
    length = np.sqrt(block.multiply(block).sum() / len(events)) or 1
    return sparse.hstack([block / length, *words], "csr")


def classifiers(x: Any, *, noisy: bool) -> list[Any]:
    """The usual first choices for such features."""
    looseness = (100 if sparse.issparse(x) else 1) / (20 if noisy else 1)
    linear = LogisticRegression(C=looseness, tol=1e-3, max_iter=300)
    return [linear] if sparse.issparse(x) else [linear, RandomForestClassifier(50, random_state=0)]


def sample_by_margin(
    classifier: Any,
    stream: Any,
    held_out: Any,
    ask: Callable[[int], int],
    answers: Ints,
    costs: Floats,
) -> Iterator[Ints]:
    """Spend evenly on the most doubtful rows so far; give the held-out labels at each `answers`.

    `ask` pays for the label of a row of the stream, and gives NO_CLASS for a skip.
    """
    budget, rows = int(answers[-1]), stream.shape[0]
    labels: dict[int, int] = {}
    stakes = _fit(classifier, stream, labels, costs)
    for spent in np.union1d(answers, np.linspace(0, budget, REFITS - len(answers)).astype(int)[1:]):
        seen = np.setdiff1d(np.arange(max(spent, spent * rows // budget)), list(labels))
        if spent > len(labels):
            ranked = np.sort(stakes(stream[seen]), 1)
            doubtful = seen[np.argsort(ranked[:, -1] - ranked[:, -2], kind="stable")]
            labels |= {row: ask(row) for row in doubtful[: spent - len(labels)].tolist()}
            stakes = _fit(classifier, stream, labels, costs)
        if spent in answers:
            yield stakes(held_out).argmax(1)


def _fit(classifier: Any, x: Any, labels: dict[int, int], costs: Floats) -> Callable[[Any], Floats]:
    """The function that gives each class's probability times its miss cost."""
    rows = [row for row, label in labels.items() if label != NO_CLASS]
    known = sorted({labels[row] for row in rows})
    # A word that no labelled row has gets no weight, and would only slow the fit.
    columns = np.union1d(x[rows].indices, [0]) if sparse.issparse(x) else slice(None)
    if len(known) > 1:
        classifier.fit(x[rows][:, columns], [labels[row] for row in rows])

    def stakes(part: Any) -> Floats:
        chances = np.zeros((part.shape[0], len(costs)))
        chances[:, known] = classifier.predict_proba(part[:, columns]) if len(known) > 1 else 1
        return chances * costs

    return stakes


def _tf_idf(texts: list[str]) -> Any:
    if any(" " in text for text in texts):
        return TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+|^\W").fit_transform(texts)
    return TfidfVectorizer(sublinear_tf=True, analyzer="char", ngram_range=(1, 2)).fit_transform(
        texts
    )


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            is_tag = isinstance(value, list) and isinstance(item, str)
            yield from [(f"{path}={item}", 1)] if is_tag else _leaves(f"{path}/{key}", item)
    elif value is not None:
        yield path, value
