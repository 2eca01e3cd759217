"""Extremely randomised trees, grown by scikit-learn and served from plain arrays."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from streamal.records import Floats, Ints

TREES = 24
FOLDS = 8  # each tree leaves one fold out, which gives honest predictions for the labels
MAX_DEPTH = 40
MAX_TRIED_COLUMNS = 48
MAX_OUTPUTS = 12
MIN_GAIN = 1e-6  # a node of one class is a leaf, in spite of rounding
MAX_CELLS = 150_000  # labels times columns tried at a split: bounds the time to grow
MAX_LEAF_VALUES = 16_000  # leaves times classes in one tree, roughly: bounds the size


class Forest(Struct, frozen=True):
    """Splits are numbered from 0 and leaves from -1 downwards, across all the trees."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    children: Ints  # left and right of each split in turn
    leaves: Floats  # class shares

    def check(self, columns: int) -> None:
        """Raise ValueError unless every walk stays in bounds and ends at a leaf."""
        splits, nodes = len(self.columns), np.concatenate([self.roots, self.children])
        parents = np.arange(2 * splits) // 2
        if not (
            len(self.roots)
            and self.thresholds.shape == self.columns.shape == (splits,)
            and self.columns.dtype.kind == nodes.dtype.kind == "i"
            and ((self.columns >= 0) & (self.columns < columns)).all()
            and ((nodes >= -len(self.leaves)) & (nodes < splits)).all()
            and ((self.children < 0) | (self.children > parents)).all()
        ):
            raise ValueError("the forest is not a set of trees")

    def predict(self, table: Floats) -> Floats:
        """Class shares, averaged over the trees."""
        nodes = np.repeat(self.roots, len(table)).astype(np.intp)
        starts = np.tile(np.arange(len(table)) * table.shape[1], len(self.roots))
        cells, walking = table.ravel(), np.flatnonzero(nodes >= 0)
        while len(walking):
            at = nodes.take(walking)
            values = cells.take(starts.take(walking) + self.columns.take(at))
            right = values > self.thresholds.take(at)
            nodes[walking] = at = self.children.take(2 * at + right)
            walking = walking.compress(at >= 0)
        shares = np.zeros((len(table), self.leaves.shape[1]), np.float32)
        for leaves in ~nodes.reshape(len(self.roots), -1):
            shares += self.leaves.take(leaves, axis=0)
        return shares / np.float32(len(self.roots))


class Growth(NamedTuple):
    """A forest, and what growing it has shown."""

    forest: Forest
    held_out: Floats  # for the last labels, from the trees that never saw them
    jitter: float  # the squared error that `held_out` owes to its few trees, for each label
    importances: Floats  # of the columns, summing to 1 unless there is one class


def grow_forest(table: Floats, targets: Floats, judged: int, rng: np.random.Generator) -> Growth:
    """Grow on the latest labels that time allows, and predict the last `judged` honestly."""
    import sklearn
    from sklearn.tree import ExtraTreeRegressor

    tried = min(MAX_TRIED_COLUMNS, max(1, round(0.6 * table.shape[1])))
    kept = max(judged, MAX_CELLS // max(tried, 8))
    table, targets = np.ascontiguousarray(table[-kept:]), targets[-kept:]
    count, classes = targets.shape
    # Splits are chosen on a few random mixtures of the classes, so that many cost no more.
    mixtures = np.linalg.qr(rng.normal(size=(classes, min(classes, MAX_OUTPUTS))))[0]
    outputs = targets[:, :1].astype(float) if classes == 2 else targets @ mixtures
    trees, votes = [], np.zeros((TREES // FOLDS, judged, classes), np.float32)
    state = np.random.RandomState(rng.integers(2**32))
    folds = rng.permuted(np.tile(np.arange(count) % FOLDS, (len(votes), 1)), axis=1)
    with sklearn.config_context(skip_parameter_validation=True):
        for turn, fold in np.ndindex(len(votes), FOLDS):
            used = (folds[turn] != fold) | (count == 1)
            grower = ExtraTreeRegressor(
                max_features=tried,
                max_depth=MAX_DEPTH,
                min_samples_leaf=1 + count * classes // (4 * MAX_LEAF_VALUES),
                min_impurity_decrease=MIN_GAIN / count / outputs.shape[1],
                random_state=state,
            )
            tree = grower.fit(table[used], outputs[used], check_input=False).tree_
            leaves = tree.apply(table)
            shares = np.zeros((tree.node_count, classes), np.float32)
            np.add.at(shares, leaves[used], targets[used])
            shares /= tree.n_node_samples[:, None]
            out = np.flatnonzero(folds[turn, -judged:] == fold)
            votes[turn, out] = shares[leaves[-judged:][out]]
            trees.append((tree, shares))
    gains = np.sum([tree.compute_feature_importances(False) for tree, _ in trees], 0).clip(0)
    jitter = votes.var(0, ddof=1).sum(1).mean() * (1 / len(votes) - 1 / TREES)
    return Growth(_export(trees), votes.mean(0), float(jitter), gains / (gains.sum() + 1e-12))


def _export(trees: list[tuple[Any, Floats]]) -> Forest:
    sizes = [tree.node_count for tree, _ in trees]
    starts = np.cumsum([0, *sizes[:-1]])
    left, right, columns, thresholds = (
        np.concatenate([getattr(tree, name) for tree, _ in trees])
        for name in ("children_left", "children_right", "feature", "threshold")
    )
    splits = left >= 0
    so_far = np.cumsum(splits, dtype=np.int32) - 1
    numbers = np.where(splits, so_far, so_far - np.arange(len(splits), dtype=np.int32))
    children = (np.stack([left, right], 1) + np.repeat(starts, sizes)[:, None])[splits]
    return Forest(
        numbers[starts],
        columns[splits].astype(np.int32),
        thresholds[splits].astype(np.float32),
        numbers[children.ravel()],
        np.concatenate([shares for _, shares in trees])[~splits],
    )
