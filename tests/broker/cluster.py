"""Start, kill and restart the nodes of a KRaft cluster."""

import base64
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.broker.jars import class_path
from tests.programs import free_port

START_SECONDS = 240  # a few on an idle machine
JVM_FLAGS = [
    "-Xmx400m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
]


class Node:
    """One process that is both broker and controller."""

    def __init__(self, number: int, folder: Path) -> None:
        self.number = number
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.controller_address = f"127.0.0.1:{free_port()}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        self.properties = folder / "server.properties"
        self.log = folder / "server.log"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start it without waiting, since one node of three cannot become ready alone."""
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                _java("kafka.Kafka", self.properties), stdout=log, stderr=log, cwd=self.folder
            )

    def is_ready(self) -> bool:
        text = self.log.read_text()
        if self.process is None or self.process.poll() is not None:
            raise RuntimeError(f"broker {self.number} has stopped:\n{text[-3000:]}")
        return "Kafka Server started" in text

    def wait(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            if time.monotonic() > deadline:
                raise RuntimeError(
                    f"broker {self.number} is stuck:\n{self.log.read_text()[-3000:]}"
                )
            time.sleep(0.1)

    def kill(self, number: int = signal.SIGKILL) -> None:
        if self.process:
            self.process.send_signal(number)
            self.process.wait()
            self.process = None


class Cluster:
    """A context manager for `size` nodes, whose data goes when it ends.

    `properties` override the brokers'. With `secure`, each node also listens with SASL_SSL on its
    `secure_address`. `format_options` go to the storage tool, such as `--add-scram`.
    """

    def __init__(
        self,
        size: int = 1,
        properties: Mapping[str, object] | None = None,
        *,
        secure: bool = False,
        format_options: Sequence[str] = (),
    ) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="streamal-kafka-"))
        self._overrides = properties or {}
        self._secure = secure
        self._format_options = format_options
        self.nodes = [Node(number, self._folder / str(number)) for number in range(1, size + 1)]
        self.bootstrap_servers = ",".join(node.address for node in self.nodes)

    def __enter__(self) -> Self:
        try:
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            for node in self.nodes:
                self._format(node, cluster_id)
            for node in self.nodes:
                node.start()
            for node in self.nodes:
                node.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _format(self, node: Node, cluster_id: str) -> None:
        node.folder.mkdir()
        lines = (f"{key}={value}\n" for key, value in self._properties(node).items())
        node.properties.write_text("".join(lines))
        options = [f"--cluster-id={cluster_id}", "-c", node.properties, *self._format_options]
        done = subprocess.run(
            _java("kafka.tools.StorageTool", "format", *options), capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"cannot format the broker's storage:\n{done.stdout}{done.stderr}")

    def _properties(self, node: Node) -> dict[str, object]:
        replicas = len(self.nodes)
        listeners = f"PLAINTEXT://{node.address}"
        if self._secure:
            listeners += f",SASL_SSL://{node.secure_address}"
        return {
            "process.roles": "broker,controller",
            "node.id": node.number,
            "log.dirs": node.folder / "data",
            "listeners": f"{listeners},CONTROLLER://{node.controller_address}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(
                f"{other.number}@{other.controller_address}" for other in self.nodes
            ),
            "offsets.topic.num.partitions": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(2, replicas),
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "auto.create.topics.enable": "false",
            "num.network.threads": 2,
            "num.io.threads": 2,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.index.size.max.bytes": 1 << 20,
            **self._overrides,
        }


def _java(main_class: str, *arguments: object) -> list[str]:
    return ["java", *JVM_FLAGS, "-cp", class_path(), main_class, *map(str, arguments)]
