"""A river classifier for each view.

river stores models only by pickle, so the model here is its examples in order. A scorer replays
those that it has not met. Only a changed or withdrawn label makes anyone start again.
"""

import copy
import importlib
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import msgspec
import numpy as np
from river import base, compose, multiclass

from streamal.errors import SettingsError
from streamal.learn.protocol import Beliefs, Fit, Lesson, Predictor, ViewNames
from streamal.records import Event, Floats, View
from streamal.settings import Settings
from streamal.views.fields import flatten
from streamal.views.tokens import tokenise

MAX_EXAMPLES = 10_000
DROPPED_AT_ONCE = 2500  # dropping the oldest means starting again, so it is done seldom
PART_EXAMPLES = 250  # examples leave the head in parts of this size, which are sent once
FLOOR = 1e-3  # a view that is certain and wrong must not silence the other


class _Example(msgspec.Struct, array_like=True):
    views: tuple[View | None, View | None]
    label: int


class _Recipe(msgspec.Struct, frozen=True):
    learner: str
    options: dict[str, Any]
    classes: int


class _Head(msgspec.Struct):
    recipe: _Recipe
    parts: int
    newest: list[_Example]


class RiverPredictor:
    """The two classifiers after `examples`. It starts from a copy of `previous` if it can."""

    kind: ClassVar[str] = "river"

    def __init__(
        self, recipe: _Recipe, examples: list[_Example], previous: "RiverPredictor | None" = None
    ) -> None:
        self._recipe, self._examples = recipe, examples
        known = len(previous._examples) if previous else 0
        if previous and previous._recipe == recipe and previous._examples == examples[:known]:
            self._models: list[Any] = copy.deepcopy(previous._models)
            self._trained: set[int] = previous._trained.copy()
            self._parts: list[bytes] = previous._parts.copy()
        else:
            self._models, known = [_build(recipe), _build(recipe)], 0
            self._trained, self._parts = set(), []
        self.before_learning = [self._learn(example) for example in examples[known:]]
        for number in range(len(self._parts), len(examples) // PART_EXAMPLES):
            start = number * PART_EXAMPLES
            self._parts.append(msgspec.json.encode(examples[start : start + PART_EXAMPLES]))

    def predict(self, events: Sequence[Event], views: ViewNames) -> Beliefs:
        """Score each event on its own."""
        rows = [[_features(event.views.get(name)) for name in views] for event in events]
        shape = (len(events), 2, self._recipe.classes)
        each = np.array([self._chances(row) for row in rows]).reshape(shape).swapaxes(0, 1)
        present = np.array([[name in event.views for name in views] for event in events], bool)
        return Beliefs(_combine(each), each, present.reshape(-1, 2))

    screen = predict

    def parts(self) -> dict[str, bytes]:
        """The examples."""
        newest = self._examples[len(self._parts) * PART_EXAMPLES :]
        head = msgspec.json.encode(_Head(self._recipe, len(self._parts), newest))
        return {"head": head} | {f"examples{n}": part for n, part in enumerate(self._parts)}

    def _chances(self, row: list[dict[str, float] | None]) -> Floats:
        chances = np.full((2, self._recipe.classes), 1 / self._recipe.classes)
        for side, (model, features) in enumerate(zip(self._models, row, strict=True)):
            if features is not None and side in self._trained:
                given = _probabilities(model, features, self._recipe.classes)
                if np.isfinite(given).all() and given.any():
                    chances[side] = (given + FLOOR) / (given + FLOOR).sum()
        return chances

    def _learn(self, example: _Example) -> Floats:
        row = [_features(view) for view in example.views]
        before = _combine(self._chances(row))
        target = bool(example.label) if self._recipe.classes == 2 else example.label
        for side, features in enumerate(row):
            if features is not None:
                self._models[side].learn_one(features, target)
                self._trained.add(side)
        return before


class RiverMethod:
    """Keeps the predictor in step with the labels."""

    def __init__(self, settings: Settings) -> None:
        self._recipe = _Recipe(settings.learner, settings.learner_options, len(settings.classes))
        _try_out(self._recipe)
        self._learnt: dict[str, _Example] = {}
        self._held_out: dict[str, Floats] = {}
        self._predictor: RiverPredictor | None = None
        self._views: ViewNames | None = None
        self._must_fit = False

    def fit(self, lesson: Lesson, labels_changed: bool) -> Fit | None:
        """Learn the new labels."""
        if not (labels_changed or self._must_fit):
            return None
        ids = list(lesson.examples)
        ids = ids[math.ceil(max(0, len(ids) - MAX_EXAMPLES) / DROPPED_AT_ONCE) * DROPPED_AT_ONCE :]
        known = self._learnt if lesson.views == self._views else {}
        learnt = {}
        for event_id in ids:
            example = lesson.examples[event_id]
            label, old = int(example.target.argmax()), known.get(event_id)
            if old is None or old.label != label:
                views = example.event.open().views
                old = _Example((views.get(lesson.views[0]), views.get(lesson.views[1])), label)
            learnt[event_id] = old
        self._learnt, self._views, self._must_fit = learnt, lesson.views, False
        self._predictor = RiverPredictor(self._recipe, list(learnt.values()), self._predictor)
        fresh = self._predictor.before_learning
        self._held_out |= zip(ids[len(ids) - len(fresh) :], fresh, strict=True)
        self._held_out = {event_id: self._held_out[event_id] for event_id in ids}
        return Fit(self._predictor, self._held_out)

    def erase(self, event_id: str) -> None:
        """The next fit starts again without the event, since it is no longer among the labels."""
        self._must_fit = True


def load_predictor(parts: Mapping[str, bytes], previous: Predictor | None) -> RiverPredictor:
    """Replay the examples that `previous` has not met."""
    head = msgspec.json.decode(parts["head"], type=_Head)
    examples = []
    for number in range(head.parts):
        examples += msgspec.json.decode(parts[f"examples{number}"], type=list[_Example])
    earlier = previous if isinstance(previous, RiverPredictor) else None
    return RiverPredictor(head.recipe, examples + head.newest, earlier)


def _combine(each: Floats) -> Floats:
    odds: Floats = each[0] * each[1]
    total: Floats = odds.sum(axis=-1, keepdims=True)
    return odds / total


def _features(view: View | None) -> dict[str, float] | None:
    if view is None:
        return None
    numbers, strings = flatten(view)
    if not strings:
        return numbers
    rows, slots = tokenise([text for _, text in strings])
    pairs = zip(rows.tolist(), slots.tolist(), strict=True)
    return numbers | Counter(f"{strings[row][0]}#{slot}" for row, slot in pairs)


def _probabilities(model: Any, features: dict[str, float], classes: int) -> Floats:
    try:
        given = model.predict_proba_one(features)
    except NotImplementedError:
        given = {model.predict_one(features): 1.0}
    return np.array([given.get(label, 0.0) for label in range(classes)])


def _build(recipe: _Recipe) -> Any:
    *transformers, last = (name.strip() for name in recipe.learner.split("|"))
    classifier = _find(last, base.Classifier)(**recipe.options)
    if "seed" in classifier._get_params() and "seed" not in recipe.options:
        classifier = classifier.clone({"seed": 0})  # every replica must learn the same
    if recipe.classes > 2 and not classifier._multiclass:
        classifier = multiclass.OneVsRestClassifier(classifier)
    steps = [_find(name, base.Transformer)() for name in transformers]
    return compose.Pipeline(*steps, classifier) if steps else classifier


def _find(name: str, kind: type) -> Any:
    """Only river's own estimators can be named, as the name may come from a model file."""
    found = None
    if match := re.fullmatch(r"(?:river\.)?([a-z][a-z_]*)\.([A-Z]\w*)", name):
        with suppress(ImportError):
            found = getattr(importlib.import_module(f"river.{match[1]}"), match[2], None)
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise SettingsError(
            f"learner: {name!r} is not a river {kind.__name__.lower()}; "
            'write "auto", or a name such as "tree.HoeffdingTreeClassifier"'
        )
    return found


def _try_out(recipe: _Recipe) -> None:
    """Wrong options must stop the start, not the first answer."""
    try:
        RiverPredictor(recipe, [_Example(([1.0], [1.0]), label) for label in (0, 1, 0)])
    except (TypeError, ValueError, AttributeError) as error:
        raise SettingsError(f"learner_options do not suit {recipe.learner}: {error}") from None
