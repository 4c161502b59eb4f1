"""A Stripelog node with default settings, and its HTTP API."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread
from typing import Any, BinaryIO
from urllib.parse import urlencode

TOPIC = "/api/topics/logs"


@dataclass
class Daemon:
    pid: int
    address: str

    def call(self, path: str, body: bytes | None = None) -> bytes:
        with closing(HTTPConnection(self.address)) as connection:
            method = "GET" if body is None else "POST"
            connection.request(method, path, body, {"Content-Type": "application/x-ndjson"})
            return answer(connection)

    def post(self, lines: bytes) -> None:
        self.call(f"{TOPIC}/records", lines)

    def post_part(self, file: BinaryIO, part: range) -> None:
        """Has the kernel send it, since the client shares the node's cores."""
        with closing(HTTPConnection(self.address)) as connection:
            headers = {"Content-Type": "application/x-ndjson", "Content-Length": str(len(part))}
            connection.request("POST", f"{TOPIC}/records", headers=headers)
            connection.sock.sendfile(file, part.start, len(part))
            answer(connection)

    def search(self, query: str, **more: object) -> Any:
        return json.loads(self.call(f"{TOPIC}/search?{urlencode({'q': query, **more})}"))

    def metric(self, name: str) -> float:
        lines = self.call("/metrics").decode().splitlines()
        return next(float(it.split()[1]) for it in lines if it.startswith(f"stripelog_{name} "))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def wait_until_idle(self) -> None:
        before = -1.0
        while (now := self.cpu_seconds()) - before > 0.05:
            before = now
            time.sleep(1)


def answer(connection: HTTPConnection) -> bytes:
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise RuntimeError(f"{response.status}: {body.decode()}")
    return body


@contextmanager
def serve(program: Path, store: Path) -> Iterator[Daemon]:
    command = [str(program), "serve", str(store), "--create", "--kafka", "off", "--http", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            events = (json.loads(line) for line in process.stderr if line.startswith("{"))
            address = next(it["address"] for it in events if it["message"] == "listening")
            next(it for it in events if it["message"] == "ready")
            Thread(target=process.stderr.read, daemon=True).start()
            yield Daemon(process.pid, address)
        finally:
            process.terminate()
            process.wait()
