"""HTTP over TLS, with curl and certificates from openssl."""

import socket
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from node import HOST, PATIENCE_S, Node, run, wait_until

SETTINGS = 'serve.tls.certificate = "cert.pem"\nserve.tls.key = "key.pem"'
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]


def make_certificate(certificate: Path, key: Path) -> None:
    names = ["-subj", "/CN=node", "-addext", f"subjectAltName=IP:{HOST}"]
    run("openssl", "req", "-x509", *NEW_KEY, "-nodes", *names, "-out", certificate, "-keyout", key)


def test_curl_is_served_while_other_handshakes_stall(idle_node: Node, cleanup: ExitStack) -> None:
    node, certificate, key = idle_node, idle_node.store / "cert.pem", idle_node.store / "key.pem"
    make_certificate(certificate, key)
    # As an editor on Windows saves it.
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n"))
    node.configure(SETTINGS)
    node.run("user add", "ann", "admin", stdin="sécret :1\n".encode())
    node.start()
    address = (HOST, int(node.http.split(":")[1]))
    stalled = [cleanup.enter_context(socket.create_connection(address, PATIENCE_S)) for _ in range(20)]

    def curl(*arguments: str, stdin: bytes = b"") -> bytes:
        login = ["--cacert", str(certificate), "--user", "ann:sécret :1", "--noproxy", "*"]
        return run("curl", "-sS", "--fail-with-body", *login, *arguments, stdin=stdin)

    records, text = f"https://{node.http}/api/topics/t/records", b"a line\n" * 200_000
    curl("--data-binary", "@-", records, stdin=text)
    assert curl(f"{records}?format=text") == text
    with pytest.raises(subprocess.CalledProcessError):
        curl(f"{node.url}/healthz")

    make_certificate(certificate, key)
    node.hang_up()
    wait_until("it is renewed", lambda: ssl.get_server_certificate(address) == certificate.read_text())
    assert all(connection.recv(1) == b"" for connection in stalled), "they are given up"


def test_unusable_files_are_named(idle_node: Node) -> None:
    node, certificate, key = idle_node, idle_node.store / "cert.pem", idle_node.store / "key.pem"
    node.configure(SETTINGS)

    def refusal() -> str:
        command = [str(node.program), "serve", str(node.store), "--kafka", "off", "--http", node.http]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
        assert ended.returncode == 1
        return ended.stderr

    assert "cert.pem cannot be used for TLS: No such file" in refusal()
    make_certificate(certificate, node.store / "other.pem")
    make_certificate(node.store / "other.pem", key)
    assert "not the key of the first certificate" in refusal()
    key.write_bytes(run("openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:word"))
    assert "no private key without a passphrase" in refusal()
    certificate.write_bytes(run("openssl", "x509", "-in", certificate, "-outform", "der"))
    assert "no certificate as PEM" in refusal()
