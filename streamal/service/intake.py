"""The trainer's inputs: commands, answers and the scorers' summaries.

Their positions are stored in the ledger and never in a consumer group, so they commit with what
was made of the records, and do not expire.
"""

import time
from collections.abc import Mapping
from typing import Any

import msgspec
from kafka import KafkaConsumer, TopicPartition

from streamal.engine.answers import read_answer
from streamal.engine.inputs import ForgetEvent, ForgetLabeller
from streamal.engine.trainer import Trainer
from streamal.errors import RecordError
from streamal.messages import Answer
from streamal.service import log
from streamal.service.archive import GapError
from streamal.service.envelopes import open_command, open_summary
from streamal.service.events import DeadLetter
from streamal.service.reading import seek_to
from streamal.service.shared import Shared

ROLES = ("control", "answers", "candidates")  # an answer may correct a label just imported
MAX_ECHO_LENGTH = 1024
ROUND_RECORDS, ROUND_BYTES = 5000, 16 << 20  # keep one transaction well within its timeout


class Intake:
    """Feeds a trainer from where its ledger says that the last one stopped."""

    def __init__(self, shared: Shared, consumer: KafkaConsumer, trainer: Trainer) -> None:
        self._shared, self._consumer, self._trainer = shared, consumer, trainer
        topics = shared.pick("events", *ROLES)
        self._events_topic = topics["events"].name.encode()
        self._roles = {p: role for role in ROLES for p in topics[role].partitions}
        self._sources = {p: topics[role].source(p.partition) for p, role in self._roles.items()}
        self._dead_letters: list[DeadLetter] = []
        self._records = self._bytes = 0  # of commands and answers, since the last `hand_over`

        if trainer.book.spent and topics["answers"].source(0) not in trainer.book.positions:
            accept_gap(
                shared,
                f"{topics['answers'].name} is not the topic that the trainer read last, or it was "
                "deleted and created again, so answers may have been lost unread",
            )
        ends = consumer.end_offsets(list(self._roles))
        self._positions = self._resume(trainer.book.positions, ends)
        seek_to(consumer, self._positions)
        self._due = {p: end for p, end in ends.items() if self._roles[p] != "candidates"}
        self._held: tuple[TopicPartition, int] | None = None  # a command that waits for answers
        self._saved = trainer.book.positions.copy()

    @property
    def catching_up(self) -> bool:
        """Whether older commands or answers are unread. They may say not to spend."""
        return any(self._positions[partition] < end for partition, end in self._due.items())

    @property
    def is_full(self) -> bool:
        """Whether enough has come in for one round."""
        return self._records >= ROUND_RECORDS or self._bytes >= ROUND_BYTES

    def poll(self, timeout_ms: int) -> bool:
        """Pass on what has arrived. False if there was nothing."""
        polled = self._consumer.poll(timeout_ms)
        for partition, role in self._roles.items():
            for record in polled.get(partition, ()):
                if not self._take(role, partition, record, time.time()):
                    break
        # Not the last record's offset: transaction markers take offsets too.
        for partition in self._roles:
            if (position := self._consumer.position(partition, 0)) is not None:
                self._positions[partition] = position
        if self._held and self._answers_are_in():
            self._consumer.resume(self._held[0])
        return bool(polled)

    def hand_over(self) -> tuple[dict[str, int], bool, list[DeadLetter]]:
        """The positions, whether they must be stored, and the dead letters to store with them."""
        positions = {self._sources[p]: position for p, position in self._positions.items()}
        # Summaries may be read twice, so their position can wait for the next entry.
        moved = any(
            positions[source] != self._saved.get(source)
            for partition, source in self._sources.items()
            if self._roles[partition] != "candidates"
        )
        letters, self._dead_letters = self._dead_letters, []
        self._saved, self._records, self._bytes = positions, 0, 0
        return positions, moved, letters

    def _take(self, role: str, partition: TopicPartition, record: Any, now: float) -> bool:
        answer = None
        try:
            if role == "candidates":
                if record.key != self._events_topic:
                    raise RecordError("bad_event", "a service with other events has our name")
                self._trainer.receive(open_summary(record.value), now)
                return True
            self._records += 1
            self._bytes += len(record.value or b"")
            if role == "control":
                return self._command(partition, record, now)
            answer = read_answer(record.value)
            self._trainer.answer(answer, now)
        except RecordError as error:
            letter = DeadLetter.of(error, partition.topic, partition.partition, record.offset)
            letter.answer = _echo(answer) if answer else None
            self._dead_letters.append(letter)
            self._shared.metrics.rejected_inputs[error.cause] += 1
        return True

    def _command(self, partition: TopicPartition, record: Any, now: float) -> bool:
        command = open_command(record.value)
        place = (partition, record.offset)
        if isinstance(command, ForgetEvent | ForgetLabeller) and self._held != place:
            # It must also reach the answers that were sent before it, so those go first.
            answers = [p for p, role in self._roles.items() if role == "answers"]
            self._due |= self._consumer.end_offsets(answers)
            self._due[partition] = max(self._due[partition], record.offset + 1)
            if not self._answers_are_in():
                self._held = place
                self._consumer.seek(*place)
                self._consumer.pause(partition)
                return False
        self._held = None
        self._trainer.command(command, now)
        return True

    def _answers_are_in(self) -> bool:
        due = self._due.items()
        return all(self._positions[p] >= end for p, end in due if self._roles[p] == "answers")

    def _resume(
        self, saved: Mapping[str, int], ends: Mapping[TopicPartition, int]
    ) -> dict[TopicPartition, int]:
        positions = {}
        for partition, start in self._consumer.beginning_offsets(list(self._roles)).items():
            position = saved.get(self._sources[partition], start)
            if not start <= position <= ends[partition]:
                if self._roles[partition] != "candidates":
                    accept_gap(
                        self._shared,
                        f"the trainer stopped at offset {position} of {partition.topic}, partition "
                        f"{partition.partition}, which now holds {start} to {ends[partition]}, so "
                        "records were lost unread",
                    )
                position = start
            positions[partition] = position
        return positions


def accept_gap(shared: Shared, loss: str) -> None:
    """Stop at a loss, unless the operator has acknowledged it."""
    if not shared.accept_gap:
        raise GapError(f"{loss}. To go on all the same, start once with --accept-gap")
    log.warning("gap_accepted", loss=loss)


def _echo(answer: Answer) -> dict[str, Any]:
    """An answer's own fields, so that it can be mended and sent again. An event stays behind."""
    fields = msgspec.to_builtins(msgspec.structs.replace(answer, event=None))
    return {k: v[:MAX_ECHO_LENGTH] if isinstance(v, str) else v for k, v in fields.items()}
