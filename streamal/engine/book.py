"""The book: what the ledger adds up to. Only `apply` changes it, so a restore rebuilds it whole."""

from msgspec import Struct
from msgspec.structs import replace

from streamal.engine import ledger
from streamal.engine.cases import Ballot, Case
from streamal.engine.ledger import Configured, Entry, Requested, Voted
from streamal.errors import StreamalError
from streamal.records import NO_CLASS, Kept

MAX_DRAWS = 12_000  # more than the audit holds

OrderedSet = dict[str, None]


class Mark(Struct, frozen=True, array_like=True):
    """A moment, by the three measures that a budget runs on."""

    at: float = 0.0
    events: int = 0
    spent: int = 0


class Book(Struct):
    """Spend, open requests and votes."""

    ledger_id: str = ""
    source: str = ""
    classes: tuple[str, ...] = ()
    class_changes: list[Configured] = []
    views: tuple[str, str] | None = None
    renamed_views: dict[str, str] = {}

    requests: dict[str, Requested] = {}
    pending: OrderedSet = {}
    unpublished: OrderedSet = {}
    sent_at: list[float] = []  # rising; the latest time at which each request became visible
    by_reason: dict[str, int] = {}
    by_cost: dict[float, int] = {}

    cases: dict[str, Case] = {}
    outcomes: dict[str, int] = {}
    unsettled: OrderedSet = {}  # events whose record on the labels topic may be out of date
    set_aside: OrderedSet = {}  # events that lost their votes, to be asked again
    draws: list[ledger.Drawn] = []

    events: int = 0
    marks: dict[str, int] = {}
    positions: dict[str, int] = {}
    banked: dict[str, float] = {}
    banked_at: float = 0.0
    share: str | None = None
    share_since: Mark = Mark()
    paused: bool = False
    stopped: str | None = None
    stopped_since: Mark = Mark()
    drifts: list[int] = []
    model_version: int = 0

    def __post_init__(self) -> None:
        # A checkpoint spells each id twice, and one copy is enough.
        ids = {event_id: event_id for event_id in self.cases}
        self.requests = {
            entry.request_id: replace(entry, event_id=ids.get(entry.event_id, entry.event_id))
            for entry in self.requests.values()
        }

    @property
    def spent(self) -> int:
        """Requests paid for."""
        return len(self.requests)

    @property
    def spend(self) -> float:
        """What they cost, each at the price of its day."""
        return sum(cost * count for cost, count in self.by_cost.items())

    def apply(self, entry: Entry) -> list[str]:
        """Add one entry, and return the events whose case it changed."""
        match entry:
            case Requested():
                return self._request(entry)
            case Voted():
                return self._vote(entry)
            case ledger.Published():
                for request_id in entry.request_ids:
                    self._sent(request_id, entry.at)
            case ledger.Expired():
                return [self._close(request_id, entry.at) for request_id in entry.request_ids]
            case ledger.Settled():
                for event_id, label in entry.labels.items():
                    self.cases[event_id].settled = label
                    self.unsettled.pop(event_id, None)
            case ledger.Progress():
                self.events, self.banked, self.banked_at = entry.events, entry.banked, entry.at
                self.model_version = entry.model_version
                self.marks.update(entry.marks)
                self.positions.update(entry.positions)
            case ledger.Drawn():
                self.draws.append(entry)
                del self.draws[:-MAX_DRAWS]
                case = self._case(entry.event_id)
                case.audited, case.paired = True, case.paired or entry.draw.paired
                return [entry.event_id]
            case ledger.Erased():
                return self._erase(entry)
            case ledger.Withdrawn():
                return self._withdraw(entry)
            case Configured():
                return self._configure(entry)
            case ledger.Opened():
                self._open(entry)
            case ledger.Named():
                self._name(entry)
            case ledger.Paused():
                self.paused = entry.paused
            case ledger.Stopped():
                self.stopped, self.stopped_since = entry.reason, self._mark(entry.at)
            case ledger.Drifted():
                self.drifts.append(entry.position)
        return []

    def translate(self, label: str, asked_at: float) -> tuple[str, bool]:
        """A label in today's classes, and whether it counts: one of a split class does not."""
        for change in self.class_changes:
            meant_the_old = asked_at < change.at or label not in self.classes
            if meant_the_old and label in change.successors:
                if len(change.successors[label]) != 1:
                    return label, False
                (label,) = change.successors[label]
        return label, label in self.classes

    def rename_views(self, event: Kept) -> Kept:
        """Give a stored event's views today's names, in place."""
        if renamed := self.renamed_views:
            event.views = {renamed.get(name, name): view for name, view in event.views.items()}
        return event

    def _mark(self, at: float) -> Mark:
        return Mark(at, self.events, self.spent)

    def _case(self, event_id: str) -> Case:
        return self.cases.get(event_id) or self.cases.setdefault(event_id, Case())

    def _open(self, entry: ledger.Opened) -> None:
        if entry.format > ledger.FORMAT:
            raise StreamalError(
                f"the ledger has format {entry.format}, and this release reads up to "
                f"{ledger.FORMAT}: upgrade streamal"
            )
        self.ledger_id, self.source = entry.ledger_id, entry.source

    def _name(self, entry: ledger.Named) -> None:
        # A guess lists the views in the order of their names, which may have changed.
        before = [entry.renamed.get(name, name) for name in self.views or ("", "")]
        for index, drawn in enumerate(self.draws):
            labels = dict(zip(before, drawn.draw.guess.views, strict=True))
            views = tuple(labels.get(name, NO_CLASS) for name in entry.views)
            draw = replace(drawn.draw, guess=replace(drawn.draw.guess, views=views))
            self.draws[index] = replace(drawn, draw=draw)
        self.views = entry.views
        earlier = self.renamed_views.items()
        aliases = {old: entry.renamed.get(new, new) for old, new in earlier} | entry.renamed
        self.renamed_views = {k: v for k, v in aliases.items() if k not in entry.views}

    def _request(self, entry: Requested) -> list[str]:
        self.requests[entry.request_id] = entry
        self.pending[entry.request_id] = self.unpublished[entry.request_id] = None
        self.by_reason[entry.reason] = self.by_reason.get(entry.reason, 0) + 1
        self.by_cost[entry.cost] = self.by_cost.get(entry.cost, 0) + 1
        case = self._case(entry.event_id)
        if not case.asked:
            case.reason, case.stage = entry.reason, entry.stage
        case.asked += 1
        case.awaited += 1
        self.set_aside.pop(entry.event_id, None)
        return [entry.event_id]

    def _sent(self, request_id: str, at: float) -> None:
        if request_id in self.unpublished:
            del self.unpublished[request_id]
            self.sent_at.append(max([at, *self.sent_at[-1:]]))

    def _close(self, request_id: str, at: float) -> str:
        # An aborted transaction may have shown it to a labeller, so it counts as sent.
        self._sent(request_id, at)
        event_id = self.requests[request_id].event_id
        if request_id in self.pending:
            del self.pending[request_id]
            self.cases[event_id].awaited -= 1
        return event_id

    def _vote(self, entry: Voted) -> list[str]:
        round_, asked_at = 0, entry.at
        if entry.request_id is not None:
            request = self.requests[entry.request_id]
            round_, asked_at = request.round, request.at
            self._close(entry.request_id, entry.at)
        ballot = Ballot(entry.labeller, entry.label, round_, entry.at)
        if entry.label is not None:
            ballot.label, ballot.counted = self.translate(entry.label, asked_at)
        case = self._case(entry.event_id)
        if earlier := case.ballot(entry.labeller, round_):
            case.ballots[case.ballots.index(earlier)] = ballot
        else:
            case.ballots.append(ballot)
        self.outcomes[entry.outcome] = self.outcomes.get(entry.outcome, 0) + 1
        self._revise(entry.event_id, lost_a_vote=not ballot.counted)
        return [entry.event_id]

    def _revise(self, event_id: str, *, lost_a_vote: bool) -> None:
        case = self.cases[event_id]
        self.unsettled[event_id] = None
        if case.erased or any(b.counted and b.label is not None for b in case.ballots):
            self.set_aside.pop(event_id, None)
        elif lost_a_vote:
            self.set_aside[event_id] = None

    def _erase(self, entry: ledger.Erased) -> list[str]:
        self._case(entry.event_id).erased = True
        for request_id in [r for r in self.pending if self.requests[r].event_id == entry.event_id]:
            self._close(request_id, entry.at)
        self._revise(entry.event_id, lost_a_vote=False)
        return [entry.event_id]

    def _withdraw(self, entry: ledger.Withdrawn) -> list[str]:
        changed: OrderedSet = {}
        for event_id, case in self.cases.items():
            for ballot in case.ballots:
                if (
                    ballot.counted
                    and ballot.labeller == entry.labeller
                    and ballot.at >= entry.since
                ):
                    ballot.counted, changed[event_id] = False, None
                    self._revise(event_id, lost_a_vote=ballot.label is not None)
        return list(changed)

    def _configure(self, entry: Configured) -> list[str]:
        if entry.share != self.share:
            self.share, self.share_since = entry.share, self._mark(entry.at)
        if entry.classes == self.classes:
            return []
        self.classes = entry.classes
        self.class_changes.append(entry)
        self.draws.clear()  # their predictions are indices into the old classes
        changed: OrderedSet = {}
        for event_id, case in self.cases.items():
            for ballot in case.ballots:
                if ballot.counted and ballot.label in entry.successors:
                    successors = entry.successors[ballot.label]
                    if len(successors) == 1:
                        ballot.label = successors[0]
                    else:
                        ballot.counted = False
                    changed[event_id] = None
                    self._revise(event_id, lost_a_vote=not ballot.counted)
        return list(changed)
