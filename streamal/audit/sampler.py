"""Draw events whenever a request is to spare, with probabilities that are known all the same.

A draw closes a stratum: every prediction since the previous stratum. Strata therefore tile the
stream, whatever the timing of the draws. Within one, a draw favours the events that are likely
to be wrong, costly or of a rare class.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streamal.audit.calibration import Calibration
from streamal.records import Floats, Guess, Ints, Kept, Sighting

# No event is drawn at less than half of its uniform chance. This limits the harm from a model
# that is confidently wrong, and gives the stopping rule the range that it needs.
MAX_WEIGHT_RATIO = 2.0
# A stratum is thinned to these when it has twice as much. They also bound the draws from it.
STRATUM_MEMBERS, STRATUM_BYTES = 256, 1_500_000
RARE_SHARE = 0.2  # of an equal share: classes below it are sought out
RARE_PULL = 0.05
MAX_RARE_PULL = 2.0
SHARE_MEMORY_EVENTS = 20_000
PACE_MEMORY_DRAWS = 32
UNEVENNESS = 2.0  # put up with, since going back leaves the newest events waiting


class Member(Struct, frozen=True, gc=False):
    """A sighting that can still be drawn."""

    priority: float
    importance: float
    weight: float
    event: Kept
    guess: Guess


class Stratum:
    """Consecutive predictions, thinned by priority sampling (Duffield, Lund and Thorup)."""

    def __init__(self, start: int, classes: int) -> None:
        self.start = self.end = start
        self.predicted = np.zeros(classes)  # events, by predicted class
        self.events = 0.0
        self.members: list[Member] = []
        self.draws = 0
        self._threshold = 0.0
        self._bytes = 0

    def extend(self, members: list[Member], predicted: Floats) -> None:
        """Count sightings, and keep those whose priority is high enough."""
        self.end = max(self.end, members[-1].event.position + 1)
        self.predicted += predicted
        self.events = float(self.predicted.sum())
        new = [member for member in members if member.priority > self._threshold]
        self.members += new
        self._bytes += sum(member.event.size for member in new)
        room = min(STRATUM_MEMBERS, 1 + STRATUM_BYTES * len(self.members) // max(1, self._bytes))
        if len(self.members) >= 2 * room:
            self.members.sort(key=lambda kept: -kept.priority)
            self._threshold = self.members[room].priority
            del self.members[room:]
            self._bytes = sum(member.event.size for member in self.members)

    def take(self, rng: np.random.Generator) -> tuple[Member, float, float]:
        """Remove a member. Also return the events that it stands for, and its chance."""
        importance = np.array([member.importance for member in self.members])
        weights = np.array([member.weight for member in self.members])
        weights = np.maximum(weights, self._threshold / importance)
        lift = importance * weights.sum() / (importance @ weights)
        if (lowest := lift.min()) < 1 / MAX_WEIGHT_RATIO:
            lift += (1 - lift) * (1 / MAX_WEIGHT_RATIO - lowest) / (1 - lowest)
        running = np.cumsum(weights * lift)
        index = int(np.searchsorted(running, rng.random() * running[-1]))
        self.draws += 1
        chance = weights[index] * lift[index] / running[-1]
        return self.members.pop(index), float(weights[index]), float(chance)


class Sampler:
    """The open stratum, and the last closed one."""

    def __init__(self, miss_costs: Sequence[float], rng: np.random.Generator) -> None:
        self._costs = np.array(miss_costs) / min(miss_costs)
        self._rng = rng
        self._class_events = np.ones(len(miss_costs))
        self._recent_events = self._recent_draws = 0.0
        self._closed: Stratum | None = None
        self.open: Stratum | None = None

    def offer(self, sample: Sequence[Sighting], calibration: Calibration) -> None:
        """Add sightings. Those from before the first model have no prediction to judge."""
        guesses = [sighting.guess for sighting in sample if sighting.guess is not None]
        if not guesses:
            return
        seen = [sighting for sighting in sample if sighting.guess is not None]
        if self.open is None:
            start = max(0, seen[0].event.position + 1 - round(seen[0].weight))
            self.open = Stratum(start, len(self._costs))
        weights = np.array([sighting.weight for sighting in seen])
        labels = np.array([guess.label for guess in guesses])
        chances = np.array([guess.probabilities for guess in guesses])
        importances = self._importances(chances, labels, calibration)
        priorities = weights * importances / (1 - self._rng.random(len(seen)))
        rows = zip(priorities.tolist(), importances.tolist(), seen, guesses, strict=True)
        self._recent_events += float(weights.sum())
        self.open.extend(
            [
                Member(priority, importance, sighting.weight, sighting.event, guess)
                for priority, importance, sighting, guess in rows
            ],
            np.bincount(labels, weights, len(self._costs)).astype(float),
        )

    def next_stratum(self) -> Stratum | None:
        """The stratum to draw from now, or None if there is nothing to draw."""
        fresh, last = self.open, self._closed
        if fresh is None:
            return None
        kept = 1 - 1 / PACE_MEMORY_DRAWS
        self._recent_events *= kept
        self._recent_draws = kept * self._recent_draws + 1
        # Go back to a stratum that got few draws for its size, since even weights are precise.
        if last and last.members:
            thin = last.events > UNEVENNESS * last.draws * self._recent_events / self._recent_draws
            if thin or last.events / (last.draws + 1) > fresh.events:
                return last
        if not fresh.members:
            return None
        self._closed, self.open = fresh, Stratum(fresh.end, len(self._costs))
        return fresh

    def erase(self, event_id: str) -> None:
        """Let go of an event's content."""
        for stratum in filter(None, (self.open, self._closed)):
            stratum.members = [kept for kept in stratum.members if kept.event.id != event_id]

    def _importances(self, chances: Floats, labels: Ints, calibration: Calibration) -> Floats:
        """The root of the expected loss, which minimises the variance of a weighted total."""
        chances = np.fmin(np.fmax(chances, 0), 1)  # a river plug-in can give anything
        self._class_events *= np.exp(-len(labels) / SHARE_MEMORY_EVENTS)
        self._class_events += chances.sum(axis=0) + 1e-9
        rarity = RARE_SHARE * self._class_events.mean() / self._class_events
        pull = chances @ np.clip(RARE_PULL * (rarity - 1), 0, MAX_RARE_PULL)
        chances[np.arange(len(labels)), labels] = 0
        doubt = chances.sum(axis=1)
        cost = (chances @ self._costs + 1e-9) / (doubt + 1e-9)  # of a mistake, if it is one
        loss = cost * calibration.risk(doubt) + calibration.blind_risk
        importances: Floats = np.sqrt(loss + pull)
        return importances
