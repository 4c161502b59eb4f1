"""Measures Stripelog's index, and ClickHouse's beside it. docs/performance.md gives the method.

Each step reads FOLDER/records.ndjson, which the program `varied` prints, and keeps its data in FOLDER.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

from daemon import Daemon, serve

BODY_BYTES = 4 << 20
CONNECTIONS = 3
REPEATS = 15
QUERIES = {
    "rare word": ("deadlock", "hasAllTokens(lower(message), 'deadlock')"),
    "common word": ("timeout", "hasAllTokens(lower(message), 'timeout')"),
    "field filter": ("service:billing status:503", "service = 'billing' AND status = 503"),
}
# ClickHouse is told the schema, and sorts by time as the queries do.
COLUMNS = """time DateTime64(3, 'UTC') CODEC(Delta, ZSTD(1)), level LowCardinality(String),
    service LowCardinality(String), host LowCardinality(String), trace_id String, message String,
    method LowCardinality(String), path String, status UInt16, duration_ms UInt32, client String,
    user_id UInt32"""
TEXT_INDEXES = {
    "clickhouse": ["message"],
    "clickhouse-all": ["message", "trace_id", "path", "client"],
}


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def report_time(name: str, action: Callable[[], object]) -> None:
    first, *later = (1000 * timed(action) for _ in range(1 + REPEATS))
    print(f"{name}: first {first:.1f} ms, then {statistics.median(later):.1f} ms")


def report_ingest(records: Path, count: int, seconds: float, cpu_seconds: float) -> None:
    rate = f"{count / seconds:,.0f} records/s, {records.stat().st_size / seconds / 1e6:.0f} MB/s"
    print(f"ingest: {count:,} records in {seconds:.1f} s ({rate}), {cpu_seconds:.1f} s of CPU")


def check_hits(records: Path, name: str, total: int, times: list[str]) -> None:
    """Whichever system comes second must find what the first did."""
    found = json.dumps([total, [datetime.fromisoformat(it).timestamp() for it in times]])
    path = records.with_name(f"{name} in {records.stat().st_size}.json")
    if not path.exists():
        path.write_text(found)
    elif path.read_text() != found:
        raise RuntimeError(f"the hits for the {name} are not those in {path}")


def bodies(records: Path, body_bytes: int) -> Iterator[range]:
    start, size = 0, records.stat().st_size
    with records.open("rb") as file:
        while start < size:
            file.seek(start + body_bytes)
            end = min(size, start + body_bytes + len(file.readline()))
            yield range(start, end)
            start = end


def post_part(node: Daemon, records: Path, part: range) -> None:
    with records.open("rb") as file:
        node.post_part(file, part)


def stripelog(program: Path, store: Path, records: Path) -> None:
    parts = list(bodies(records, BODY_BYTES))
    with serve(program, store) as node, ThreadPoolExecutor(CONNECTIONS) as pool:
        start = time.perf_counter()
        list(pool.map(partial(post_part, node, records), parts))
        print(f"acknowledged after {time.perf_counter() - start:.1f} s")
        while node.search("nothing", count=0)["unindexed"]:
            pass
        seconds, cpu_seconds = time.perf_counter() - start, node.cpu_seconds()
        report_ingest(records, node.search("", count=0)["total"], seconds, cpu_seconds)
        node.wait_until_idle()
        print(f"merges afterwards: {node.cpu_seconds() - cpu_seconds:.1f} s of CPU")
        for name, (query, _) in QUERIES.items():
            report_time(name, partial(node.search, query, total="false"))
            report_time(f"{name}, with its total", partial(node.search, query))
            found = node.search(query)
            check_hits(records, name, found["total"], [it["time"] for it in found["hits"]])
        index = node.metric("index_saved_bytes") + node.metric("index_unsaved_bytes")
        print(f"peak memory: {node.peak_mib():.0f} MiB")
    logs = json.loads(subprocess.check_output([program, "logs", store, "--json"]))
    print(f"stored: {logs[0]['bytes'] / 1e6:.0f} MB of records, {index / 1e6:.0f} MB of index")


def clickhouse(folder: Path, records: Path, indexed: list[str]) -> None:
    from chdb.session import Session

    session = Session(str(folder))

    def ask(sql: str, form: str = "CSV") -> str:
        return str(session.query(sql, form)).strip()

    text_index = "INDEX {0}_text lower({0}) TYPE text(tokenizer = 'splitByNonAlpha')"
    indexes = ", ".join(map(text_index.format, indexed))
    ask(f"CREATE TABLE logs ({COLUMNS}, {indexes}) ENGINE MergeTree ORDER BY time")
    start, cpu_start = time.perf_counter(), time.process_time()
    ask(f"""INSERT INTO logs SELECT * FROM file('{records}', JSONEachRow)
        SETTINGS date_time_input_format = 'best_effort', max_insert_threads = 2""")
    seconds, cpu_end = time.perf_counter() - start, time.process_time()
    report_ingest(records, int(ask("SELECT count() FROM logs")), seconds, cpu_end - cpu_start)
    while ask("SELECT count() FROM system.merges") != "0":
        time.sleep(1)
    print(f"merges afterwards: {time.process_time() - cpu_end:.1f} s of CPU")
    for name, (_, condition) in QUERIES.items():
        newest = f"SELECT * FROM logs WHERE {condition} ORDER BY time DESC LIMIT 100"
        count = f"SELECT count() FROM logs WHERE {condition}"
        report_time(name, partial(ask, newest, "JSONEachRow"))
        report_time(f"{name}, its total alone", partial(ask, count))
        times = [json.loads(it)["time"] + "Z" for it in ask(newest, "JSONEachRow").splitlines()]
        check_hits(records, name, int(ask(count)), times)
    sums = "sum(bytes_on_disk), sum(secondary_indices_compressed_bytes)"
    parts = ask(f"SELECT {sums} FROM system.parts WHERE active AND table = 'logs'")
    stored, index = map(int, parts.split(","))
    print(f"stored: {(stored - index) / 1e6:.0f} MB of records, {index / 1e6:.0f} MB of index")
    session.close()


def freshness(program: Path, store: Path, records: Path, megabytes: float, seconds: int) -> None:
    """While records arrive at a steady rate, times marked ones from acknowledgement to hit."""
    body_bytes = BODY_BYTES // 4
    interval = body_bytes / (megabytes * 1e6)
    parts = list(islice(bodies(records, body_bytes), int(seconds / interval)))

    def send(number: int) -> None:
        time.sleep(max(0, start + number * interval - time.perf_counter()))
        post_part(node, records, parts[number])

    def probe(number: int) -> float:
        time.sleep(max(0, start + number / 20 - time.perf_counter()))
        node.post(json.dumps({"message": f"probe{number}"}).encode())
        acknowledged = time.perf_counter()
        while not node.search(f"probe{number}")["hits"]:
            pass
        return time.perf_counter() - acknowledged

    with (
        serve(program, store) as node,
        ThreadPoolExecutor(CONNECTIONS) as senders,
        ThreadPoolExecutor(32) as probes,
    ):
        start = time.perf_counter()
        delays = probes.map(probe, range(int(20 * interval * len(parts))))
        list(senders.map(send, range(len(parts))))
        rate = parts[-1].stop / (time.perf_counter() - start) / 1e6
        ms = sorted(1000 * it for it in delays)
    p50, p99 = ms[len(ms) // 2], ms[len(ms) * 99 // 100]
    print(f"{len(ms)} probes at {rate:.0f} MB/s: p50 {p50:.0f}, p99 {p99:.0f}, max {ms[-1]:.0f} ms")


def field_names(program: Path, store: Path) -> None:
    """A million records of five fields each, among 100,000 names."""

    def record(number: int) -> str:
        names = (f"f{(number * 5 + it) * 7919 % 100_000}" for it in range(5))
        return json.dumps(dict.fromkeys(names, f"same v{number % 1009}"))

    starts = range(0, 1_000_000, 20_000)
    posts = ["\n".join(map(record, range(it, it + 20_000))).encode() for it in starts]
    with serve(program, store) as node:
        start = time.perf_counter()
        for lines in posts:
            node.post(lines)
        while node.search("nothing")["unindexed"]:
            pass
        print(f"searchable after {time.perf_counter() - start:.1f} s")
        node.wait_until_idle()
        for query in ["f54321:same", "f54321:*", "v7", "same", '"same v7"']:
            report_time(f"{query} ({node.search(query)['total']})", partial(node.search, query))
        print(f"peak memory: {node.peak_mib():.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["stripelog", *TEXT_INDEXES, "freshness", "fields"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--program", type=Path, default=Path("target/release/stripelog"))
    parser.add_argument("--rate", type=float, default=70, help="MB/s, for freshness")
    parser.add_argument("--seconds", type=int, default=30, help="for freshness")
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    records = arguments.folder.resolve() / "records.ndjson"
    data = records.with_name(f"{arguments.step}.data")
    data.mkdir()
    try:
        match arguments.step:
            case "stripelog":
                stripelog(program, data, records)
            case "freshness":
                freshness(program, data, records, arguments.rate, arguments.seconds)
            case "fields":
                field_names(program, data)
            case step:
                clickhouse(data, records, TEXT_INDEXES[step])
    finally:
        shutil.rmtree(data)


if __name__ == "__main__":
    main()
