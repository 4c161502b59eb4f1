"""The fixtures that all tests with real clients share."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from node import Node


@pytest.fixture
def idle_node(tmp_path: Path) -> Iterator[Node]:
    """A node that has not been started."""
    node = Node(tmp_path)
    yield node
    node.close()
    shutil.rmtree(node.store)


@pytest.fixture
def node(idle_node: Node) -> Node:
    """A running node with default settings."""
    idle_node.start()
    return idle_node


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    """Ends what a test started. Name it after `node`, and clients end before the node does."""
    with ExitStack() as stack:
        yield stack
