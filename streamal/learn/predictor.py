"""The default method's fitted model, in three parts that change at three rates.

`base` is the encoder, which is learnt again as the stream moves. `stage` is redone whenever the
labels have grown by a few percent. `head` follows every answer.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Struct

from streamal.learn.calibration import softmax
from streamal.learn.forest import Forest
from streamal.learn.packing import pack, unpack
from streamal.learn.protocol import Beliefs, Predictor, ViewNames
from streamal.learn.readout import Readout
from streamal.learn.students import Students
from streamal.records import Event, Floats
from streamal.views.encoder import Encoder
from streamal.views.features import TABLE, Features
from streamal.views.pieces import by_count

_CHUNK = 1024  # keeps a kernel matrix within the processor's cache, and memory flat
VIEW_SHARPNESS = 6.0
# By the identity of their bytes, which they keep alive.
_PARTS_IN_USE: WeakValueDictionary[tuple[type, int], Any] = WeakValueDictionary()


class _LargePart(Struct, frozen=True, dict=True, weakref=True):
    @cached_property
    def packed(self) -> bytes:
        """As a part of the model."""
        return pack(self)

    @classmethod
    def of(cls, packed: bytes) -> Self:
        """Undo `packed`. The two forms then share their memory, and so do trainer and scorer."""
        part: Self | None = _PARTS_IN_USE.get((cls, id(packed)))
        if part is None:
            part = unpack(packed, cls)
            vars(part)["packed"] = packed
            _PARTS_IN_USE[cls, id(packed)] = part
        return part


class Base(_LargePart, frozen=True):
    """What is learnt without labels."""

    encoder: Encoder


class Teacher(Struct, frozen=True):
    """What the Gaussian process is combined with."""

    lenses: dict[str, Floats]
    bulk: Readout  # fitted to the labels that are too old for the process
    forest: Forest | None

    def score(self, features: Features, head: "Head") -> Floats:
        """Class scores from the labels alone."""
        scores = self.bulk.apply(features) + head.process.apply(features)
        if self.forest and head.forest_share:
            trees = self.forest.predict(features[TABLE]) - np.float32(1 / scores.shape[1])
            scores += head.forest_share * (trees - scores)
        return scores


class Stage(_LargePart, frozen=True):
    """What is too dear to redo for each answer."""

    teacher: Teacher
    students: Students
    bag_share: float  # of the served scores, for the views' students together
    table_share: float  # likewise for the joint student
    stand_in_shares: Floats  # likewise for one view's student, where the other view is missing
    offsets: Floats  # added to the logits


class Head(Struct, frozen=True):
    """What every answer changes."""

    process: Readout
    forest_share: float
    sharpness: float


@dataclass(frozen=True)
class KernelPredictor:
    """Serves the default method's model."""

    kind: ClassVar[str] = "kernel"

    base: Base
    stage: Stage
    head: Head

    def predict(self, events: Sequence[Event], views: ViewNames) -> Beliefs:
        """The full model."""
        return _join(map(self._believe, self._encode(events, views, full=True)))

    def believe(self, features: Features) -> Beliefs:
        """`predict`, for events that are already encoded."""
        return _join(self._believe(features.take(rows)) for rows in by_count(len(features), _CHUNK))

    def screen(self, events: Sequence[Event], views: ViewNames) -> Beliefs:
        """The views' students alone."""
        return _join(map(self._guess, self._encode(events, views, full=False)))

    def logits(self, features: Features, taught: Floats, by_view: Floats) -> Floats:
        """Mix the teacher's scores with the students'."""
        stage, students = self.stage, self.stage.students
        scores = (1 - stage.bag_share - stage.table_share) * taught
        scores += stage.bag_share * (students.shares + students.gains[2] * by_view.sum(0))
        if stage.table_share:
            scores += stage.table_share * (students.shares + students.joint.apply(features))
        for side in () if features.present.all() else (0, 1):
            alone = features.present[:, side] & ~features.present[:, 1 - side]
            stand_in = students.shares + students.gains[side] * by_view[side, alone]
            scores[alone] += stage.stand_in_shares[side] * (stand_in - scores[alone])
        return self.head.sharpness * scores + stage.offsets

    def parts(self) -> dict[str, bytes]:
        """The three parts."""
        return {"base": self.base.packed, "stage": self.stage.packed, "head": pack(self.head)}

    def _encode(
        self, events: Sequence[Event], views: ViewNames, *, full: bool
    ) -> Iterator[Features]:
        for rows in by_count(len(events), _CHUNK):
            yield self.base.encoder.encode(events[rows], views, full=full)

    def _guess(self, features: Features) -> Beliefs:
        students, present = self.stage.students, features.present
        by_view = students.by_view(features.through(self.stage.teacher.lenses))
        gain = np.where(present[:, 0] & present[:, 1], students.gains[2], 1).astype(np.float32)
        joint = students.shares + gain[:, None] * (by_view[0] + by_view[1])
        return Beliefs(softmax(VIEW_SHARPNESS * joint), self._views(by_view), present)

    def _believe(self, features: Features) -> Beliefs:
        features = features.through(self.stage.teacher.lenses)
        by_view = self.stage.students.by_view(features)
        logits = self.logits(features, self.stage.teacher.score(features, self.head), by_view)
        return Beliefs(softmax(logits), self._views(by_view), features.present)

    def _views(self, by_view: Floats) -> Floats:
        students = self.stage.students
        gains = np.array(students.gains[:2], np.float32)[:, None, None]
        return softmax(VIEW_SHARPNESS * (students.shares + gains * by_view))


def load_predictor(parts: Mapping[str, bytes], previous: Predictor | None) -> KernelPredictor:
    """Undo `parts`, reusing those that `previous` has."""
    known = previous if isinstance(previous, KernelPredictor) else None
    known = known if known and known.base.packed == parts["base"] else None
    base = known.base if known else Base.of(parts["base"])
    if known and known.stage.packed == parts["stage"]:
        stage = known.stage
    else:
        stage = Stage.of(parts["stage"])
        if stage.teacher.forest:
            stage.teacher.forest.check(len(base.encoder.sides_of_columns))
    return KernelPredictor(base, stage, unpack(parts["head"], Head))


def _join(chunks: Iterable[Beliefs]) -> Beliefs:
    joint, views, present = zip(*chunks, strict=True)
    return Beliefs(np.concatenate(joint), np.concatenate(views, 1), np.concatenate(present))
