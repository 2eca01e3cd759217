"""Elect one trainer among the replicas: whoever a second consumer group gives the ledger to.

The election gives only liveness. Two replicas can both believe that they have won, and then the
transactional id decides (see `training`). A member serves at most one term and then leaves the
group, so a trainer that has been fenced initialises again only after a fresh win, and never just
because it woke up.
"""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition
from kafka.coordinator.assignors.abstract import (
    AbstractPartitionAssignor,
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)

from streamal.service.clients import make_consumer
from streamal.service.reading import join_group
from streamal.service.shared import Shared
from streamal.service.threads import in_thread

PART = "election"
POLL_MS = 500


def campaign(shared: Shared, serve_term: Callable[[Shared, threading.Event], None]) -> None:
    """Stand for election and, on winning, call `serve_term` until its event is set or it ends."""
    topics = shared.pick("ledger", "events")
    shared.health.unready(PART, "joining the group")
    over = threading.Event()
    term: Future[None] | None = None
    with make_consumer(
        shared.settings,
        group_id=f"{shared.settings.name}.trainer",
        partition_assignment_strategy=[_Seniority(topics["events"].name)],
        retry_backoff_ms=POLL_MS,  # also how long an idle poll sleeps
    ) as consumer:
        seat = _Seat(consumer)
        join_group(consumer, topics["ledger"], seat)
        try:
            # Polls must come back to back: a join that ends between two of them is thrown away.
            while shared.goes_on(PART, topics) and not seat.lost and not (term and term.done()):
                consumer.poll(POLL_MS)
                if seat.won and not seat.lost and term is None:
                    shared.health.unready("trainer", "restoring")
                    term = in_thread("trainer", lambda: serve_term(shared, over))
                if seat.joined:
                    shared.health.ready(PART)
        finally:
            over.set()
            # Leaving the group after the last commit hands over at once, with nothing cut short.
            if term and shared.stop.is_set():
                wait([term])
    if term:
        term.result()


class _Seat(ConsumerRebalanceListener):  # type: ignore[misc]
    """It runs on the client's I/O thread, so it only sets flags."""

    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer = consumer
        self.joined = self.won = self.lost = False

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for partition in assigned:  # it is a token: nothing is read through this consumer
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self.lost |= self.won and not assigned
        self.won |= bool(assigned)
        self.joined = True

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Every rebalance revokes, and the trainer nearly always wins again, so it carries on."""

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self.lost = True


class _Seniority(AbstractPartitionAssignor):  # type: ignore[misc]
    """The latest winner wins again, so that replicas come and go without a restore."""

    def __init__(self, events_topic: str) -> None:
        self._events_topic = events_topic
        self._won_generation = 0

    @property
    def name(self) -> str:
        # The broker admits only members with a protocol in common, which keeps out a service
        # that has our name by mistake.
        return f"streamal:{self._events_topic}"

    def metadata(self, topics: Collection[str]) -> Any:
        return ConsumerProtocolSubscription(0, list(topics), self._won_generation.to_bytes(4))

    def assign(self, cluster: Any, members: list[Any]) -> dict[str, Any]:
        winner = max(members, key=lambda member: bytes(member.metadata.user_data))
        seat = [(winner.metadata.topics[0], [0])]
        return {
            member.member_id: ConsumerProtocolAssignment(0, seat if member is winner else [], b"")
            for member in members
        }

    def on_assignment(self, assignment: Any, generation: int) -> None:
        self._won_generation = generation if assignment.partitions() else 0
