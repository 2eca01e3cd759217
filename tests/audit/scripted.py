"""Small hand-made streams for the audit's tests."""

import numpy as np

from benchmarks.audit.recordings import Recording
from streamal.audit.auditor import Auditor
from streamal.records import Guess, Kept, Sighting, Vote
from streamal.settings import Settings


def make_auditor(classes=("a", "b"), **settings):
    auditor = Auditor(Settings(classes=classes, budget="100%", **settings))
    auditor.name_views(("left", "right"))
    return auditor


def sighting(position, doubt=0.1, weight=1.0, label=0, views=(0, 0)):
    chances = (1 - doubt, doubt) if label == 0 else (doubt, 1 - doubt)
    return Sighting(
        Kept(f"e{position}", {}, position=position), weight, Guess(label, views, chances)
    )


def audit(auditor, answers, start=0, labellers=("ann", "bob"), step=10):
    """One draw for every `step` events, answered with each of `answers`; None leaves it pending."""
    made = []
    for index, labels in enumerate(answers):
        first = start + index * step
        auditor.offer([sighting(position) for position in range(first, first + step)])
        event, draw = auditor.draw(can_pair=labels is not None and len(labels) > 1)
        votes = [Vote(labellers[n], label, n + 1) for n, label in enumerate(labels or ())]
        auditor.record(event.id, draw)
        auditor.hear(event.id, votes, awaited=int(labels is None))
        made.append((event.id, draw, votes))
    return made


def erring(rates):
    """A recording whose model always says class 0, and is wrong at each event's rate."""
    rates = np.asarray(rates, dtype=float)
    return Recording(
        np.tile([0.9, 0.1], (len(rates), 1)),
        np.zeros(len(rates), int),
        np.zeros((len(rates), 2), int),
        np.stack([1 - rates, rates], axis=1),
    )
