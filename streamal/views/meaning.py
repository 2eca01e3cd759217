"""Dense features of a view's text, from a pretrained sentence model or from a student of it."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from scipy import sparse

from streamal.records import Floats
from streamal.views.algebra import Matrix, ridge, times_half, top_axes, unit_rows
from streamal.views.bag import MAX_TERMS, Vocabulary
from streamal.views.pretrained import load_embedder
from streamal.views.tokens import fold, tokenise

DIMENSIONS = 128
MAX_TEXTS = 2000  # each takes the model some milliseconds
STUDENT_PENALTY = 1.0


class Embedding(Struct, frozen=True, tag=True):
    """The model's own vectors, on their principal axes."""

    model: str
    centre: Floats
    axes: Floats

    def transform(self, texts: Sequence[str], bag: Matrix) -> Floats:
        """A row of length 1 for each text, or 0 for an empty one."""
        vectors = load_embedder(self.model).embed(texts)
        vectors[[not text for text in texts]] = self.centre
        return unit_rows((vectors - self.centre) @ self.axes)


class Student(Struct, frozen=True, tag=True):
    """A linear map of the bag that imitates an `Embedding`."""

    terms: Floats  # half precision

    def transform(self, texts: Sequence[str], bag: Matrix) -> Floats:
        """A row of length 1 for each text, or 0 for one with no known word."""
        return unit_rows(times_half(bag, self.terms))


Meaning = Embedding | Student


def learn_embedding(texts: Sequence[str], model: str) -> Embedding:
    """Find the axes along which the latest texts differ."""
    vectors = load_embedder(model).embed(texts[-MAX_TEXTS:])
    centre = vectors.mean(0)
    # A saved model must find a folder from any working directory.
    name = str(Path(model).resolve()) if Path(model).is_dir() else model
    return Embedding(name, centre, top_axes(vectors - centre, DIMENSIONS)[0])


def learn_student(
    teacher: Embedding, texts: Sequence[str], bag: Matrix, vocabulary: Vocabulary
) -> Student:
    """Start from each word's own vector, and regress what that leaves on the latest texts."""
    counts = Counter(word for text in texts for word in re.findall(r"\w+", fold(text)))
    words = [word for word, _ in counts.most_common(MAX_TERMS)]
    rows, slots = tokenise(words)
    columns = vocabulary.columns[slots].astype(np.intp) - 1
    rows, columns = rows[columns >= 0], columns[columns >= 0]
    used, rows = np.unique(rows, return_inverse=True)
    words = [words[row] for row in used.tolist()]
    often = np.array([counts[word] for word in words], np.float32)
    spelling = sparse.csr_array((often[rows], (columns, rows)), (bag.shape[1], len(words)))
    vectors = load_embedder(teacher.model).embed_words(words) @ teacher.axes
    vectors -= often @ vectors / max(1, often.sum())
    terms = unit_rows(spelling @ vectors)

    bag, texts = bag[-MAX_TEXTS:], texts[-MAX_TEXTS:]
    wanted, guessed = teacher.transform(texts, bag), bag @ terms
    gain = (guessed * wanted).sum() / ((guessed**2).sum() + 1e-9)
    terms = gain * terms + ridge(bag, wanted - gain * guessed, STUDENT_PENALTY)
    return Student(terms.astype(np.float16))
