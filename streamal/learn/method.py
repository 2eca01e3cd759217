"""The default method: when to redo what, so that each answer costs a bounded time.

- Every fit solves the Gaussian process on the latest labels, and weighs it against the forest.
- A *stage* comes when the labels have grown by a few percent. It regrows the forest, the lenses
  and the students, tunes the kernels, and regresses the labels that are too old for the process.
- The encoder is learnt again when the sample has grown or turned over.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from streamal.learn.cache import FeatureCache, encode_all
from streamal.learn.drift import is_moving
from streamal.learn.predictor import Base, KernelPredictor
from streamal.learn.process import Process
from streamal.learn.protocol import Beliefs, Example, Fit, Lesson, ViewNames
from streamal.learn.staging import Batch, Solution, Stager
from streamal.records import Floats, Kept
from streamal.settings import Settings
from streamal.views.encoder import learn_encoder
from streamal.views.features import TABLE
from streamal.views.pretrained import load_embedder

WINDOW = 1000  # labels in the Gaussian process, whose cost is their cube
STAGE_GROWTH = 0.1
ENCODER_GROWTH = 1.0
FORCED_ENCODER_GROWTH = 0.2
ENCODER_WAIT = 8000  # the most sampled events between two encoders, while labels are fewer
FILLED_EVENTS, FILLING_BYTES = 4000, 6_000_000
RESCORED_EVENTS = 1000  # roughly: those that a strategy looks at for each choice
CHANGE_LABELS = 250  # on each side of a suspected change
CHANGE_EVIDENCE = 2.0  # the log odds at which earlier labels are set aside


class KernelMethod:
    """Kernels, a forest and students over features that are learnt from the stream."""

    _base: Base
    _cache: FeatureCache
    _predictor: KernelPredictor | None
    _process: Process | None
    _staged_changes: int
    _staged_labels: int

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        if settings.text_model:
            load_embedder(settings.text_model)  # a wrong name must stop the start
        self._reset()

    def fit(self, lesson: Lesson, labels_changed: bool) -> Fit | None:
        """Do the work that is due."""
        self._update_encoder(lesson)
        changes = lesson.changes - self._staged_changes
        due = changes >= max(1, STAGE_GROWTH * self._staged_labels) or (lesson.force and changes)
        if self._predictor and not due and not labels_changed:
            return None
        self._process = None
        if self._update_horizon(lesson) or due or not self._predictor:
            self._predictor, solution = self._stage(lesson)
        else:
            window = self._batch(self._current(lesson, WINDOW))
            solution = self._stager.solve(self._predictor.stage.teacher, window, lesson.now)
            self._predictor = KernelPredictor(self._base, self._predictor.stage, solution.head)
        self._process = solution.process
        return Fit(self._predictor, solution.held_out)

    def erase(self, event_id: str) -> None:
        """Start afresh: the event may have shaped any part."""
        self._drop_features()
        self._reset()

    def beliefs(self, events: Sequence[Kept]) -> Beliefs | None:
        """The last fit's predictions for events that recur. None if that fit is out of date."""
        return self._predictor.believe(self._cache.get(events)) if self._predictor else None

    def covariance(self, lesson: Lesson, events: Sequence[Kept]) -> tuple[Floats, float]:
        """How the scores of events vary together, given the labels; and a label's own variance."""
        if not (self._predictor and self._process):
            self._update_encoder(lesson)
            features = self._stager.without_labels(self._cache.get(events), self._base.encoder)
            prior = Process(features.take(slice(0)), np.zeros(0, int), {})
            return prior.covariance(features, lesson.now), prior.noise
        features = self._cache.get(events).through(self._predictor.stage.teacher.lenses)
        return self._process.covariance(features, lesson.now), self._process.noise

    def _reset(self) -> None:
        self.moving = False  # whether the sample's features wander with time
        self._stager = Stager(self._settings)
        self._predictor = self._process = None
        self._views: ViewNames | None = None
        self._encoded_seen = 0
        self._encoded_drifts: Sequence[int] = ()
        self._staged_changes = self._staged_labels = 0
        self._verdicts: dict[int, bool] = {}  # whether each drift changed the concept, once sure
        self._horizon = 0

    def _update_encoder(self, lesson: Lesson) -> None:
        seen = max(lesson.seen, len(lesson.examples))
        growth = FORCED_ENCODER_GROWTH if lesson.force else ENCODER_GROWTH
        wait = min(growth * self._encoded_seen, max(ENCODER_WAIT, len(lesson.examples)))
        unchanged = lesson.views == self._views and lesson.drifts == self._encoded_drifts
        if not unchanged or seen - self._encoded_seen > wait:
            self._learn_encoder(lesson)
            self._views, self._encoded_seen = lesson.views, seen
            self._encoded_drifts = lesson.drifts
        labels, sampled = len(lesson.examples), len(lesson.sample)
        pool = 3 * sampled // 2  # with the candidates
        self._cache.useful = pool + min(labels, max(WINDOW, FILLED_EVENTS - sampled))
        self._cache.needed = min(pool, RESCORED_EVENTS) + min(labels, WINDOW)

    def _learn_encoder(self, lesson: Lesson) -> None:
        self._drop_features()  # first, since this is the trainer's peak of memory
        events = [*_latest_events(_filling(lesson)), *lesson.sample]
        self._base = Base.of(Base(learn_encoder(events, lesson.views, self._settings)).packed)
        encode = partial(self._base.encoder.encode, views=lesson.views, full=True)
        self._cache = FeatureCache(encode)

    def _drop_features(self) -> None:
        self._predictor = self._process = None
        if self._views:
            self._cache.clear()

    def _update_horizon(self, lesson: Lesson) -> bool:
        """Set aside the labels from before a drift, if later ones show that they mislead."""
        before, self._horizon = self._horizon, 0
        for position in reversed(lesson.drifts):
            if self._changed_at(position, lesson):
                self._horizon = position
                break
        return self._horizon != before

    def _changed_at(self, position: int, lesson: Lesson) -> bool:
        if position in self._verdicts:
            return self._verdicts[position]
        ordered = sorted(lesson.examples.values(), key=lambda example: example.position)
        cut = sum(example.position < position for example in ordered)
        start = max((other for other in lesson.drifts if other < position), default=0)
        end = min((other for other in lesson.drifts if other > position), default=np.inf)
        old = [e for e in ordered[max(0, cut - CHANGE_LABELS) : cut] if e.position >= start]
        new = [e for e in ordered[cut : cut + CHANGE_LABELS] if e.position < end]
        changed = False
        if old and new:
            evidence = self._stager.evidence(self._batch(old + new), self._base.encoder, position)
            changed = evidence > CHANGE_EVIDENCE
        if len(ordered) - cut >= CHANGE_LABELS:
            self._verdicts = {p: v for p, v in self._verdicts.items() if p in lesson.drifts}
            self._verdicts[position] = changed
        return changed

    def _stage(self, lesson: Lesson) -> tuple[KernelPredictor, Solution]:
        examples = self._current(lesson, None)
        older = examples[:-WINDOW]
        encode = partial(self._base.encoder.encode, views=lesson.views, full=False)
        bulk = Batch.of(older, encode_all(encode, older), len(self._settings.classes))
        met: list[Kept | Example] = [*_filling(lesson), *lesson.sample]
        events = [event for event in met if event.position >= self._horizon]
        events = events[-self._stager.sample_size(self._base.encoder) :]
        self.moving = self._is_moving(events)
        self._staged_changes, self._staged_labels = lesson.changes, len(examples)
        window = self._batch(examples[-WINDOW:])
        labelled = set(window.ids)
        both = [*(event for event in events if event.id not in labelled), *examples[-WINDOW:]]
        sample = [event.id for event in both], self._cache.get(both)
        return self._stager.stage(self._base, bulk, window, sample, lesson.now)

    def _is_moving(self, events: Sequence[Kept | Example]) -> bool:
        features = self._cache.get(events)
        return any(is_moving(features[name]) for name in (TABLE, "topics") if name in features)

    def _current(self, lesson: Lesson, count: int | None) -> list[Example]:
        """The last labels that a change of concept has not overtaken, oldest first."""
        latest = reversed(lesson.examples.values())
        current = (example for example in latest if example.position >= self._horizon)
        return list(islice(current, count))[::-1]

    def _batch(self, examples: list[Example]) -> Batch:
        return Batch.of(examples, self._cache.get(examples), len(self._settings.classes))


def _filling(lesson: Lesson) -> list[Example]:
    """The labelled events that fill up the sample while it is small, oldest first."""
    sampled = {event.id for event in lesson.sample}
    latest = islice(reversed(lesson.examples.values()), max(0, FILLED_EVENTS - len(sampled)))
    return [example for example in latest if example.id not in sampled][::-1]


def _latest_events(examples: list[Example]) -> list[Kept]:
    """As many of the last ones as fit in memory."""
    events: list[Kept] = []
    size = 0
    for example in reversed(examples):
        events.append(example.event)
        if (size := size + events[-1].size) > FILLING_BYTES:
            break
    return events[::-1]
