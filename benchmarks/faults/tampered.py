"""`python -m benchmarks.faults.tampered MODE run ...` is streamal with a patch applied.

`slow` only widens the gaps between commit steps, so that a few faults are sure to land in them.
The other modes also remove one safeguard, to show that the checker can fail.
"""

import secrets
import sys
import time

import msgspec

from streamal.cli import main
from streamal.service import commits, training
from streamal.service.clients import Writer
from streamal.service.commits import Commits

GAP_SECONDS = 0.8


def _before_recording(action):
    record = Commits.record

    def patched(self, ready, *rest):
        if ready.entries:
            action(self)
        record(self, ready, *rest)

    Commits.record = patched


def slow():
    """Hold answers for a while before recording them, and requests before committing them."""
    _before_recording(lambda _: time.sleep(GAP_SECONDS))
    published = training.Trainer.published
    training.Trainer.published = lambda self, requests, _: (
        time.sleep(GAP_SECONDS / 2) or published(self, requests, time.time())
    )


def unfenced():
    """Give each trainer its own transactional id, so that none shuts out the one before."""
    _before_recording(lambda _: time.sleep(GAP_SECONDS))
    commits.Writer = lambda settings, **options: Writer(
        settings, **options | {"transactional_id": secrets.token_hex(8)}
    )


def publish_first():
    """Show requests to the labellers before the ledger has them."""
    step, current = training.Trainer.step, {}

    def remember(self, *arguments, **options):
        current["trainer"] = self
        return step(self, *arguments, **options)

    def publish(self):
        with self._transaction():
            for request in current["trainer"].outbox(time.time()):
                self._writer.send(self._topics.requests, msgspec.json.encode(request))
        time.sleep(GAP_SECONDS)

    training.Trainer.step = remember
    _before_recording(publish)
    Commits.publish = lambda self, trainer: trainer.published(
        trainer.outbox(time.time()), time.time()
    )


if __name__ == "__main__":
    {"slow": slow, "unfenced": unfenced, "publish-first": publish_first}[sys.argv[1]]()
    sys.exit(main(sys.argv[2:]))
