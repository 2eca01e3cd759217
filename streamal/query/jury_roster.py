"""Who is labelling at present, and so who is left to give a second opinion."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence

from streamal.records import NO_CLASS, Vote

MAX_LABELLERS = 1000
MAX_EXCLUDED = 100  # keeps a request small
# Someone is taken to have left after this many events, for each labeller present, without them.
PATIENCE_EVENTS = 50


class Roster:
    """The labellers who answered lately. None stands for all who give no name."""

    def __init__(self) -> None:
        self._last_seen: OrderedDict[str | None, int] = OrderedDict()
        self._events = 0

    def __len__(self) -> int:
        return len(self._last_seen)

    @property
    def anonymous(self) -> bool:
        """Whether answers come with no name, or none has come yet."""
        return None in self._last_seen or not self._last_seen

    @property
    def has_second(self) -> bool:
        """Whether there may be more than one labeller."""
        return self.anonymous or len(self) > 1

    def note(self, labellers: Iterable[str | None], *, new_event: bool) -> None:
        """Record who has just answered."""
        self._events += new_event
        for name in labellers:
            self._last_seen[name] = self._events
            self._last_seen.move_to_end(name)
        while len(self) > 1:
            idle = self._events - next(iter(self._last_seen.values()))
            if len(self) <= MAX_LABELLERS and idle <= PATIENCE_EVENTS * len(self):
                break
            self._last_seen.popitem(last=False)

    def has_fresh(self, votes: Sequence[Vote]) -> bool:
        """Whether somebody may be left who has not seen the event."""
        if self.anonymous or len(self) > len(votes):
            return True
        return not self._last_seen.keys() <= {vote.labeller for vote in votes}

    def exclude(self, votes: Sequence[Vote]) -> tuple[str, ...]:
        """Those who have had their turn. Once everybody has, a new turn starts."""
        turns = Counter(vote.labeller for vote in votes if vote.labeller is not None)
        done = 0
        if not self.has_fresh(votes):
            # Those who skipped cannot be counted on for the next turn.
            skipped = {vote.labeller for vote in votes if vote.label == NO_CLASS}
            able = [turns[name] for name in self._last_seen if name and name not in skipped]
            done = min(able, default=len(votes))
        return tuple(name for name, count in turns.items() if count > done)[-MAX_EXCLUDED:]
