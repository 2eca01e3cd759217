"""A service under load, and the faults that can be done to it."""

import json
import math
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from kafka.admin import MemberToRemove
from kafka.errors import KafkaError

from benchmarks.faults.checker import Limits, gather, judge
from benchmarks.faults.tampered import AIMED
from tests.broker import Node
from tests.service.daemon import STREAMAL, Replica, variables
from tests.service.plain import Feeder, Labeller, Worker, admin, follow, read_json

EVENTS_PER_SECOND = 60
# The share binds while all is well, and the rate while a new trainer makes up for lost time.
LIMITS = Limits(Fraction(5, 100), 40, 5)
SHORT_TIMEOUTS = {"kafka_session_timeout": 4, "kafka_timeout": 10}
PATIENCE_SECONDS = 240
SERVICE_FAULTS = ("kill_scorer", "kill_trainer", "freeze_trainer", "rebalance_during_restore")
BROKER_FAULTS = ("kill_broker", "restart_broker")


class StalledError(Exception):
    """The service did not get over a fault."""


class Tripwire(Worker):
    """Sees what the trainer writes before it is committed, so that a fault can follow at once."""

    def __init__(self, broker: str, name: str) -> None:
        super().__init__()
        self._broker = broker
        self.written = {f"{name}.{role}": threading.Event() for role in ("ledger", "requests")}

    def work(self) -> None:
        for record in follow(self._broker, self.written, self.stopping):
            self.written[record.topic].set()


class Campaign:
    """A context manager that runs the replicas, the events and the labellers."""

    def __init__(
        self,
        broker: str,
        name: str,
        folder: Path,
        *,
        nodes: Sequence[Node] = (),
        replicas: int = 3,
        seed: int = 0,
        tamper: str | None = None,
    ) -> None:
        self._broker, self._name, self._folder, self._nodes = broker, name, folder, nodes
        self._variables = variables(broker, name, budget=LIMITS.setting(), **SHORT_TIMEOUTS)
        tampered = [sys.executable, "-m", "benchmarks.faults.tampered", str(tamper)]
        self._program = tampered if tamper else STREAMAL
        self._rng = random.Random(seed)
        self._wanted, self._started = replicas, 0
        self._replicas: list[Replica] = []
        self._feeder = Feeder(broker, f"{name}.events", EVENTS_PER_SECOND)
        self._labeller = Labeller(broker, name, noise=0.1, sloppiness=0.1, seed=seed)
        self._tripwire = Tripwire(broker, name)
        self._stack = ExitStack()
        self.slowest_recovery_seconds = 0.0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(lambda: [replica.kill() for replica in self._replicas])
            self._restaff()
            for worker in (self._tripwire, self._labeller, self._feeder):
                stack.enter_context(worker)
            self.reach(answers=10)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *details: Any) -> None:
        self._stack.__exit__(*details)

    def inject(self, kind: str) -> None:
        """Do one fault, and wait until the service has spent all that it may again."""
        started = time.monotonic()
        getattr(self, f"_{kind}")()
        self._restaff()
        self.reach(self._allowed())
        self.slowest_recovery_seconds = max(
            self.slowest_recovery_seconds, time.monotonic() - started
        )

    def reach(self, answers: int) -> None:
        """Wait until this many requests have been seen and answered."""
        while (answered := len(self._labeller.answered)) < answers:
            self._until(lambda: len(self._labeller.answered) > answered, "another request")

    def finish(self) -> dict[str, int]:
        """Stop the events, let the service settle, stop it, and judge what it left."""
        self._await_brokers()
        self._feeder.__exit__()
        # A sabotaged service may never get there, and the figures will say so.
        with suppress(StalledError):
            self._until(lambda: len(self._labeller.answered) >= self._allowed(), "spending", 30)
        self._command("pause", "--wait", str(PATIENCE_SECONDS))
        visible = read_json(self._broker, f"{self._name}.requests")
        self.reach(len({request["request_id"] for request in visible}))
        self._labeller.__exit__()
        # `forget` waits for every earlier answer, so this confirms that none is unread.
        self._command("forget", "--labeller", "nobody", "--wait", str(PATIENCE_SECONDS))
        for replica in self._replicas:
            replica.stop()
        exported = [json.loads(line) for line in self._command("export", "labels").splitlines()]
        return judge(gather(self._broker, self._name, exported), LIMITS)

    def _kill_scorer(self) -> None:
        time.sleep(self._rng.random())
        trainer = self._trainer()
        self._kill(self._rng.choice([r for r in self._replicas if r is not trainer]))

    def _kill_trainer(self) -> None:
        trainer = self._trainer()
        self._strike(trainer, signal.SIGKILL)
        self._kill(trainer)

    def _freeze_trainer(self) -> None:
        zombie = self._trainer()
        wake_at = self._rng.choice(["trainer_elected", "trainer_ready"])
        await_successor = self._watch(wake_at, but=zombie)
        self._strike(zombie, signal.SIGSTOP)
        await_successor()
        time.sleep(self._rng.random())
        zombie.process.send_signal(signal.SIGCONT)

    def _rebalance_during_restore(self) -> None:
        """Expel members of the election while a new trainer restores: itself too, at times."""
        group = f"{self._name}.trainer"
        while True:
            with suppress(KafkaError), admin(self._broker) as client:
                old = self._trainer()
                await_successor = self._watch("trainer_elected", but=old)
                self._replicas.remove(old)
                old.process.terminate()
                try:
                    successor = await_successor()
                    members = client.describe_groups([group])[group]["members"]
                    expelled = self._rng.sample(members, min(len(members), self._rng.randint(1, 2)))
                    client.remove_group_members(
                        group, [MemberToRemove(m["member_id"]) for m in expelled]
                    )
                    if expelled and _role(successor) == "trainer_elected":
                        return
                finally:
                    old.stop()
            self._restaff()  # it came too late to count

    def _kill_broker(self) -> None:
        self._bounce_broker(signal.SIGKILL)

    def _restart_broker(self) -> None:
        self._bounce_broker(signal.SIGTERM)

    def _bounce_broker(self, number: int) -> None:
        """It starts again in the background, so the next fault may meet only two brokers."""
        self._await_brokers()
        node = self._rng.choice(self._nodes)
        self._await_moment()
        node.kill(number)
        time.sleep(3 * self._rng.random())
        node.start()

    def _await_brokers(self) -> None:
        self._until(lambda: all(node.is_ready() for node in self._nodes), "the brokers")
        self._until(lambda: not self._nodes or self._in_sync(), "the brokers to catch up")

    def _in_sync(self) -> bool:
        time.sleep(0.5)
        with suppress(KafkaError), admin(self._broker) as client:
            partitions = [p for topic in client.describe_topics() for p in topic["partitions"]]
            return all(len(partition["isr_nodes"]) == len(self._nodes) for partition in partitions)
        return False

    def _strike(self, trainer: Replica, number: int) -> None:
        if self._program is STREAMAL:
            self._await_moment()
            trainer.process.send_signal(number)
        else:
            struck = trainer.lines("struck")
            self._replicas.remove(trainer)  # its end is no surprise
            trainer.process.send_signal(AIMED[number])
            self._until(lambda: trainer.lines("struck") != struck, "the fault to land")
            self._replicas.append(trainer)

    def _await_moment(self) -> None:
        """Return as the trainer writes to the ledger, or publishes a request, or at any time."""
        if written := self._rng.choice([*self._tripwire.written.values(), None]):
            written.clear()
            written.wait(10)
        else:
            time.sleep(self._rng.random())

    def _watch(self, event: str, *, but: Replica) -> Callable[[], Replica]:
        """A function that waits until another replica logs `event` anew."""
        before = {r: len(r.lines(event)) for r in self._replicas if r is not but}

        def found() -> Replica | None:
            return next((r for r, count in before.items() if len(r.lines(event)) > count), None)

        return lambda: self._until(found, event, pause_seconds=0.01)

    def _trainer(self) -> Replica:
        def only() -> Replica | None:
            trainers = [replica for replica in self._replicas if _role(replica) == "trainer_ready"]
            return trainers[0] if len(trainers) == 1 else None

        return self._until(only, "one trainer")

    def _kill(self, replica: Replica) -> None:
        replica.kill()
        self._replicas.remove(replica)

    def _restaff(self) -> None:
        while len(self._replicas) < self._wanted:
            self._started += 1
            log_file = self._folder / f"replica-{self._started:03}.log"
            self._replicas.append(Replica(log_file, self._variables, program=self._program))
        self._until(lambda: all(replica.lines("ready") for replica in self._replicas), "replicas")
        self._trainer()

    def _allowed(self) -> int:
        return math.floor(LIMITS.share * self._feeder.next)

    def _until(
        self,
        check: Callable[[], Any],
        what: str,
        seconds: float = PATIENCE_SECONDS,
        pause_seconds: float = 0.1,
    ) -> Any:
        deadline = time.monotonic() + seconds
        while not (value := check()):
            for replica in self._replicas:
                if replica.process.poll() is not None:
                    raise RuntimeError(f"a replica ended:\n{replica.log_file.read_text()[-3000:]}")
            for worker in (self._feeder, self._labeller, self._tripwire):
                if worker.error:
                    raise worker.error
            if time.monotonic() > deadline:
                raise StalledError(f"waited {seconds} s for {what}; the logs are in {self._folder}")
            time.sleep(pause_seconds)
        return value

    def _command(self, *arguments: str) -> str:
        environment = os.environ | self._variables
        return subprocess.check_output([*STREAMAL, *arguments], env=environment, text=True)


def _role(replica: Replica) -> str | None:
    events = [line["event"] for line in replica.lines() if line["event"].startswith("trainer_")]
    return events[-1] if events else None
