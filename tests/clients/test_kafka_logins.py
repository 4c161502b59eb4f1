"""TLS, SASL and rights, with real clients."""

import ssl
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from kafka import KafkaConsumer, KafkaProducer

from clients import lines, values
from node import HOST, PATIENCE_S, Node, run

PASSWORD = "correct horse, battery=staple"


@pytest.fixture
def certificate(tmp_path: Path) -> Path:
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=node -addext subjectAltName=IP:{HOST}"
    run(*request.split(), "-keyout", key, "-out", certificate)
    return certificate


@pytest.fixture
def guarded(idle_node: Node, certificate: Path) -> Node:
    """It takes only TLS. `app` reads and writes the topics `app-*`, and `audit` reads `audit`."""
    key = certificate.with_name("key.pem")
    idle_node.configure(f"serve.tls = {{ certificate = '{certificate}', key = '{key}' }}")
    idle_node.run("user add", "app", "read:app-", "write:app-", stdin=PASSWORD.encode())
    idle_node.run("user add", "audit", "read:audit", stdin=PASSWORD.encode())
    idle_node.start()
    return idle_node


def kcat(
    node: Node, certificate: Path, user: str, mechanism: str = "SCRAM-SHA-256", password: str = PASSWORD
) -> list[str]:
    settings = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": certificate,
        # The librdkafka under kcat may be too old to match an IP address in a certificate.
        "ssl.endpoint.identification.algorithm": "none",
        "sasl.mechanism": mechanism,
        "sasl.username": user,
        "sasl.password": password,
    }
    return ["kcat", "-b", node.kafka, *(f"-X{name}={value}" for name, value in settings.items())]


def refusal(*command: str) -> str:
    ended = subprocess.run(command, input="x\n", capture_output=True, text=True, timeout=PATIENCE_S)
    assert (ended.returncode, ended.stdout) == (1, "")
    return ended.stderr


def test_two_clients_log_in_with_each_mechanism(guarded: Node, certificate: Path) -> None:
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"]:
        topic, sent = f"app-{mechanism}", values(mechanism, 10)
        login = {
            "bootstrap_servers": guarded.kafka,
            "security_protocol": "SASL_SSL",
            "ssl_context": ssl.create_default_context(cafile=certificate),
            "sasl_mechanism": mechanism,
            "sasl_plain_username": "app",
            "sasl_plain_password": PASSWORD,
        }
        command = kcat(guarded, certificate, "app", mechanism)
        run(*command, "-P", "-t", topic, stdin=lines(sent))
        with closing(KafkaProducer(**login)) as producer:
            producer.send(topic, b"last").get()
        with closing(KafkaConsumer(topic, auto_offset_reset="earliest", **login)) as consumer:
            assert [next(consumer).value for _ in sent] == sent
        assert run(*command, "-C", "-t", topic, "-e") == lines([*sent, b"last"])


def test_a_user_gets_only_what_was_granted(guarded: Node, certificate: Path) -> None:
    guarded.run("append", "app-orders", stdin=b"one\n")
    guarded.run("append", "audit", stdin=b"two\n")
    app, audit = kcat(guarded, certificate, "app"), kcat(guarded, certificate, "audit")
    assert run(*app, "-G", "billing", "-o", "beginning", "-e", "app-orders") == b"one\n"

    guess = kcat(guarded, certificate, "app", password="a wrong guess")
    assert "SASL authentication error" in refusal(*guess, "-L", "-m", "1")
    assert "Topic authorization failed" in refusal(*audit, "-C", "-t", "app-orders", "-e")
    assert "Topic authorization failed" in refusal(*audit, "-P", "-t", "audit")
    assert "Group authorization failed" in refusal(*audit, "-G", "billing", "-e", "audit")
    assert guarded.run("read", "audit") == b"two\n"
