"""Run each method on the same shuffled streams, and judge it on rows that it never met."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamal.errors import StreamalError
from streamal.learn.learner import Learner
from streamal.learn.model import Model, Scores
from streamal.records import NO_CLASS, Event, Floats, Ints, Kept
from streamal.replay.driver import Replay, fit_budget
from streamal.replay.recording import Recording
from streamal.settings import Settings
from streamal.settings.values import Limits, fold_name

STREAMAL, RANDOM, MARGIN = "streamal", "random labelling", "margin sampling"
SCRIPT = "a scikit-learn script"
# A baseline has streamal's features and learner, and spends every answer on a new training label.
_PLAIN = {
    "repeats": "off",
    "audit_share": 0.0,
    "combiner": "auto",
    "target_error": None,
    "target_excess_error": None,
}
METHODS: dict[str, Mapping[str, Any]] = {
    STREAMAL: {},
    RANDOM: {**_PLAIN, "strategy": "random"},
    MARGIN: {**_PLAIN, "strategy": "margin"},
}

# These bound the time and memory, whatever the size of the file.
MAX_ROWS, MAX_BYTES, MAX_HELD_OUT, MAX_ANSWERS = 8000, 50_000_000, 2000, 2000
MIN_ROWS, MIN_ANSWERS = 100, 10
POINTS = np.array([0.06, 0.1, 0.16, 0.25, 0.36, 0.5, 0.65, 0.82, 1])  # as shares of the budget


class Split(NamedTuple):
    """One seed's stream, and the rows held out of it."""

    stream: list[Event]
    held_out: list[Event]
    truth: Ints


class Judged(NamedTuple):
    """What a model said of held-out rows."""

    scores: Scores
    truth: Ints
    view_probabilities: Floats  # (2, rows, classes)


@dataclass(frozen=True)
class Trials:
    """What was measured. An error counts each mistake at its class's `miss_cost`."""

    settings: Settings
    stream_events: int
    answers: Ints  # the points of every curve
    errors: dict[str, Floats]  # by method: (seeds, points)
    guessing: float  # the error of always giving the best single class
    views: tuple[str, ...]
    final: list[Judged]  # streamal's last model, by seed
    everything: list[Judged]  # a model taught the whole stream's labels, by seed
    shown: list[Event]  # the held-out rows of `final[0]`

    @property
    def seeds(self) -> int:
        """How many times each method was run."""
        return len(self.errors[STREAMAL])

    def error_of(self, judged: Sequence[Judged]) -> float:
        """The mean error of some models."""
        return float(np.mean([error(j.scores.labels, j.truth, self.settings) for j in judged]))


def error(labels: Ints, truth: Ints, settings: Settings) -> float:
    """The share of wrong labels, each row weighted by the cost of missing its class."""
    return float(np.average(labels != truth, weights=np.array(settings.miss_costs)[truth]))


def check_size(recording: Recording, settings: Settings) -> None:
    """Refuse a comparison that could show nothing."""
    if recording.distinct - recording.unlabelled.count < MIN_ROWS:
        raise StreamalError(f"--compare needs at least {MIN_ROWS} labelled rows")
    if (settings.budget.total or 0) < MIN_ANSWERS:
        raise StreamalError(f"--compare needs a budget of at least {MIN_ANSWERS} answers")


def run_trials(
    recording: Recording,
    settings: Settings,
    seeds: int,
    *,
    answer_delay: int = 0,
    methods: Sequence[str] = tuple(METHODS),
    references: bool = True,
    on_progress: Callable[[float], object] = lambda done: None,
) -> Trials:
    """Measure the methods' curves. `on_progress` is told the share of the work that is done.

    The `references` are the script, and a model that is taught every label.
    """
    curves: dict[str, list[Floats]] = {method: [] for method in methods}
    final, everything, guessing = [], [], []
    scripts: list[list[Floats]] = []
    shown: list[Event] = []
    views: tuple[str, ...] = ()
    for number in range(seeds):
        split = _split(recording, settings, settings.seed + number)
        budget = min(settings.budget.total or 0, MAX_ANSWERS, len(split.stream) // 2)
        answers = np.unique((budget * POINTS).round().astype(int).clip(2))
        for index, method in enumerate(methods):
            changes = {**METHODS[method], "seed": settings.seed + number, "budget": Limits(budget)}
            trial = fit_budget(settings.model_copy(update=changes), len(split.stream))
            rows = ((event, True) for event in split.stream)
            run = Replay(rows, recording.labels, trial, answer_delay, predict=False)
            curves[method].append(_curve(run, split, answers))
            if method == STREAMAL and (model := run.loop.model):
                final.append(_judge(model, split))
                shown, views = shown or split.held_out, model.views
            on_progress((number + (index + 1) / len(methods)) / seeds)
        if references:
            scripts.append(_script_curves(recording, settings, split, answers))
        if references and views and (model := _taught_all(recording, settings, split, views)):
            everything.append(_judge(model, split))
        costs = np.bincount(split.truth, np.array(settings.miss_costs)[split.truth])
        guessing.append(1 - costs.max() / costs.sum())
    if not final:
        raise StreamalError("nothing to compare: no run bought a label")
    errors = {method: np.array(curve) for method, curve in curves.items()}
    if scripts:
        tried = np.array([(each * 2)[:2] for each in scripts])  # one classifier stands for two
        errors[SCRIPT] = tried[:, tried[:, :, len(answers) // 2 :].mean((0, 2)).argmin()]
    baseline = float(np.mean(guessing))
    return Trials(
        settings, len(split.stream), answers, errors, baseline, views, final, everything, shown
    )


def _split(recording: Recording, settings: Settings, seed: int) -> Split:
    wanted = min(MAX_ROWS, max(MIN_ROWS, MAX_BYTES * recording.rows // recording.size_bytes))
    events = recording.sample(wanted, np.random.default_rng([seed, 3]))
    cut = min(MAX_HELD_OUT, len(events) * 3 // 10)
    return Split(events[cut:], events[:cut], _truth(recording, settings, events[:cut]))


def _class_indices(settings: Settings) -> dict[str, int]:
    return {fold_name(name): number for number, name in enumerate(settings.classes)}


def _truth(recording: Recording, settings: Settings, events: Sequence[Event]) -> Ints:
    index = _class_indices(settings)
    return np.array([index[recording.labels(event.id).truth or ""] for event in events])


def _judge(model: Model, split: Split) -> Judged:
    beliefs = model.predictor.predict(split.held_out, model.views)
    return Judged(model.decide(beliefs), split.truth, beliefs.views)


def _curve(run: Replay, split: Split, answers: Ints) -> Floats:
    """The error of the model in service as the spend passes each of `answers`."""

    def judge() -> float:
        model = run.loop.model
        if model is None:
            return 1.0
        return error(model.score(split.held_out).labels, split.truth, run.settings)

    errors: list[float] = []
    for _ in run:
        if due := int((answers[:-1] <= run.requests).sum()) - len(errors):
            errors += [judge()] * due
    # A run that stops buying keeps its last model.
    return np.array(errors + [judge()] * (len(answers) - len(errors)))


def _script_curves(
    recording: Recording, settings: Settings, split: Split, answers: Ints
) -> list[Floats]:
    from streamal.replay.compare import script  # scikit-learn, which the demo need not wait for

    index = _class_indices(settings)
    held = [recording.labels(event.id) for event in split.stream]

    def ask(row: int) -> int:
        label = held[row].answers[0][1] if held[row].answers else held[row].label
        return index[fold_name(label)] if label else NO_CLASS

    x, costs = script.features(split.stream + split.held_out), np.array(settings.miss_costs)
    stream, held_out = x[: len(held)], x[len(held) :]
    runs = (
        script.sample_by_margin(classifier, stream, held_out, ask, answers, costs)
        for classifier in script.classifiers(x, noisy=any(labels.answers for labels in held))
    )
    # It warns of every fit on a handful of labels, which is how any such script starts.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [np.array([error(said, split.truth, settings) for said in run]) for run in runs]


def _taught_all(
    recording: Recording, settings: Settings, split: Split, views: tuple[str, ...]
) -> Model | None:
    learner = Learner(settings)
    learner.name_views((views[0], views[1]))
    events = list(map(Kept.of, split.stream))
    learner.observe(events, [])
    targets = np.eye(len(settings.classes))
    for event, label in zip(events, _truth(recording, settings, split.stream), strict=True):
        learner.teach(event, targets[label])
    return learner.fit(force=True)
