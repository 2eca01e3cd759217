"""Cheap models that are taught by the full one on the unlabelled sample.

One for each view gives that view's prediction and the scorers' first pass. Mixed back into the
full model, they are also a round of self-training: a word that no label has met gets its weight
from the unlabelled events that hold it.
"""

import numpy as np
from msgspec import Struct

from streamal.learn.lenses import BOTH, NEAR_BY_VIEW
from streamal.learn.readout import Readout
from streamal.learn.regression import regress
from streamal.records import Floats
from streamal.views.encoder import BAGS
from streamal.views.features import Features

VIEW_ANCHORS, JOINT_ANCHORS = 64, 256
BAG_PENALTY = 3.0
BAG_SHARE, TABLE_SHARE = 0.5, 0.5  # of the served scores


class Students(Struct, frozen=True):
    """Each predicts how far an event's class probabilities lie from `shares`."""

    shares: Floats
    views: tuple[Readout, Readout]
    gains: tuple[float, float, float]  # undo the shrinkage of each view, and of their sum
    joint: Readout

    def by_view(self, features: Features) -> Floats:
        """Scores as (view, event, class); zero where the view is missing."""
        scores: Floats = np.array([each.apply(features) for each in self.views])
        return scores * features.present.T[:, :, None]


def teach_students(features: Features, targets: Floats) -> Students:
    """Fit the students to real or guessed labels."""
    shares = targets.mean(0)
    away = targets - shares
    views = []
    for side, (lens, bag) in enumerate(zip(NEAR_BY_VIEW, BAGS, strict=True)):
        rows = np.flatnonzero(features.present[:, side])
        some = features if len(rows) == len(features) else features.take(rows)
        views.append(
            regress(
                some, away[rows], lens=lens, anchors=VIEW_ANCHORS, bags=[bag], penalty=BAG_PENALTY
            )
        )
    joint = regress(features, away, lens=BOTH, anchors=JOINT_ANCHORS, bags=[], penalty=0)
    first, second = Students(shares, (views[0], views[1]), (1, 1, 1), joint).by_view(features)
    gains = _gain(first, away), _gain(second, away), _gain(first + second, away)
    return Students(shares, (views[0], views[1]), gains, joint)


def _gain(scores: Floats, targets: Floats) -> float:
    return float(((scores * targets).sum() + 1e-3) / ((scores**2).sum() + 1e-3))
