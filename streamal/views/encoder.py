"""From events to features: all that is learnt without labels."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from scipy import sparse

from streamal.records import Event, Ints, Kept
from streamal.settings import Settings
from streamal.views.algebra import Matrix
from streamal.views.bag import Vocabulary, learn_vocabulary
from streamal.views.columns import views_of
from streamal.views.features import PRESENT, TABLE, Features
from streamal.views.inference import infer_layout
from streamal.views.layout import Layout
from streamal.views.meaning import Meaning, learn_embedding, learn_student
from streamal.views.pieces import opened
from streamal.views.table import Scaler, learn_scaler
from streamal.views.topics import MAX_EVENTS, Topics, learn_topics

BAGS = ("bag0", "bag1")
MEANINGS = ("meaning0", "meaning1")
LAYOUT_EVENTS = 1500  # enough to see every field that deserves a column


class ViewEncoder(Struct, frozen=True):
    """One view's fields, and the scales of its table and its bag."""

    layout: Layout
    scaler: Scaler
    vocabulary: Vocabulary
    meaning: Meaning | None = None


class Encoder(Struct, frozen=True):
    """Makes the blocks of features. A block that no event of the sample had is left out."""

    sides: tuple[ViewEncoder, ViewEncoder]
    topics: Topics | None = None

    @property
    def sides_of_columns(self) -> Ints:
        """The view, 0 or 1, that each column of the table comes from."""
        return np.repeat([0, 1], [len(side.scaler.scales) for side in self.sides])

    def encode(self, events: Sequence[Event], views: Sequence[str], *, full: bool) -> Features:
        """The table and the bags and, if `full`, the dearer blocks that are made from them."""
        blocks: dict[str, Matrix] = {PRESENT: np.empty((len(events), 2), bool)}
        tables = []
        for index, (name, side) in enumerate(zip(views, self.sides, strict=True)):
            reading = side.layout.read(views_of(events, name))
            blocks[PRESENT][:, index] = reading.present
            if len(side.scaler.scales):
                tables.append(side.scaler.transform(reading))
            if len(side.vocabulary.slots):
                blocks[BAGS[index]] = side.vocabulary.transform(reading)
                if full and side.meaning:
                    bag = blocks[BAGS[index]]
                    blocks[MEANINGS[index]] = side.meaning.transform(reading.texts, bag)
        if tables:
            blocks[TABLE] = np.hstack(tables)
        if full and self.topics:
            blocks |= self.topics.transform(_some(blocks, BAGS), _some(blocks, MEANINGS))
        return Features(blocks)


def learn_encoder(events: Sequence[Kept], views: Sequence[str], settings: Settings) -> Encoder:
    """Learn from unlabelled events, which are in order of arrival."""
    first, second = (_learn_side([e for e in events if v in e.views], v, settings) for v in views)
    plain = Encoder((first, second))
    if not any(len(side.vocabulary.slots) for side in plain.sides):
        return plain
    pieces = opened(events[-MAX_EVENTS:], Kept.open)
    blocks = Features.stack([plain.encode(piece, views, full=True) for piece in pieces]).blocks
    return Encoder(plain.sides, learn_topics(_some(blocks, BAGS), _some(blocks, MEANINGS)))


def _learn_side(events: Sequence[Kept], name: str, settings: Settings) -> ViewEncoder:
    spaced = events[:: -1 - len(events) // LAYOUT_EVENTS][::-1]
    layout = infer_layout((event.view(name) for event in spaced), settings.field_types)
    readings = list(map(layout.read, opened(events, lambda event: event.view(name))))
    texts = [text for reading in readings for text in reading.texts]
    positions = np.array([event.position for event in events])
    vocabulary = learn_vocabulary(readings)
    meaning: Meaning | None = None
    if settings.text_model and len(vocabulary.slots) and any(texts):
        meaning = teacher = learn_embedding(texts, settings.text_model)
        if settings.text_student:
            bag = sparse.vstack(list(map(vocabulary.transform, readings)), "csr")
            meaning = learn_student(teacher, texts, bag, vocabulary)
    return ViewEncoder(layout, learn_scaler(readings, positions), vocabulary, meaning)


def _some(blocks: Mapping[str, Matrix], names: Sequence[str]) -> list[Matrix]:
    return [blocks[name] for name in names if name in blocks]
