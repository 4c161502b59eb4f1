"""Real senders deliver logs by HTTP, OTLP and syslog, and they read back as they were sent."""

import gzip
import json
import logging
import subprocess
from contextlib import ExitStack
from logging.handlers import SysLogHandler
from pathlib import Path
from typing import Any

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from node import Node, run, wait_until

LINES = [f'line {number}: "GET /a\\b?c=[{number}]" 日志 é' for number in range(200)]
TEXT = "".join(f"{line}\n" for line in LINES).encode()


def curl(node: Node, path: str, body: bytes, *headers: str) -> Any:
    options = [f"-H{header}" for header in headers]
    command = ["curl", "-sS", "--noproxy", "*", "--fail-with-body", "--data-binary", "@-", *options]
    return json.loads(run(*command, node.url + path, stdin=body))


def records(node: Node, topic: str, count: int) -> list[Any]:
    wait_until("all has come", lambda: sum(log["end"] for log in node.json("logs")) >= count)
    return [json.loads(line) for line in node.run("read", topic).splitlines()]


def test_what_curl_is_answered_for_survives_a_kill(node: Node) -> None:
    objects = b"".join(b'{"ts":%d,"id":%d,"v":1.50}\n' % (1700000000 + it, 2**70 + it) for it in range(500))
    assert curl(node, "/api/topics/text/records", TEXT)["records"] == len(LINES)
    headers = ["Content-Type: application/x-ndjson", "Content-Encoding: gzip"]
    taken = curl(node, "/api/topics/json/records", gzip.compress(objects + b'{"cut":\n'), *headers)
    assert (taken["records"], taken["unparsed"]) == (501, 1)
    node.kill()

    assert node.run("read", "text") == TEXT
    assert node.run("read", "json") == objects + b'{"cut":\n'
    span = ["--since", "2023-11-14T22:13:30Z", "--until", "2023-11-14T22:13:39.5Z"]
    assert node.run("read", "json", *span).splitlines() == objects.splitlines()[10:20]
    assert node.run("read", "json", *span, "--count", "3").splitlines() == objects.splitlines()[10:13]


def test_logger_sends_in_each_way(node: Node) -> None:
    host, port = node.syslog.split(":")
    ways = [["--udp"], ["--udp", "--rfc3164"], ["--tcp", "--rfc3164"], ["--tcp", "--octet-count"]]
    for number, way in enumerate(ways):
        # Few enough for the smallest of socket buffers.
        text = "\n".join(LINES[:50]).encode()
        run("logger", "-n", host, "-P", port, "-t", "app", "--id=7", "-p", "local3.warn", *way, stdin=text)
        found = records(node, "syslog", 50 * (number + 1))[50 * number :]
        assert [it["message"] for it in found] == LINES[:50]
        headers = {(it["app"], it["pid"], it["facility"], it["severity"]) for it in found}
        assert headers == {("app", "7", "local3", "warning")}


def test_python_logs_to_syslog(node: Node) -> None:
    host, port = node.syslog.split(":")
    handler = SysLogHandler((host, int(port)))
    handler.emit(logging.makeLogRecord({"levelname": "ERROR", "msg": "failed: two\nlines"}))
    handler.close()
    [found] = records(node, "syslog", 1)
    assert (found["severity"], found["message"]) == ("err", "failed: two\nlines")


@pytest.mark.parametrize("way", ["", 'tcp_framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format"'])
def test_rsyslog_forwards_a_file(node: Node, cleanup: ExitStack, tmp_path: Path, way: str) -> None:
    host, port = node.syslog.split(":")
    (tmp_path / "app.log").write_bytes(TEXT)
    (tmp_path / "rsyslog.conf").write_text(f"""
        global(workDirectory="{tmp_path}")
        module(load="imfile")
        input(type="imfile" file="{tmp_path}/app.log" tag="app:" ruleset="ship")
        ruleset(name="ship") {{ action(type="omfwd" target="{host}" port="{port}" protocol="tcp" {way}) }}
        *.* stop
    """)
    command: list[str | Path] = ["rsyslogd", "-n", "-iNONE", "-f", tmp_path / "rsyslog.conf"]
    cleanup.callback(cleanup.enter_context(subprocess.Popen(command)).kill)

    found = records(node, "syslog", len(LINES))
    assert [(it["app"], it["message"]) for it in found] == [("app", line) for line in LINES]


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_opentelemetry_sdk_exports_logs(node: Node, compression: Compression) -> None:
    provider = LoggerProvider(Resource({"service.name": "shop"}))
    exporter = OTLPLogExporter(f"{node.url}/v1/logs", compression=compression)
    provider.add_log_record_processor(BatchLogRecordProcessor(exporter))
    logger = provider.get_logger("cart", "1.2")
    attributes: dict[str, Any] = {"id": 2**63 - 1, "share": 0.1, "tags": ["a", "b"], "in": {"ok": True}}
    with TracerProvider().get_tracer("cart").start_as_current_span("pay") as span:
        for line in LINES:
            logger.emit(timestamp=10**18 + 1, severity_text="WARN", body=line, attributes=attributes)
    provider.shutdown()

    found = records(node, "otlp", len(LINES))
    assert [it["body"] for it in found] == LINES
    expected = {
        "time": "2001-09-09T01:46:40.000000001Z",
        "severity": "WARN",
        "attributes": attributes,
        "trace_id": f"{span.get_span_context().trace_id:032x}",
        "span_id": f"{span.get_span_context().span_id:016x}",
        "resource": {"service.name": "shop"},
        "scope": {"name": "cart", "version": "1.2"},
    }
    assert {name: found[-1][name] for name in expected} == expected
