"""Send commands to the trainer. They wait on the control topic if none is running."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from streamal.engine.inputs import Command
from streamal.engine.ledger import Progress
from streamal.service.archive import Archive
from streamal.service.clients import Writer, make_admin
from streamal.service.envelopes import seal
from streamal.service.topics import ensure_topics
from streamal.settings import Settings


class Receipt(NamedTuple):
    """The trainer has carried the commands out once `book.positions[source]` reaches `end`."""

    sent: int
    source: str
    end: int


def send_commands(settings: Settings, commands: Iterable[Command]) -> Receipt:
    """Send any number of commands, in order and in bounded memory, creating the topic if needed."""
    with make_admin(settings) as admin:
        control = ensure_topics(settings, admin, ["control"])["control"]
    sent = 0
    with Writer(settings) as writer:
        for command in commands:
            writer.send(control.name, seal(command), partition=0)
            sent += 1
        writer.confirm()
        return Receipt(sent, control.source(0), writer.end_offset)


def carried_out(archive: Archive, receipt: Receipt, seconds: float) -> bool:
    """Wait for the trainer to commit the commands. `archive` read its book before the send."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for entry in archive.newer_entries():
            if (
                isinstance(entry, Progress)
                and entry.positions.get(receipt.source, 0) >= receipt.end
            ):
                return True
        time.sleep(0.2)
    return False
