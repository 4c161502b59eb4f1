"""How fast a daemon takes a file of JSON lines by HTTP, with indexing off: rate.py PROGRAM FOLDER FILE."""

import argparse
import http.client
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path


def bodies_of(lines: bytes, size: int) -> Iterator[bytes]:
    start = 0
    while start < len(lines):
        end = lines.find(b"\n", start + size) + 1 or len(lines)
        yield lines[start:end]
        start = end


def post(address: str, bodies: list[bytes], until: float) -> int:
    """Sends one body after another, and gives the bytes that were acknowledged."""
    connection, sent = http.client.HTTPConnection(address), 0
    for body in cycle(bodies):
        if time.monotonic() > until:
            break
        connection.request("POST", "/api/topics/t/records", body, {"Content-Type": "application/x-ndjson"})
        answer = json.load(connection.getresponse())
        assert (answer.get("bytes"), answer.get("unparsed")) == (len(body), 0), answer
        sent += len(body)
    return sent


def wait_for_address(daemon: subprocess.Popen[bytes]) -> str:
    assert daemon.stderr
    events = (json.loads(line) for line in daemon.stderr)
    return str(next(it["address"] for it in events if it.get("protocol") == "http"))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("folder", type=Path, help="where to make a scratch store")
    parser.add_argument("file", type=Path)
    parser.add_argument("--body-bytes", type=int, default=1 << 20)
    parser.add_argument("--connections", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--compress", choices=["on", "off"], default="on")
    args = parser.parse_args()
    bodies = list(bodies_of(args.file.read_bytes(), args.body_bytes))
    shares = [bodies[first :: args.connections] or bodies for first in range(args.connections)]

    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        store = Path(folder, "store")
        settings = ["t", "--index", "off", "--compress", args.compress]
        for command in (["init", store], ["topic", "create", store, *settings]):
            subprocess.run([args.program, *map(str, command)], check=True, capture_output=True)
        serve = [args.program, "serve", store, "--kafka", "off", "--http", "0"]
        with subprocess.Popen(serve, stderr=subprocess.PIPE) as daemon:
            try:
                address = wait_for_address(daemon)
                began, cpu_before = time.monotonic(), cpu_seconds(daemon.pid)
                with ThreadPoolExecutor(args.connections) as pool:
                    sent = sum(pool.map(lambda share: post(address, share, began + args.seconds), shares))
                seconds, cpu = time.monotonic() - began, cpu_seconds(daemon.pid) - cpu_before
            finally:
                daemon.kill()
    print(f"{sent / seconds / 1e6:.0f} MB/s; the daemon took {cpu / sent * 1e9:.2f} CPU seconds a GB")


if __name__ == "__main__":
    main()
