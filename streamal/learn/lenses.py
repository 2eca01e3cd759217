"""Linear maps of the table, under which distance says more about the class.

- `near` stretches each column by its importance to the forest, so useless columns, or a whole
  useless view, fade away. `near0` and `near1` are the same for one view alone.
- `white` evens out the spread within classes, as linear discriminant analysis does. The classes
  are the model's own guesses for the unlabelled sample.
- `flat` gives each column the same variance, for the linear kernel.
- `agreed` keeps the directions in which the two views predict each other.
- `both` is `near` and `white` side by side, for the student.
"""

import numpy as np

from streamal.records import NO_CLASS, Floats, Ints
from streamal.views.algebra import correlate, top_axes
from streamal.views.pieces import by_cells

NEAR, WHITE, FLAT, AGREED, BOTH = "near", "white", "flat", "agreed", "both"
NEAR_BY_VIEW = ("near0", "near1")

MAX_WIDTH = 96  # a wider table is cut to its principal components
AGREED_WIDTH, MIN_AGREED_ROWS = 24, 30
NEAR_RADIUS, WHITE_RADIUS = 1.0, 0.7  # the root mean square length of a row through the lens
PRIOR_LABELS = 5.0  # how many labels it takes for importance to count as much as variance
WHITE_SHRINKAGE = 0.1


def learn_lenses(
    table: Floats, sides: Ints, importances: Floats, labels: int, guesses: Ints
) -> dict[str, Floats]:
    """`guesses` has a class, or NO_CLASS, for each row of the unlabelled `table`."""
    variances = np.concatenate([table[:, piece].var(0) for piece in by_cells(*table.T.shape)])
    floor = 0.02 * variances.mean() + 1e-6
    shares = (variances + floor) / (variances + floor).sum()
    stretch = np.sqrt((labels * importances + PRIOR_LABELS * shares) / (variances + floor))
    near = _sized(_narrow(table, stretch), table, NEAR_RADIUS)
    plain = _narrow(table, np.ones(len(sides)))
    white = _sized(_whiten(plain, table, guesses), table, WHITE_RADIUS)
    lenses = {
        NEAR: near,
        WHITE: white,
        FLAT: _sized(_narrow(table, (variances + floor) ** -0.5), table, 1.0),
        BOTH: np.hstack([near * np.float32(0.8), white * np.float32(1.25)]),
    }
    if 0 < sides.sum() < len(sides) and len(table) >= MIN_AGREED_ROWS:
        own = [_narrow(table, (variances + floor) ** -0.5 * (sides == side)) for side in (0, 1)]
        maps = correlate(_centred(table, own[0]), _centred(table, own[1]), AGREED_WIDTH)
        lenses[AGREED] = _sized(own[0] @ maps[0] + own[1] @ maps[1], table, 1.0)
    for side, name in enumerate(NEAR_BY_VIEW):
        if (sides == side).any():
            lenses[name] = _sized(_narrow(table, stretch * (sides == side)), table, 1.0)
    return lenses


def _narrow(table: Floats, scales: Floats) -> Floats:
    """Scale the columns, and drop those scaled to nothing."""
    used = np.flatnonzero(scales)
    axes: Floats = np.empty(0)
    if len(used) > MAX_WIDTH:
        axes, _ = top_axes(table[:1000] * scales.astype(np.float32), MAX_WIDTH, iterations=1)
    if not axes.size:
        axes = (np.arange(len(scales))[:, None] == used[:MAX_WIDTH]).astype(np.float32)
    lens: Floats = scales[:, None] * axes
    return lens


def _centred(table: Floats, lens: Floats) -> Floats:
    centre = table.mean(0)
    return np.concatenate([(table[piece] - centre) @ lens for piece in by_cells(*table.shape)])


def _whiten(lens: Floats, table: Floats, guesses: Ints) -> Floats:
    known = guesses != NO_CLASS
    points, classes = (table @ lens.astype(np.float32))[known].astype(np.float64), guesses[known]
    members = classes[:, None] == np.unique(classes)
    points -= members @ (members.T @ points / members.sum(0)[:, None])
    spreads, axes = np.linalg.eigh(points.T @ points)
    shrinkage = WHITE_SHRINKAGE + lens.shape[1] / len(points)
    whitened: Floats = lens @ axes / np.sqrt(np.abs(spreads) + shrinkage * spreads.mean() + 1e-6)
    return whitened


def _sized(lens: Floats, table: Floats, radius: float) -> Floats:
    lens = (lens / (np.abs(lens).max() or 1)).astype(np.float32)
    spread = (table[:1000] @ lens).var(0).sum()
    sized: Floats = lens * np.float32(radius / np.sqrt(spread) if spread > 1e-4 else radius)
    return sized
