"""What the Python clients' programs share. `clients.py` says how they are called."""

import signal
import sys
import threading
from collections.abc import Iterator

stopping = threading.Event()


def arguments() -> tuple[str, str, str, str | None]:
    """The role, the node's address, the topic, and the group if there is one."""
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    role, address, topic, *group = sys.argv[1:]
    return role, address, topic, group[0] if group else None


def records() -> Iterator[tuple[bytes, bytes]]:
    for line in sys.stdin.buffer:
        key, value = line.removesuffix(b"\n").split(b":", 1)
        yield key, value


def show(partition: int | None, value: bytes | None) -> None:
    assert partition is not None
    assert value is not None
    sys.stdout.buffer.write(b"%d %s\n" % (partition, value))
    sys.stdout.buffer.flush()
