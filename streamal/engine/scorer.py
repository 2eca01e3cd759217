"""The scorer: it sees every event, never spends, and passes on a bounded number each second."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from streamal.engine.inputs import Span, Summary
from streamal.engine.predictions import predictions
from streamal.learn.model import Model, Scores
from streamal.messages import Prediction
from streamal.query.registry import STRATEGIES
from streamal.records import NO_CLASS, Event, Floats, Guess, Kept, Sighting
from streamal.settings import Settings

SAMPLE_PER_SECOND, SAMPLE_BURST = 40, 8000  # the burst fills the trainer's sample at the start
CANDIDATES_PER_SECOND, CANDIDATES_BURST = 16, 256
SAMPLE_BYTES, CANDIDATE_BYTES = 2_800_000, 1_200_000  # for one summary; each fits any one event


class _Seen(NamedTuple):
    key: float
    event: Kept
    size: int
    model: Model | None  # the one in service when the event arrived
    scores: Scores | None  # if its batch was scored in full
    row: int


class _Shortlist:
    """The events with the highest keys, as many as a token bucket and `max_bytes` allow."""

    def __init__(self, per_second: float, burst: int, max_bytes: int) -> None:
        self._per_second, self._burst, self._max_bytes = per_second, burst, max_bytes
        self._tokens, self._at = float(burst), np.inf
        self._room = 0
        self._kept: list[_Seen] = []

    def open(self, now: float) -> None:
        """Fix the room for one summary, so that early and late events have the same chance."""
        earned = max(0.0, now - self._at) * self._per_second
        self._tokens, self._at = min(self._burst, self._tokens + earned), now
        self._room = max(1, int(self._tokens))

    def offer(
        self,
        keys: Floats,
        events: Sequence[Event],
        start: int,
        model: Model | None = None,
        scores: Scores | None = None,
    ) -> None:
        """Keep the best of a batch, whose first event has the position `start`."""
        bar = self._kept[-1].key if len(self._kept) == self._room else -np.inf
        rows = np.flatnonzero(keys > bar)
        if not len(rows):
            return
        if len(rows) > self._room:
            rows = rows[np.argpartition(-keys[rows], self._room)[: self._room]]
        for key, row in zip(keys[rows].tolist(), rows.tolist(), strict=True):
            event = Kept.of(events[row])
            event.position = start + row
            self._kept.append(_Seen(key, event, event.size, model, scores, row))
        self._kept.sort(key=attrgetter("key"), reverse=True)
        fitting = bisect(list(accumulate(seen.size for seen in self._kept)), self._max_bytes)
        if fitting < len(self._kept):
            self._room = max(1, min(self._room, fitting))
        del self._kept[self._room :]

    def close(self, without: set[int]) -> list[_Seen]:
        """Hand them over, in the order of arrival."""
        taken = [seen for seen in self._kept if seen.event.position not in without]
        self._kept, self._tokens = [], max(0.0, self._tokens - len(taken))
        return sorted(taken, key=lambda seen: seen.event.position)


class Scorer:
    """Scores batches with the latest model, and sums them up for the trainer."""

    def __init__(self, settings: Settings, seed: int | None = None) -> None:
        self.model: Model | None = None
        self._classes = settings.classes
        self._priority = STRATEGIES[settings.strategy].priority
        self._rng = np.random.default_rng([settings.seed if seed is None else seed, 1])
        self._sample = _Shortlist(SAMPLE_PER_SECOND, SAMPLE_BURST, SAMPLE_BYTES)
        self._candidates = _Shortlist(CANDIDATES_PER_SECOND, CANDIDATES_BURST, CANDIDATE_BYTES)
        self._events = self._compared = self._contended = 0

    def score(self, events: Sequence[Event], now: float, *, predict: bool) -> list[Prediction]:
        """Take in a batch. Without `predict`, a cheap first pass serves and nothing is returned."""
        if not events:
            return []
        if not self._events:
            self._sample.open(now)
            self._candidates.open(now)
        start, self._events = self._events, self._events + len(events)
        # A model from before a change of classes would give its indices another meaning.
        model = self.model if self.model and tuple(self.model.classes) == self._classes else None
        full = model.score(events) if model and predict else None
        self._sample.offer(self._rng.random(len(events)), events, start, model, full)
        if model:
            scores = full or model.screen(events)
            self._compared += int(np.logical_and(*(scores.view_labels.T != NO_CLASS)).sum())
            self._contended += int(scores.contended.sum())
            self._candidates.offer(self._priority(scores, self._rng), events, start)
        return predictions(model, events, full) if predict else []

    def summarise(self, spans: list[Span]) -> Summary:
        """All that has been scored since the last call. Positions count from its first event."""
        sample = self._sample.close(set())
        candidates = self._candidates.close({seen.event.position for seen in sample})
        weight = self._events / max(1, len(sample))
        pairs = zip(sample, _guesses(sample), strict=True)
        summary = Summary(
            spans,
            self._compared,
            self._contended,
            [Sighting(seen.event, weight, guess) for seen, guess in pairs],
            [seen.event for seen in candidates],
            self._classes,
        )
        self._events = self._compared = self._contended = 0
        return summary


def _guesses(sample: list[_Seen]) -> list[Guess | None]:
    """Each sampled event's prediction on arrival, worked out now if it was not then."""
    guesses: list[Guess | None] = []
    for _, group in groupby(sample, key=lambda seen: (id(seen.model), id(seen.scores))):
        run = list(group)
        model, scores, rows = run[0].model, run[0].scores, [seen.row for seen in run]
        if model is None:
            guesses += [None] * len(run)
            continue
        if scores is None:
            scores, rows = model.score_kept(seen.event for seen in run), list(range(len(run)))
        columns = (scores.labels, scores.view_labels, scores.probabilities)
        guesses += [
            Guess(label, tuple(views), tuple(probabilities))
            for label, views, probabilities in zip(
                *(c[rows].tolist() for c in columns), strict=True
            )
        ]
    return guesses
