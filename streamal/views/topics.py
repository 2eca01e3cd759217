"""Dense features of the bags, learnt from the unlabelled sample. They are what makes few labels do.

- `topics`: latent semantic analysis of both bags together.
- `shared`: the directions in which the two views predict each other (canonical correlation). If
  the views are independent given the class, as co-training assumes, the class lies in them.
- `graph`: a spectral embedding of the sample's neighbour graph, regressed from the bags so that a
  new event needs no search for neighbours. A pretrained model's vectors, if any, shape it too.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy import sparse

from streamal.records import Floats
from streamal.views.algebra import Matrix, correlate, ridge, times_half, top_axes, unit_rows
from streamal.views.pieces import by_count

TOPICS = 150
SHARED = 75
GRAPH = 60
NEIGHBOURS = 20
MIN_EVENTS = 30
MAX_EVENTS = 4096  # the graph costs the square of this
_CHUNK = 250


class Topics(Struct, frozen=True):
    """The maps from the bags of one or both views to the three blocks."""

    terms: list[Floats]  # for each bag, its own topics and then the graph's; half precision
    joint: list[Floats]  # from each bag's own topics to `topics`
    topics_centre: Floats
    shared: list[Floats]  # likewise to `shared`, with the offset as a last row; none for one bag
    graph_centre: Floats
    meanings: list[Floats]  # from each view's pretrained vectors to `graph`

    def transform(self, bags: Sequence[Matrix], meanings: Sequence[Floats]) -> dict[str, Floats]:
        """The blocks by name. Each row has length 1."""
        mapped = [times_half(bag, terms) for bag, terms in zip(bags, self.terms, strict=True)]
        own = [both[:, : len(turn)] for both, turn in zip(mapped, self.joint, strict=True)]
        graph = sum(both[:, len(turn) :] for both, turn in zip(mapped, self.joint, strict=True))
        for rows, turn in zip(meanings, self.meanings, strict=True):
            graph = graph + rows @ turn
        blocks = {
            "topics": unit_rows(_joint(own, self.joint) - self.topics_centre),
            "graph": unit_rows(graph - self.graph_centre),
        }
        if self.shared:
            blocks["shared"] = _shared(own, self.shared)
        return blocks


def learn_topics(bags: Sequence[Matrix], meanings: Sequence[Floats]) -> Topics | None:
    """Learn from one or two bags. None if there is too little to learn from."""
    if not bags or bags[0].shape[0] < MIN_EVENTS or not all(bag.nnz for bag in bags):
        return None
    count = min(TOPICS, bags[0].shape[0] // 4)
    axes = [top_axes(bag, count)[0] for bag in bags]
    own = [bag @ each for bag, each in zip(bags, axes, strict=True)]
    axes = [each.astype(np.float16) for each in axes]

    sizes = [np.float32(bag.nnz**0.25) for bag in bags]  # a longer view says more
    turn, _ = top_axes(np.hstack([z * size for z, size in zip(own, sizes, strict=True)]), count)
    turns = np.split(turn, [own[0].shape[1]])
    joint = [part * size for part, size in zip(turns, sizes, strict=False)]
    topics = _joint(own, joint)
    centre = topics.mean(0)
    shared = _correlate(own) if len(own) == 2 else []

    places = [unit_rows(topics - centre), *([_shared(own, shared)] if shared else [])]
    embedding = _embed_graph(np.hstack([*places, *meanings]))
    left = embedding
    from_meanings: list[Floats] = []
    for rows in meanings:
        from_meanings.append(ridge(rows, embedding, penalty=1.0) / len(meanings))
        left = left - rows @ from_meanings[-1]
    both = sparse.hstack(bags, format="csr")
    graph = ridge(both, left, penalty=1.0, steps=6)
    graph_centre = (embedding - left + both @ graph).mean(0)
    parts = np.split(graph, [bags[0].shape[1]])
    terms = [np.hstack(pair, dtype=np.float16) for pair in zip(axes, parts, strict=False)]
    return Topics(terms, joint, centre, shared, graph_centre, from_meanings)


def _joint(own: Sequence[Floats], turns: Sequence[Floats]) -> Floats:
    return unit_rows(np.sum([z @ turn for z, turn in zip(own, turns, strict=True)], 0))


def _shared(own: Sequence[Floats], maps: Sequence[Floats]) -> Floats:
    sides = [unit_rows(z) @ each[:-1] + each[-1] for z, each in zip(own, maps, strict=True)]
    return unit_rows(sides[0] + sides[1])


def _correlate(own: Sequence[Floats]) -> list[Floats]:
    first, second = map(unit_rows, own)
    means = first.mean(0), second.mean(0)
    maps = correlate(first - means[0], second - means[1], SHARED)
    return [np.vstack([each, -mean @ each]) for each, mean in zip(maps, means, strict=True)]


def _embed_graph(places: Floats) -> Floats:
    count = len(places)
    near = min(NEIGHBOURS, count // 10) + 1
    neighbours, weights = [], []
    for rows in by_count(count, _CHUNK):
        distance = -places[rows] @ places.T
        neighbours.append(distance.argpartition(near, axis=1)[:, :near].copy())
        weights.append(np.maximum(-np.take_along_axis(distance, neighbours[-1], 1), 1e-3))
    links = (np.vstack(weights).ravel(), np.vstack(neighbours).ravel(), near * np.arange(count + 1))
    graph = sparse.csr_array(links, shape=(count, count))
    graph = graph + graph.T
    damping = graph.sum(1)[:, None] ** np.float32(-0.5)
    walk = (graph * damping * damping.T).tocsr()
    axes, energies = top_axes(walk, min(GRAPH, count // 10) + 1, iterations=8)
    embedding = axes * damping
    embedding = unit_rows((embedding - embedding.mean(0)) * energies**2)
    centred: Floats = embedding - embedding.mean(0)
    return centred
