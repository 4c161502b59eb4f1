"""A node for one test: a scratch store, the daemon on it, and the command line."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
PATIENCE_S = 60


def wait_until(what: str, is_done: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.05)


def run(*command: str | Path, stdin: bytes = b"") -> bytes:
    """Runs a command that must succeed, and gives its output."""
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True, timeout=PATIENCE_S).stdout


def hold_port() -> socket.socket:
    """Binds a port without listening: the daemon can listen on it, and nothing else is given it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    return holder


class Node:
    """It keeps its ports through restarts. The daemon's log is part of the report of a failed test."""

    def __init__(self, folder: Path) -> None:
        self.program = Path(os.environ["STRIPELOG"]).resolve()
        self.store = folder / "store"
        self._holders = [hold_port() for _ in range(3)]
        self.kafka, self.http, self.syslog = (f"{HOST}:{it.getsockname()[1]}" for it in self._holders)
        self.url = f"http://{self.http}"
        self._daemon: subprocess.Popen[bytes] | None = None
        self.run("init", "--ssd-size", "16MiB", "--hdd-size", "1GiB")

    def run(self, command: str, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        """Runs `stripelog COMMAND STORE ARGUMENTS`. The command may have two words."""
        return run(self.program, *command.split(), self.store, *arguments, stdin=stdin)

    def json(self, command: str, *arguments: str) -> Any:
        return json.loads(self.run(command, *arguments, "--json"))

    def get(self, path: str) -> bytes:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url + path, timeout=PATIENCE_S) as response:
            body: bytes = response.read()
        return body

    def configure(self, toml: str) -> None:
        """Adds to the end of stripelog.toml, for the next start."""
        with (self.store / "stripelog.toml").open("a") as settings:
            settings.write(f"\n{toml}\n")

    def start(self) -> None:
        addresses = ["--kafka", self.kafka, "--http", self.http, "--syslog", self.syslog]
        daemon = self._daemon = subprocess.Popen([self.program, "serve", self.store, *addresses])

        def listens() -> bool:
            assert daemon.poll() is None, "the daemon ended by itself"
            return all(is_listening(it.getsockname()) for it in self._holders)

        wait_until("the daemon listens", listens)

    def stop(self) -> None:
        assert self._daemon
        self._daemon.terminate()
        assert self._daemon.wait(PATIENCE_S) == 0
        self._daemon = None

    def hang_up(self) -> None:
        assert self._daemon
        self._daemon.send_signal(signal.SIGHUP)

    def kill(self) -> None:
        assert self._daemon
        assert self._daemon.poll() is None, "the daemon ended by itself"
        self._daemon.kill()
        self._daemon.wait()
        self._daemon = None

    def close(self) -> None:
        if self._daemon:
            self.kill()
        for holder in self._holders:
            holder.close()


def is_listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
