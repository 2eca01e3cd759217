"""Taking in the scorers' summaries: count each event once, and learn the views' names."""

from collections import Counter
from collections.abc import Iterable

from streamal.engine.changes import view_pair
from streamal.engine.desk import Desk
from streamal.engine.inputs import Span, Summary
from streamal.engine.ledger import Drifted, Named
from streamal.records import Kept, Sighting

MAX_NAMINGS = 100  # sets of view names that are tallied


class Intake:
    """The count of events runs ahead of the ledger here; each purchase stores it."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._book = desk, desk.book
        self._namings: Counter[tuple[str, ...]] = Counter()
        # Marks that may not be in the ledger yet. A checkpoint can run ahead of it too.
        self.moved = desk.book.marks.copy()

    def receive(self, summary: Summary, now: float) -> None:
        """Count a summary's events, and pass its sample and candidates on."""
        desk, book, start = self._desk, self._book, self._book.events
        covered = sum(span.events for span in summary.spans)
        new = sum(map(self._count, summary.spans))
        if not new:
            return
        book.events += new
        fresh = new / covered
        events = [sighting.event for sighting in summary.sample]
        for event in (*events, *summary.candidates):
            event.position = start + int(event.position * fresh)
        self.name_views(events, now)
        sample = [
            Sighting(usable, sighting.weight * fresh, sighting.guess)
            for sighting in summary.sample
            if (usable := self._usable(sighting.event))
        ]
        candidates = [event for event in map(self._usable, summary.candidates) if event]
        desk.learner.observe([sighting.event for sighting in sample], candidates)
        if summary.classes != desk.settings.classes:
            return
        desk.auditor.offer(sample)
        if desk.learner.watch(summary.compared, summary.contended):
            self.drifted("the contention rate", now)

    def drifted(self, sign: str, now: float) -> None:
        """Put a drift on record."""
        self._desk.record(Drifted(now, self._book.events))
        self._desk.notice("drift", "warning", noticed_from=sign, events=self._book.events)

    def name_views(self, events: Iterable[Kept], now: float) -> None:
        """Until there is a label, take the commonest names: one odd event must not set them."""
        book, labelled = self._book, bool(self._book.outcomes)
        known = {name for name in book.views or () if name}
        if self._desk.settings.views or (labelled and len(known) == 2):
            return
        for event in events:
            names = tuple(sorted(event.views))
            if names in self._namings or len(self._namings) < MAX_NAMINGS:
                self._namings[names] += 1
        chosen = known.copy() if labelled else set()
        for names, _ in self._namings.most_common():
            if len(chosen.union(names)) <= 2:
                chosen.update(names)
        if chosen and chosen != known:
            self._desk.record(Named(now, view_pair(sorted(chosen))))
            self._desk.notice("views_named", views=sorted(chosen))

    def fits(self, event: Kept) -> bool:
        """Whether the event's views are the service's."""
        return all(name in (self._book.views or ()) for name in event.views)

    def _usable(self, event: Kept) -> Kept | None:
        # A known id is never bought again, and its prediction may owe something to its label.
        if event.id in self._book.cases or not self.fits(event):
            return None
        return self._desk.fields.to_ask(event)

    def _count(self, span: Span) -> int:
        """The events past the high-water mark, rounded down."""
        mark = self._book.marks.get(span.source, -1)
        if span.last <= mark:
            return 0
        self._book.marks[span.source] = self.moved[span.source] = span.last
        return max(0, span.events - max(0, mark - span.first + 1))
