"""Each client with its default settings: alone, with the command line, and in a group."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from clients import CLIENTS, Reader, create_topic, lines, produce, stop, values
from node import Node, run, wait_until

PARTITIONS = {0, 1, 2, 3}


def wait_for_shares(node: Node, readers: list[Reader]) -> None:
    """A new group starts at the end, so this sends probes until each reader has its share of them."""
    sent: list[bytes] = []

    def have_shares() -> bool:
        sent.append(b"probe %d." % len(sent))
        produce("kcat", node, "events", [sent[-1]] * 20)
        for probe in sent:
            shares = [reader.partitions(probe) for reader in readers]
            if all(shares) and sorted(it for share in shares for it in share) == sorted(PARTITIONS):
                return True
        return False

    wait_until("the readers share the partitions", have_shares)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_group_shares_the_partitions_and_resumes_where_it_stopped(
    client: str, node: Node, cleanup: ExitStack
) -> None:
    create_topic(node, "events", len(PARTITIONS))
    one, other = (Reader(cleanup, client, node, "events", "readers") for _ in range(2))
    wait_for_shares(node, [one, other])

    early, late = values("early", 400), values("late", 400)
    produce(client, node, "events", early)
    wait_until("all is read", lambda: len(one.values(b"early") + other.values(b"early")) >= len(early))
    stop(one, other)
    assert sorted(one.values(b"early") + other.values(b"early")) == sorted(early)
    assert one.partitions(b"early") == PARTITIONS - other.partitions(b"early")

    node.kill()
    node.start()
    produce("kcat", node, "events", late)
    assert sorted(Reader(cleanup, client, node, "events", "readers").read(len(late))) == sorted(late)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_and_the_command_line_read_what_both_wrote(
    client: str, node: Node, cleanup: ExitStack
) -> None:
    produced, appended = values("produced", 2000), values("appended", 2000)
    produce(client, node, "new", produced)
    node.run("append", "new", stdin=lines(appended))
    assert node.run("read", "new") == lines(produced + appended)
    assert Reader(cleanup, client, node, "new").read(4000) == produced + appended


def test_a_consumer_reads_what_was_appended_before_the_daemon_started(idle_node: Node) -> None:
    text = lines([*values("line", 50_000), b"", b"not UTF-8: \xff\r"])
    idle_node.run("append", "old", stdin=text)
    idle_node.start()
    kcat = ["kcat", "-C", "-b", idle_node.kafka, "-t", "old", "-e"]
    assert run(*kcat) == text
    assert run(*kcat, "-o", "-1") == b"not UTF-8: \xff\r\n"


def test_rsyslog_ships_a_file_with_omkafka(node: Node, cleanup: ExitStack, tmp_path: Path) -> None:
    sent = values("line", 2000)
    (tmp_path / "app.log").write_bytes(lines(sent))
    (tmp_path / "rsyslog.conf").write_text(f"""
        global(workDirectory="{tmp_path}")
        module(load="imfile")
        module(load="omkafka")
        input(type="imfile" file="{tmp_path}/app.log" tag="app:" ruleset="ship")
        ruleset(name="ship") {{ action(type="omkafka" broker="{node.kafka}" topic="syslog") }}
        *.* stop
    """)
    command: list[str | Path] = ["rsyslogd", "-n", "-iNONE", "-f", tmp_path / "rsyslog.conf"]
    cleanup.callback(cleanup.enter_context(subprocess.Popen(command)).kill)

    wait_until("all has come", lambda: sum(log["end"] for log in node.json("logs")) >= len(sent))
    # Its default format puts a time and a host before each line, and a line break after.
    received = run("kcat", "-C", "-b", node.kafka, "-t", "syslog", "-e", "-f", "%s").splitlines()
    assert [line.split(b" app: ", 1)[1] for line in received] == sent
