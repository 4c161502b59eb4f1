"""Idempotent producers through crashes and the loss of disks.

STRIPELOG_KILLS sets how often the node is killed, and STRIPELOG_SEED when.
"""

import os
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from confluent_kafka import KafkaError, Message, Producer

from clients import create_topic
from node import PATIENCE_S, Node, run, wait_until

KILLS = int(os.environ.get("STRIPELOG_KILLS", "50"))
SEED = int(os.environ.get("STRIPELOG_SEED", "1"))
PARTITIONS = 4
CODECS = ["none", "lz4", "zstd"]
DISKS = ["ssd1", "hdd0", "ssd4", "hdd3"]


class Writer:
    """Sends records with rising numbers, and notes where the node said that it put each."""

    def __init__(self, node: Node, codec: str) -> None:
        self.name = codec
        self.sent = 0
        self.acknowledged: dict[tuple[int | None, int | None], bytes | None] = {}
        self.errors: list[KafkaError] = []
        self._producer = Producer(
            {
                "bootstrap.servers": node.kafka,
                "enable.idempotence": True,
                "compression.type": codec,
                # Small batches with no pause, so that several are under way at each kill.
                "batch.num.messages": 10,
                "linger.ms": 0,
                "reconnect.backoff.max.ms": 100,
                "retry.backoff.max.ms": 100,
                "log_level": 2,
            }
        )

    def _note(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self.errors.append(error)
        else:
            self.acknowledged[message.partition(), message.offset()] = message.value()

    def write(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            while len(self._producer) < 200:
                value = f"{self.name} {self.sent} {'x' * (self.sent % 100)}"
                self._producer.produce(
                    "orders", value, partition=self.sent % PARTITIONS, on_delivery=self._note
                )
                self.sent += 1
            self._producer.poll(0.01)
        assert self._producer.flush(PATIENCE_S) == 0


def wait_for_progress(writers: list[Writer]) -> None:
    # More than can have been under way at the last kill.
    goals = [len(writer.acknowledged) + 500 for writer in writers]
    wait_until(
        "every producer has gone on",
        lambda: all(len(it.acknowledged) > goal for it, goal in zip(writers, goals, strict=True)),
    )


@pytest.mark.timeout(60 + 20 * KILLS)
def test_no_acknowledged_record_is_lost_doubled_or_reordered(node: Node, cleanup: ExitStack) -> None:
    create_topic(node, "orders", PARTITIONS)
    writers, stopping = [Writer(node, codec) for codec in CODECS], threading.Event()
    pool = cleanup.enter_context(ThreadPoolExecutor(len(writers)))
    cleanup.callback(stopping.set)
    writing = [pool.submit(writer.write, stopping) for writer in writers]

    chance = random.Random(SEED)
    for kill in range(KILLS):
        wait_for_progress(writers)
        time.sleep(chance.uniform(0, 0.1))
        node.kill()
        for place, disk in enumerate(DISKS, 1):
            if kill == KILLS * place // (len(DISKS) + 1):
                (node.store / "disks" / disk).unlink()
        node.start()
    wait_for_progress(writers)
    stopping.set()
    for writer in writing:
        writer.result()

    node.kill()
    node.start()
    assert [disk["state"] for disk in node.json("status")["disks"]].count("missing") == len(DISKS)
    kcat = ["kcat", "-C", "-b", node.kafka, "-t", "orders", "-e", "-X", "check.crcs=true"]
    stored: dict[tuple[int | None, int | None], bytes | None] = {}
    numbers = defaultdict(list)
    for line in run(*kcat, "-f", "%p %o %s\n").splitlines():
        partition, offset, value = line.split(b" ", 2)
        stored[int(partition), int(offset)] = value
        name, number, _ = value.decode().split(" ")
        numbers[name, int(partition)].append(int(number))

    for it in writers:
        assert (it.errors, len(it.acknowledged)) == ([], it.sent)
        assert not it.acknowledged.items() - stored.items()
        for index in range(PARTITIONS):
            assert numbers[it.name, index] == list(range(index, it.sent, PARTITIONS))
    print(f"{len(stored)} records through {KILLS} kills")
