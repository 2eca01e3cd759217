"""`python -m benchmarks.faults.tampered MODE run ...` is streamal with a patch applied.

In every mode a kill or a freeze waits for the worst moment: when the trainer holds answers and
new requests that it has not yet recorded. `aimed` does only that. The other modes also remove
one safeguard, to show that the checker can fail.
"""

import os
import secrets
import signal
import sys
import time

from streamal import cli
from streamal.engine.ledger import Requested, Voted
from streamal.engine.trainer import Trainer
from streamal.service import commits, log
from streamal.service.clients import Writer
from streamal.service.commits import Commits

AIMED = {signal.SIGKILL: signal.SIGUSR1, signal.SIGSTOP: signal.SIGUSR2}  # how to ask for each


def main(mode: str, arguments: list[str]) -> int:
    _aim()
    {"aimed": lambda: None, "unfenced": _unfence, "publish-first": _publish_first}[mode]()
    return cli.main(arguments)


def _aim() -> None:
    record, waiting = Commits.record, []
    for fault, request in AIMED.items():
        signal.signal(request, lambda *_, fault=fault: waiting.append(fault))

    def struck_first(self, ready, *rest):
        if waiting and {Requested, Voted} <= set(map(type, ready.entries)):
            log.info("struck")
            os.kill(os.getpid(), waiting.pop())
        record(self, ready, *rest)
        if waiting:
            time.sleep(1.5)  # so that answers and a summary meet in the next round

    Commits.record = struck_first


def _unfence() -> None:
    """Give each trainer its own transactional id, so that none shuts out the one before."""
    commits.Writer = lambda settings, **options: Writer(
        settings, **options | {"transactional_id": secrets.token_hex(8)}
    )


def _publish_first() -> None:
    """Show requests to the labellers before the ledger has them."""
    step, record, trainers = Trainer.step, Commits.record, []

    def remembered(self, *arguments, **options):
        trainers[:] = [self]
        return step(self, *arguments, **options)

    def published_first(self, ready, *rest):
        # The entry that says so joins the others, which it must follow.
        self._append = ready.entries.extend
        self.publish(trainers[0])
        del self._append
        record(self, ready, *rest)

    Trainer.step, Commits.record = remembered, published_first


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
