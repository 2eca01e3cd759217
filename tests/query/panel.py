"""Plays the trainer's part towards a jury."""

from collections import Counter, defaultdict

from streamal.query.jury import Jury
from streamal.records import Vote
from streamal.settings.loading import make_settings


class Panel:
    def __init__(self, repeats="adaptive", classes=2, budget="100%", trusted=(), **paper):
        values = {"classes": [f"c{k}" for k in range(classes)], "budget": budget, "paper": paper}
        self.jury = Jury(make_settings(values | {"repeats": repeats, "trusted_labellers": trusted}))
        self.votes = defaultdict(list)
        self.asked = Counter()

    def tell(self, event_id, *answers):
        """Buy one request for each (labeller, label); None is a request that expires."""
        for answer in answers:
            self.asked[event_id] += 1
            if answer is not None:
                self.votes[event_id].append(Vote(*answer, self.asked[event_id]))
        self.jury.hear(event_id, self.votes[event_id], self.asked[event_id], 0)

    def correct(self, event_id, labeller, label):
        self.votes[event_id].append(Vote(labeller, label, 0))
        self.tell(event_id)

    def settle(self, event_id, answer, **options):
        """Ask about a new event, then buy every repeat that the jury wants."""
        wanted = [event_id]
        while wanted:
            for key, count in Counter(wanted).items():
                self.tell(key, *(answer(key) for _ in range(count)))
            wanted = self.jury.repeats(10_000, **options)
        return self.jury.verdict(event_id)
