"""From events to features: all that is learnt without labels."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from streamal.records import Event, Ints, View
from streamal.settings import Settings
from streamal.views.algebra import Matrix
from streamal.views.bag import Vocabulary, learn_vocabulary
from streamal.views.columns import views_of
from streamal.views.features import PRESENT, TABLE, Features
from streamal.views.inference import infer_layout
from streamal.views.layout import Layout
from streamal.views.meaning import Meaning, learn_embedding, learn_student
from streamal.views.table import Scaler, learn_scaler
from streamal.views.topics import MAX_EVENTS, Topics, learn_topics

BAGS = ("bag0", "bag1")
MEANINGS = ("meaning0", "meaning1")
LAYOUT_EVENTS = 1500  # enough to see every field that deserves a column
_CHUNK = 2000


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
        if len(events) > _CHUNK:
            chunks = (events[start : start + _CHUNK] for start in range(0, len(events), _CHUNK))
            return Features.stack([self.encode(chunk, views, full=full) for chunk in chunks])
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


def learn_encoder(events: Sequence[Event], views: Sequence[str], settings: Settings) -> Encoder:
    """Learn from unlabelled events, which are in order of arrival."""
    first, second = (_learn_side([e for e in events if v in e.views], v, settings) for v in views)
    plain = Encoder((first, second))
    if not any(len(side.vocabulary.slots) for side in plain.sides):
        return plain
    blocks = plain.encode(events[-MAX_EVENTS:], views, full=True).blocks
    return Encoder(plain.sides, learn_topics(_some(blocks, BAGS), _some(blocks, MEANINGS)))


def _learn_side(events: Sequence[Event], name: str, settings: Settings) -> ViewEncoder:
    values: list[View] = [event.views[name] for event in events]
    layout = infer_layout(values[:: -1 - len(values) // LAYOUT_EVENTS][::-1], settings.field_types)
    reading = layout.read(values)
    positions = np.array([event.position for event in events])
    vocabulary = learn_vocabulary(reading)
    meaning: Meaning | None = None
    if settings.text_model and len(vocabulary.slots) and any(reading.texts):
        meaning = teacher = learn_embedding(reading.texts, settings.text_model)
        if settings.text_student:
            bag = vocabulary.transform(reading)
            meaning = learn_student(teacher, reading.texts, bag, vocabulary)
    return ViewEncoder(layout, learn_scaler(reading, positions), vocabulary, meaning)


def _some(blocks: Mapping[str, Matrix], names: Sequence[str]) -> list[Matrix]:
    return [blocks[name] for name in names if name in blocks]
