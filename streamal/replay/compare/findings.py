"""What the trials mean, in figures and in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamal.records import NO_CLASS, Ints
from streamal.replay.compare.saving import Saving, saving
from streamal.replay.compare.trials import STREAMAL, Judged, Trials, error

# Cohen's kappa below which predictions are no use: they are about as right as chance.
USELESS_KAPPA = 0.1
# A view is judged by its ranking, since with a rare class even a good one may never name it.
USELESS_AUC = 0.55


class ViewStrength(NamedTuple):
    """One view on its own, over the rows that have it."""

    name: str
    present: float
    error: float  # of streamal's last model
    error_with_all: float  # with every label
    auc: float  # with every label: the area under the ROC curve, over the classes by their share


class Contention(NamedTuple):
    """Shares of the rows that have both views."""

    disagree: float
    agree_and_wrong: float

    @property
    def expansion(self) -> float | None:
        """Wang and Zhou's ratio; None if the views are never wrong together."""
        return self.disagree / self.agree_and_wrong if self.agree_and_wrong else None


def savings(trials: Trials) -> dict[str, Saving]:
    """streamal against each other method."""
    ours = trials.errors[STREAMAL]
    others = (method for method in trials.errors if method != STREAMAL)
    return {method: saving(trials.answers, ours, trials.errors[method]) for method in others}


def has_learnt(trials: Trials) -> bool:
    """Whether streamal's last models are better than chance."""
    scores, truth = _pooled(trials.final)
    return _kappa(scores[:, 2], truth) >= USELESS_KAPPA


def headline(trials: Trials) -> str:
    """The whole comparison in a few words."""
    if not has_learnt(trials):
        return "No saving: nothing useful was learnt with this budget"
    found = savings(trials)
    beaten = [method for method, result in found.items() if result.lower > 1]
    rest = [method for method in found if method not in beaten]
    if not beaten:
        return f"No saving was shown over {_listed(rest, 'or')}"
    gains = _listed([f"{method} ({found[method].ratio:.1f}\u00d7)" for method in beaten], "and")
    return f"Fewer answers than {gains}" + f"; no saving shown over {_listed(rest, 'or')}" * bool(
        rest
    )


def _listed(names: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def verdicts(trials: Trials) -> list[str]:
    """Each saving as a sentence, which claims no more than its interval allows."""
    return [_verdict(*pair) for pair in savings(trials).items()] if has_learnt(trials) else []


def _verdict(method: str, result: Saving) -> str:
    counts = (
        f"for {result.error:.1%} error, streamal paid for {result.ours:,.0f} answers "
        f"and {method} for {result.theirs:,.0f}"
    )
    ratio = f"{result.ratio:.2f}x; {bounds_text(result)}"
    if result.lower > 1:
        return f"A saving over {method} ({ratio}): {counts}."
    if result.upper < 1:
        return f"No saving: {method} did better ({ratio}): {counts}."
    return f"No saving shown over {method} ({ratio}): {counts}, a gap that may be chance."


def bounds_text(result: Saving) -> str:
    """A saving's interval."""
    upper = "over 100" if result.upper > 100 else f"{result.upper:.2f}"
    return f"95% interval {result.lower:.2f} to {upper}"


def view_strengths(trials: Trials) -> list[ViewStrength]:
    """How good each view is alone."""
    strengths = []
    models = [_pooled(trials.final), _pooled(trials.everything or trials.final)]
    for index, name in enumerate(trials.views):
        had = [(labels[:, index], truth) for labels, truth in models]
        pairs = [(labels[labels != NO_CLASS], truth[labels != NO_CLASS]) for labels, truth in had]
        if all(len(truth) for _, truth in pairs):
            bought, full = (error(*pair, trials.settings) for pair in pairs)
            present = len(pairs[0][1]) / len(had[0][1])
            auc = float(np.mean([_auc(each, index) for each in trials.everything or trials.final]))
            strengths.append(ViewStrength(name, present, bought, full, auc))
    return strengths


def contention(trials: Trials) -> Contention | None:
    """How streamal's last two view models differ; None if no row has both views."""
    labels, truth = _pooled(trials.final)
    both = (labels[:, :2] != NO_CLASS).all(1)
    if not both.any():
        return None
    disagree = labels[both, 0] != labels[both, 1]
    wrong_together = ~disagree & (labels[both, 0] != truth[both])
    return Contention(float(disagree.mean()), float(wrong_together.mean()))


def warnings(trials: Trials) -> list[str]:
    """What should give the reader pause."""
    said = []
    if not has_learnt(trials):
        said.append(
            "The predictions are hardly better than chance, so no ratio here is a real saving. "
            "Try a larger budget or other fields, and set miss_cost if a class is rare."
        )
    strengths = view_strengths(trials)
    said += [
        f"The view {view.name!r} is useless on its own: even with every label, it is "
        "hardly better than chance. Give it other fields."
        for view in strengths
        if view.auc < USELESS_AUC
    ]
    if (found := contention(trials)) is None:
        said.append("No row has both views, so their disagreement cannot guide the choice.")
    elif found.expansion is not None and found.expansion < 0.25:
        said.append(
            "The views are wrong together far more often than they disagree, so disagreement "
            "finds few of the mistakes. Views with less in common would help."
        )
    return said


def _pooled(judged: Sequence[Judged]) -> tuple[Ints, Ints]:
    """Over all seeds: the labels of the two views and of their combination, and the truth."""
    labels = [np.column_stack([each.scores.view_labels, each.scores.labels]) for each in judged]
    return np.concatenate(labels), np.concatenate([each.truth for each in judged])


def _auc(judged: Judged, view: int) -> float:
    from sklearn.metrics import roc_auc_score  # which the demo need not wait for

    had = judged.scores.view_labels[:, view] != NO_CLASS
    truth, probabilities = judged.truth[had], judged.view_probabilities[view][had]
    classes, counts = np.unique(truth, return_counts=True)
    if len(classes) < 2:
        return 0.5
    areas = [roc_auc_score(truth == c, probabilities[:, c]) for c in classes]
    return float(np.average(areas, weights=counts))


def _kappa(labels: Ints, truth: Ints) -> float:
    size = int(max(labels.max(), truth.max())) + 1
    chance = np.bincount(labels, minlength=size) @ np.bincount(truth, minlength=size)
    chance = chance / len(truth) ** 2
    return float(((labels == truth).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
