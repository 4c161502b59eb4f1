"""Clients that stall give way to those that need their memory. These tests mostly wait."""

import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead

import pytest

from node import PATIENCE_S, Node, wait_until

RECORDS = "/api/topics/t/records"
MIB = 1 << 20
LONG = (b"x" * 1023 + b"\n") * 5 * 1024


@pytest.fixture
def node(idle_node: Node) -> Node:
    idle_node.configure('serve.request_memory = "4MiB"')
    idle_node.run("topic create", "t", "--index", "off")
    idle_node.start()
    return idle_node


def post(node: Node, cleanup: ExitStack, body: bytes, claimed: int = 0) -> HTTPConnection:
    connection = cleanup.enter_context(closing(HTTPConnection(node.http, timeout=PATIENCE_S)))
    connection.request("POST", RECORDS, body, {"Content-Length": str(claimed or len(body))})
    return connection


def metric(node: Node, name: str) -> float:
    lines = node.get("/metrics").decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"stripelog_{name} "))


def test_a_claimed_length_takes_no_memory(node: Node, cleanup: ExitStack) -> None:
    for _ in range(200):
        post(node, cleanup, b"x", claimed=60 * MIB)
    assert post(node, cleanup, LONG).getresponse().status == 200
    assert metric(node, "connections") > 200
    assert metric(node, "request_memory_bytes") < MIB


def test_a_crowd_that_waits_for_memory_holds_up_no_small_request(node: Node, cleanup: ExitStack) -> None:
    for _ in range(200):
        post(node, cleanup, LONG[:40_000], claimed=60 * MIB)
    wait_until("most of them wait", lambda: metric(node, "requests_waiting") > 100)
    assert post(node, cleanup, b"small").getresponse().status == 200
    assert metric(node, "requests_waiting") > 50


def test_a_sender_that_stalls_gives_way(node: Node, cleanup: ExitStack) -> None:
    # It goes past the budget, which only one request can at a time.
    staller = post(node, cleanup, LONG, claimed=60 * MIB)
    wait_until("its bytes are taken", lambda: metric(node, "request_memory_bytes") >= len(LONG))
    assert post(node, cleanup, b"small").getresponse().status == 200
    assert b'code="408"' not in node.get("/metrics"), "a small request does not wait for it"
    assert post(node, cleanup, LONG).getresponse().status == 200
    assert staller.getresponse().status == 408
    assert json.loads(node.get("/api/topics"))[0]["records"] == LONG.count(b"\n") + 1


def test_a_reader_that_stalls_gives_way(node: Node, cleanup: ExitStack) -> None:
    # As JSON, this is far more than sockets hold.
    connection = post(node, cleanup, (b"\x01" * 1023 + b"\n") * 5 * 1024)
    connection.getresponse().read()
    connection.request("GET", RECORDS)
    staller = connection.getresponse()
    staller.readline()

    def is_cut_off_after_another_read() -> bool:
        assert len(node.get(f"{RECORDS}?count=1&format=text")) == 1024
        return metric(node, "connections") == 1

    wait_until("it is cut off", is_cut_off_after_another_read)
    with pytest.raises(IncompleteRead):
        staller.read()
