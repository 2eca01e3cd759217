"""Fits the parts of the default model to encoded labels, each in its turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamal.learn import students
from streamal.learn.calibration import fit_sharpness, label_shift, offsets_for, softmax
from streamal.learn.forest import grow_forest
from streamal.learn.lenses import BOTH, learn_lenses
from streamal.learn.predictor import Base, Head, KernelPredictor, Stage, Teacher
from streamal.learn.process import Process, Weights
from streamal.learn.protocol import Example
from streamal.learn.regression import regress
from streamal.records import NO_CLASS, Bools, Floats, Ints
from streamal.settings import Settings
from streamal.views.encoder import BAGS, Encoder
from streamal.views.features import TABLE, Features

BULK_ANCHORS = 512
BULK_PENALTY = 1.0
BULK_STEPS = 20
FOREST_SHARE = 0.4  # before any label
FOREST_PRIOR = 2.0  # the squared difference from the process at which the labels count as much
GUESSED_TABLE_ROWS = 2500
GUESSED_CELLS = 100_000  # sampled events times classes
STAND_IN_SHARE = 0.8


class Batch(NamedTuple):
    """Encoded labels."""

    ids: list[str]
    features: Features
    targets: Floats
    positions: Ints
    asked: Bools

    @classmethod
    def of(cls, examples: Sequence[Example], features: Features, classes: int) -> "Batch":
        """From examples and their features."""
        return cls(
            [example.id for example in examples],
            features,
            np.array([example.target for example in examples], np.float32).reshape(-1, classes),
            np.array([example.position for example in examples], np.int64),
            np.array([example.asked for example in examples], bool),
        )

    @property
    def centred(self) -> Floats:
        """The targets as scores."""
        return self.targets - np.float32(1 / self.targets.shape[1])


class Solution(NamedTuple):
    """What each fit gives."""

    head: Head
    process: Process
    held_out: dict[str, Floats]


class Stager:
    """Holds what one stage hands to the fits that follow it, and to the next stage."""

    def __init__(self, settings: Settings) -> None:
        self._seed, self._classes = settings.seed, len(settings.classes)
        # The papers' rules need a classifier in each view that owes nothing to the other view.
        self._views_apart = (
            settings.strategy.startswith("contention") or settings.combiner != "auto"
        )
        self._weights: Weights = {}
        self._guesses: dict[str, int] = {}
        self._forest_votes: dict[str, Floats] = {}
        self._jitter = 0.0

    def sample_size(self, encoder: Encoder) -> int:
        """How many sampled events the students need."""
        most = max(1000, GUESSED_CELLS // self._classes)
        return most if encoder.topics else min(most, GUESSED_TABLE_ROWS)

    def stage(
        self, base: Base, bulk: Batch, window: Batch, sample: tuple[list[str], Features], now: int
    ) -> tuple[KernelPredictor, Solution]:
        """Fit everything but the encoder.

        `bulk` has the labels older than those of `window`. `sample` ends with the window's events.
        """
        ids, features = sample
        unlabelled = len(ids) - len(window.ids)
        teacher = self._teacher(base.encoder, bulk, window, ids, features)
        solution = self.solve(teacher, window, now, tuning=2 if self._weights else 5)
        features = features.through(teacher.lenses)
        scores = teacher.score(features, solution.head)
        logits = solution.head.sharpness * scores
        logits += _shift(logits[:unlabelled], bulk, window)

        guesses = np.eye(self._classes, dtype=np.float32)[logits.argmax(1)]
        guesses[unlabelled:] = window.targets
        self._guesses = dict(zip(ids, guesses.argmax(1).tolist(), strict=True))
        table = solution.process.table_share
        shares = students.BAG_SHARE * (1 - table), students.TABLE_SHARE * table
        if self._views_apart:
            pupils = students.teach_students(
                window.features.through(teacher.lenses), window.targets
            )
            shares = 0.0, 0.0
        else:
            pupils = students.teach_students(features, guesses)
        stand_in = STAND_IN_SHARE * window.features.present.mean(0, np.float32)[::-1]
        stage = Stage(teacher, pupils, *shares, stand_in, np.zeros(self._classes, np.float32))

        # The students must not shift the classes' shares, or a rare class would dwindle.
        draft = KernelPredictor(base, stage, solution.head)
        mixed = draft.logits(features, scores, pupils.by_view(features))
        stage = replace(stage, offsets=offsets_for(mixed, softmax(logits).mean(0)))
        return KernelPredictor(base, Stage.of(stage.packed), solution.head), solution

    def solve(self, teacher: Teacher, window: Batch, now: int, tuning: int = 0) -> Solution:
        """Fit the Gaussian process, weigh it against the forest and calibrate the two."""
        features, centred = window.features.through(teacher.lenses), window.centred
        offsets = teacher.bulk.apply(features)
        unsure = 1 - float((window.targets**2).sum(1).mean())
        process = Process(features, window.positions, self._weights, unsure)
        process.tune(centred - offsets, tuning)
        self._weights = process.weights
        readout, left_out = process.solve(centred, offsets, now)
        share = 0.0
        if teacher.forest:
            new = [row for row, key in enumerate(window.ids) if key not in self._forest_votes]
            votes = teacher.forest.predict(features[TABLE][new])
            self._forest_votes.update(zip([window.ids[row] for row in new], votes, strict=True))
            apart = np.array([self._forest_votes[key] for key in window.ids]) - 1 / self._classes
            apart -= left_out
            spread = max(0.0, (apart**2).sum() - self._jitter * len(apart))
            pull = (apart * (centred - left_out)).sum()
            prior = FOREST_SHARE * process.table_share
            share = float(np.clip((pull + FOREST_PRIOR * prior) / (spread + FOREST_PRIOR), 0, 0.9))
            left_out = left_out + share * apart
        sharpness = fit_sharpness(left_out, window.targets)
        held_out = dict(zip(window.ids, softmax(sharpness * left_out.astype(float)), strict=True))
        return Solution(Head(readout, share, sharpness), process, held_out)

    def evidence(self, batch: Batch, encoder: Encoder, position: int) -> float:
        """The log odds that the concept changed at `position`."""
        process = Process(
            self.without_labels(batch.features, encoder), batch.positions, self._weights
        )
        return process.evidence_of_change(batch.centred, position)

    def without_labels(self, features: Features, encoder: Encoder) -> Features:
        """Features through lenses that no label has shaped."""
        if TABLE not in features:
            return features
        table, sides = features[TABLE], encoder.sides_of_columns
        guesses = np.zeros(len(table), int)
        return features.through(learn_lenses(table, sides, np.zeros(len(sides)), 0, guesses))

    def _teacher(
        self, encoder: Encoder, bulk: Batch, window: Batch, ids: list[str], features: Features
    ) -> Teacher:
        forest, lenses = None, {}
        if TABLE in features:
            table = np.concatenate([bulk.features[TABLE], window.features[TABLE]])
            targets = np.concatenate([bulk.targets, window.targets])
            rng = np.random.default_rng([self._seed, len(table)])
            forest, votes, self._jitter, importances = grow_forest(
                table, targets, len(window.ids), rng
            )
            self._forest_votes = dict(zip(window.ids, votes, strict=True))
            guesses = np.array([self._guesses.get(key, NO_CLASS) for key in ids])
            guesses[-len(window.ids) :] = window.targets.argmax(1)
            sides = encoder.sides_of_columns
            lenses = learn_lenses(features[TABLE], sides, importances, len(table), guesses)
        readout = regress(
            bulk.features.through(lenses),
            bulk.centred,
            lens=BOTH,
            anchors=min(BULK_ANCHORS, 1 + len(bulk.ids) // 2),
            bags=BAGS,
            penalty=BULK_PENALTY,
            steps=BULK_STEPS,
        )
        return Teacher(lenses, readout, forest)


def _shift(logits: Floats, bulk: Batch, window: Batch) -> Floats | float:
    """Labels that we chose by their features need no correction. Those brought to us may."""
    given = np.concatenate([bulk.targets[~bulk.asked], window.targets[~window.asked]])
    if not len(given) or len(logits) < 100:
        return 0.0
    shares = (given.sum(0) + 1) / (len(given) + given.shape[1])
    return len(given) / (len(bulk.ids) + len(window.ids)) * label_shift(logits, shares)
