"""Groups as librdkafka uses them: cooperative and static members, restarts, and administration."""

from collections.abc import Callable
from contextlib import ExitStack

import pytest
from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from clients import create_topic, produce, values
from node import Node, wait_until


class Member:
    """A consumer of `events` in the group `readers`, with a note of all that befell it."""

    def __init__(self, node: Node, cleanup: ExitStack, settings: dict[str, str]) -> None:
        self.values: list[bytes | None] = []
        self.errors: list[KafkaError] = []
        self.revoked: list[int] = []
        common = {"group.id": "readers", "auto.offset.reset": "earliest", "heartbeat.interval.ms": "200"}
        self.consumer = Consumer({"bootstrap.servers": node.kafka, **common, **settings})
        self.consumer.subscribe(
            ["events"], on_revoke=lambda _, lost: self.revoked.extend(it.partition for it in lost)
        )
        cleanup.callback(self.consumer.close)

    def poll(self) -> None:
        for message in self.consumer.consume(1000, 0.01):
            if error := message.error():
                self.errors.append(error)
            else:
                self.values.append(message.value())

    def share(self) -> set[int]:
        return {it.partition for it in self.consumer.assignment()}


def poll_until(what: str, members: list[Member], is_done: Callable[[], object]) -> None:
    def poll() -> object:
        for member in members:
            member.poll()
        return is_done()

    wait_until(what, poll)


def test_a_cooperative_member_gives_up_only_what_moves(node: Node, cleanup: ExitStack) -> None:
    create_topic(node, "events", 4)
    settings = {"partition.assignment.strategy": "cooperative-sticky"}
    first = Member(node, cleanup, settings)
    poll_until("it has all", [first], lambda: len(first.share()) == 4)
    second = Member(node, cleanup, settings)
    poll_until("each has half", [first, second], lambda: len(second.share()) == 2)
    assert sorted(first.revoked) == sorted(second.share())
    assert first.share() | second.share() == {0, 1, 2, 3}


def test_a_static_member_is_replaced_without_a_rebalance(node: Node, cleanup: ExitStack) -> None:
    create_topic(node, "events", 4)
    old, bystander = (Member(node, cleanup, {"group.instance.id": name}) for name in ["a", "b"])
    poll_until("each has half", [old, bystander], lambda: len(old.share()) == len(bystander.share()) == 2)
    share = old.share()
    bystander.revoked.clear()

    new = Member(node, cleanup, {"group.instance.id": "a"})
    poll_until("the old one is fenced", [old, new, bystander], lambda: old.errors and new.share())
    assert "fenced" in old.errors[0].str()
    assert (new.share(), bystander.revoked) == (share, [])


def test_members_carry_on_after_a_crash_of_the_node(node: Node, cleanup: ExitStack) -> None:
    create_topic(node, "events", 4)
    early, late = values("early", 100), values("late", 100)
    produce("kcat", node, "events", early)
    member = Member(node, cleanup, {"enable.auto.commit": "false"})
    poll_until("all is read", [member], lambda: len(member.values) >= 100)

    node.kill()
    node.start()
    produce("kcat", node, "events", late)
    poll_until("all is read", [member], lambda: len(member.values) >= 200)
    assert sum(max(it.offset, 0) for it in member.consumer.commit(asynchronous=False)) == 200
    assert (set(member.values), len(member.values), member.revoked) == (set(early + late), 200, [])


def test_an_operator_sees_resets_and_deletes_a_group(node: Node, cleanup: ExitStack) -> None:
    produce("kcat", node, "events", values("record", 100))
    member = Member(node, cleanup, {"client.id": "billing"})
    poll_until("all is read", [member], lambda: len(member.values) == 100)

    admin = AdminClient({"bootstrap.servers": node.kafka})
    [listed] = admin.list_consumer_groups().result().valid
    assert (listed.group_id, listed.state) == ("readers", ConsumerGroupState.STABLE)
    [described] = admin.describe_consumer_groups(["readers"])["readers"].result().members
    assert (described.client_id, described.host) == ("billing", "/127.0.0.1")
    assert described.assignment.topic_partitions == [TopicPartition("events", 0)]
    with pytest.raises(KafkaException, match="NON_EMPTY_GROUP"):
        admin.delete_consumer_groups(["readers"])["readers"].result()

    member.consumer.close()
    everything = [ConsumerGroupTopicPartitions("readers")]
    [committed] = admin.list_consumer_group_offsets(everything)["readers"].result().topic_partitions
    assert committed.offset == 100
    back = ConsumerGroupTopicPartitions("readers", [TopicPartition("events", 0, 70)])
    admin.alter_consumer_group_offsets([back])["readers"].result()
    assert b'stripelog_consumer_lag{group="readers",topic="events",partition="0"} 30\n' in node.get(
        "/metrics"
    )

    admin.delete_consumer_groups(["readers"])["readers"].result()
    assert admin.list_consumer_groups().result().valid == []
    assert b"readers" not in node.get("/metrics")
