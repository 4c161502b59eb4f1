"""Time and peak memory for hard bodies and for overload, each on a new node with default settings."""

import argparse
import gzip
import json
import random
import resource
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from daemon import TOPIC, Daemon, serve

RECORDS = f"{TOPIC}/records"
MIB = 1 << 20
NAMES = 100_000
DEPTH = 1_000_000
JSON_LINES = {"Content-Type": "application/x-ndjson"}

Case = Callable[[Daemon], str]


def posting(
    body: bytes, headers: dict[str, str], clients: int = 1, path: str = RECORDS, find: str = ""
) -> Case:
    """Clients send the body at once. With `find`, the case lasts until a search finds that."""

    def send(daemon: Daemon) -> int:
        with closing(HTTPConnection(daemon.address)) as connection:
            connection.request("POST", path, body, headers)
            return connection.getresponse().status

    def case(daemon: Daemon) -> str:
        with ThreadPoolExecutor(clients) as pool:
            statuses = Counter(pool.map(send, [daemon] * clients))
        while find and daemon.search(find, count=0)["total"] == 0:
            time.sleep(0.05)
        return ", ".join(f"{count} × {status}" for status, count in statuses.items())

    return case


def stalling(clients: int, method: str, body: bytes, headers: dict[str, str]) -> Case:
    """Clients send what the node takes of a request, and then stall. Another then sends a line."""

    def case(daemon: Daemon) -> str:
        if method == "GET":
            daemon.post(lines(32 * MIB))
        with ExitStack() as stack:
            for _ in range(clients):
                connection = stack.enter_context(closing(HTTPConnection(daemon.address)))
                connection.request(method, RECORDS, headers=headers)
                connection.sock.setblocking(False)
                with suppress(BlockingIOError):
                    connection.sock.send(body)
            daemon.wait_until_idle()
            began = time.monotonic()
            daemon.post(b"a line")
            return f"another client's line takes {(time.monotonic() - began) * 1000:.0f} ms"

    return case


def lines(size: int) -> bytes:
    numbers = random.Random(1)
    part = "".join(f'{{"level":"info","request":"{numbers.getrandbits(256):064x}"}}\n' for _ in range(10_000))
    return part.encode() * (size // len(part))


def names(each_record: int) -> Case:
    starts = range(0, NAMES, each_record)
    records = (json.dumps({f"name{it}": it for it in range(start, start + each_record)}) for start in starts)
    return posting("\n".join(records).encode(), JSON_LINES, find=f"name{NAMES - 1}:{NAMES - 1}")


def inflating(encoding: str, clients: int = 1) -> Case:
    text = b"a line\n" * (16 * MIB // 7)
    if encoding == "gzip":
        part = gzip.compress(text)
    else:
        part = subprocess.run(["zstd", "-c"], input=text, capture_output=True, check=True).stdout
    return posting(part * 640, {"Content-Encoding": encoding}, clients)


def deep_otlp() -> Case:
    value = b'{"arrayValue":{"values":[' * DEPTH + b"]}}" * DEPTH
    body = b'{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":%b}]}]}]}' % value
    return posting(body, {"Content-Type": "application/json"}, path="/v1/logs")


CASES: dict[str, Callable[[], Case]] = {
    "one line": lambda: posting(b"a line", {}, find="line"),
    "100,000 names, one in each record": lambda: names(1),
    "100,000 names, all in one record": lambda: names(NAMES),
    "gzip of 10 GiB": lambda: inflating("gzip"),
    "zstd of 10 GiB": lambda: inflating("zstd"),
    "zstd of 10 GiB, 50 at once": lambda: inflating("zstd", 50),
    "JSON 1,000,000 deep": lambda: posting(
        b'{"a":' * DEPTH + b'"core"' + b"}" * DEPTH, JSON_LINES, find="core"
    ),
    "OTLP 1,000,000 deep": deep_otlp,
    "64 senders of 32 MiB": lambda: posting(lines(32 * MIB), JSON_LINES, 64),
    "2,000 stalled senders": lambda: stalling(2000, "POST", lines(MIB), {"Content-Length": str(60 * MIB)}),
    "500 stalled readers": lambda: stalling(500, "GET", b"", {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path, help="where to make scratch stores")
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    args = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print("| case | outcome | seconds | peak RSS, MiB |\n|---|---|---|---|")
    for name, prepare in CASES.items():
        if args.only not in name:
            continue
        case = prepare()
        with (
            tempfile.TemporaryDirectory(dir=args.folder) as folder,
            serve(args.program, Path(folder)) as daemon,
        ):
            began = time.monotonic()
            outcome = case(daemon)
            print(
                f"| {name} | {outcome} | {time.monotonic() - began:.2f} | {daemon.peak_mib():.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
