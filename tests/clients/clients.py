"""Each Kafka client as a program, with its default settings, so that one test serves for all.

`PROGRAM produce ADDRESS TOPIC` sends the lines `KEY:VALUE` of its input.
`PROGRAM consume ADDRESS TOPIC [GROUP]` prints `PARTITION VALUE` until SIGTERM. Without a group, it reads
partition 0 from its start.
"""

import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from node import PATIENCE_S, Node, run, wait_until

FOLDER = Path(__file__).parent / "programs"
PROGRAMS: dict[str, list[str | Path]] = {
    "kafkajs": ["node", FOLDER / "with_kafkajs.js"],
    "kafka-python": [sys.executable, FOLDER / "with_kafka_python.py"],
    "aiokafka": [sys.executable, FOLDER / "with_aiokafka.py"],
    "confluent-kafka": [sys.executable, FOLDER / "with_confluent_kafka.py"],
}
CLIENTS = [*PROGRAMS, "kcat"]


def values(kind: str, count: int) -> list[bytes]:
    return [f'{kind} {number}: "naïve" 日志 {"x" * (number % 200)}'.encode() for number in range(count)]


def lines(records: Iterable[bytes]) -> bytes:
    return b"".join(record + b"\n" for record in records)


def create_topic(node: Node, topic: str, partitions: int) -> None:
    admin = AdminClient({"bootstrap.servers": node.kafka})
    admin.create_topics([NewTopic(topic, partitions, replication_factor=3)])[topic].result()


def produce(client: str, node: Node, topic: str, records: list[bytes]) -> None:
    """Gives each record a key of its own, so that they spread over the partitions."""
    keyed = lines(b"%d:%s" % pair for pair in enumerate(records))
    if client == "kcat":
        run("kcat", "-P", "-b", node.kafka, "-t", topic, "-K:", stdin=keyed)
    else:
        run(*PROGRAMS[client], "produce", node.kafka, topic, stdin=keyed)


class Reader:
    """A running consumer, and the partition and value of each record that it has printed."""

    def __init__(self, cleanup: ExitStack, client: str, node: Node, topic: str, group: str = "") -> None:
        command: list[str | Path]
        if client == "kcat":
            role = ["-G", group, topic] if group else ["-C", "-t", topic]
            command = ["kcat", "-b", node.kafka, "-u", "-f", "%p %s\n", *role]
        else:
            command = [*PROGRAMS[client], "consume", node.kafka, topic, *filter(None, [group])]
        self.records: list[tuple[int, bytes]] = []
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self._collector = threading.Thread(target=self._collect)
        self._collector.start()
        cleanup.callback(self._process.kill)

    def _collect(self) -> None:
        with self._process:
            for line in self._process.stdout or []:
                partition, value = line.removesuffix(b"\n").split(b" ", 1)
                self.records.append((int(partition), value))

    def values(self, prefix: bytes = b"") -> list[bytes]:
        return [value for _, value in self.records if value.startswith(prefix)]

    def partitions(self, prefix: bytes) -> set[int]:
        return {partition for partition, value in self.records if value.startswith(prefix)}

    def read(self, count: int) -> list[bytes]:
        """Waits for so many records, stops, and gives all that came."""
        wait_until(f"{count} records have come", lambda: len(self.records) >= count)
        stop(self)
        return self.values()


def stop(*readers: Reader) -> None:
    for reader in readers:
        reader._process.terminate()
    for reader in readers:
        reader._collector.join(PATIENCE_S)
        assert reader._process.returncode == 0
