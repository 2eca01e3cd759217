"""What the threads of one replica have in common."""

import threading
from dataclasses import dataclass, field

from streamal.service.clients import MAX_WRITTEN_BYTES
from streamal.service.metrics import Metrics
from streamal.service.probes import Health
from streamal.service.state import Parts
from streamal.service.topics import Topic
from streamal.settings import Settings

HEADROOM_BYTES = 16_000


@dataclass
class Shared:
    """Attributes are replaced whole, never changed in place, so readers need no lock."""

    settings: Settings
    metrics: Metrics
    accept_gap: bool = False
    health: Health = field(default_factory=Health)
    stop: threading.Event = field(default_factory=threading.Event)
    topics: dict[str, Topic] = field(default_factory=dict)  # by role
    record_limit: int = MAX_WRITTEN_BYTES  # of the topics that hold events
    model_parts: Parts | None = None  # the latest on the state topic
    _term: threading.Event | None = None  # the end of our trainer's term, once it has served
    _model_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def payload_limit(self) -> int:
        """What leaves room in one record for its key and the batch's header."""
        return self.record_limit - HEADROOM_BYTES

    @property
    def writes_model(self) -> bool:
        """Whether our own trainer hands over its models, so that nobody need read them back."""
        return self._term is not None and not self._term.is_set()

    def serve(self, parts: Parts | None) -> None:
        """Hand the scorer a model from the state topic, unless our trainer's prevail."""
        with self._model_lock:
            if not self.writes_model:
                self.model_parts = parts

    def serve_own(self, parts: Parts | None, over: threading.Event) -> None:
        """Hand the scorer a model that our trainer has committed, unless its term is `over`."""
        with self._model_lock:
            if not over.is_set():
                self._term, self.model_parts = over, parts

    def goes_on(self, part: str, topics: dict[str, Topic]) -> bool:
        """A loop's condition. It ends at a stop, and to start again if its topics have changed."""
        self.health.turn(part)
        return not self.stop.is_set() and all(self.topics[r] == t for r, t in topics.items())

    def pick(self, *roles: str) -> dict[str, Topic]:
        """Some of the topics, as they are now."""
        return {role: topic for role, topic in self.topics.items() if role in roles}
