"""Port 9345 of a server whose API is not up, and workers that cannot join it. tests/node has the rest."""

import hashlib
import json
import re
import socket
from contextlib import ExitStack, suppress

import pytest

from support import archives, openssl
from support.containerd import Containerd
from support.listener import Listener, is_listening, respond
from support.node import DATA, Node
from support.supervisor import PORT, Tunnel, ask, connect_through, dial, read_head, signing_request, tls
from support.system import eventually

PASSWORD = "for-workers"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Node(tmp_path_factory.mktemp("s"))
    server.configure(f"node-name: one\nnode-ip: 10.0.0.1\ntoken: for-servers\nagent-token: {PASSWORD}\n")
    archives.write_rke2_archive(server.images)
    with Containerd.of(server):
        server.podstage("apply")
    server.tls = server.data / "server/tls"
    with server.running("supervisor", f"{DATA}/podstage/supervisor.json") as server.process:
        eventually(lambda: is_listening(PORT), "the supervisor")
        yield server


@pytest.fixture
def certificate(server, scratch):
    def make(subject, authority=server.tls / "client-ca", **options):
        openssl.sign(scratch / "leaf", authority, subject, **options)
        return scratch / "leaf"

    return make


def test_the_full_token_names_the_ca_that_anyone_may_fetch(server):
    status, authority = ask("/cacerts")
    assert (status, authority) == (200, (server.tls / "server-ca.crt").read_text())
    token = f"K10{hashlib.sha256(authority.encode()).hexdigest()}::node:{PASSWORD}\n"
    assert (server.data / "server/agent-token").read_text() == token


def test_a_balancers_health_check_is_no_refused_request(server):
    with socket.create_connection(("127.0.0.1", PORT), source_address=("127.0.0.77", 0)) as check, suppress(OSError):
        tls().wrap_socket(check).unwrap()
    assert ask("/ping") == (200, "pong")
    assert "127.0.0.77" not in server.process.log()


def test_only_a_workers_token_or_a_valid_certificate_of_this_cluster_is_accepted(server, certificate, scratch):
    node, before = "/O=system:nodes/CN=system:node:a", server.snapshot()
    openssl.make_authority(scratch / "other-ca", "other")

    def status(**credentials):
        return ask("/v1-rke2/config", **credentials)[0]

    assert status(token=PASSWORD) == status(certificate=certificate(node)) == 200
    assert status() == status(certificate=certificate("/O=others/CN=someone")) == 403
    assert status(token="wrong") == status(token="for-servers") == 401
    assert status(certificate=certificate(node, scratch / "other-ca")) == 401
    assert status(certificate=certificate(node, server.tls / "server-ca")) == 401
    assert status(certificate=certificate(node, usage="serverAuth")) == 401
    assert status(certificate=certificate(node, lifetime=-3600)) == 401
    assert status(certificate=certificate(node, lifetime=-3600), token=PASSWORD) == 200
    assert server.snapshot() == before
    assert not re.search(f"{PASSWORD}|for-servers", server.process.log())


def test_a_certificate_is_for_the_key_of_the_request_and_no_key_is_sent(server, scratch):
    certificate, key = openssl.files(scratch / "proxy")
    openssl.make_key(key)
    status, text = ask("/v1-rke2/client-kube-proxy.crt", PASSWORD, body=signing_request(key))
    certificate.write_text(text)
    assert status == 200 and "KEY" not in text and openssl.is_pair(scratch / "proxy")
    assert openssl.describe(certificate)["subject"] == "/CN=system:kube-proxy"
    assert ask("/v1-rke2/client-kube-proxy.crt", PASSWORD, body=b"")[0] == 400


def test_only_the_api_server_may_connect_and_it_speaks_first(server, certificate):
    def greet(connection):
        connection.sendall(b"hello " + connection.recv(100))

    api_server = server.tls / "client-kube-apiserver"
    with Listener("127.0.0.1", 8000, greet):
        assert connect_through("127.0.0.1:8000", certificate("/O=system:nodes/CN=system:node:a"))[0] == 403
        status, connection = connect_through("127.0.0.1:8000", api_server)
        connection.sendall(b"you")
        assert (status, connection.recv(100)) == (200, b"hello you")
    assert connect_through("127.0.0.1:8000", api_server)[0] == 502


@pytest.mark.parametrize("opcode, payload", [(1, b"text"), (2, b"\x80"), (2, b"\x02\x04\x04\x00tcp/127.0.0.1:22")])
def test_a_node_that_breaks_the_tunnels_rules_loses_only_its_tunnel(certificate, opcode, payload):
    tunnel = Tunnel.of_node(dial(certificate("/O=system:nodes/CN=system:node:a")))
    tunnel.send_frame(opcode, payload)
    assert tunnel.receive() is None
    assert ask("/ping") == (200, "pong")


@pytest.mark.parametrize(
    "text", ["nonsense\r\n\r\n", f"GET / HTTP/1.1\r\nA: {'a' * 17000}\r\n\r\n", "POST / HTTP/1.1\r\nContent-Length: 16385\r\n\r\n"],
    ids=["garbage", "head", "body"],
)
def test_a_request_past_a_limit_is_refused(server, text):
    with dial() as connection:
        connection.sendall(text.encode())
        assert " 400 " in read_head(connection)


def test_silent_peers_lock_nobody_out(server):
    with ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", PORT), timeout=60)) for _ in range(1100)]
        assert ask("/ping") == (200, "pong")
        with suppress(ConnectionResetError):
            assert silent[0].recv(1) == b""


def answering(body, status=200):
    def serve(connection):
        read_head(connection)
        respond(connection, body, status)

    return serve


@pytest.mark.parametrize(
    "address, token, stage, words",
    [
        ("nowhere.invalid:9345", PASSWORD, "name", "DNS"),
        ("127.0.0.1:9000", PASSWORD, "TCP", "firewall"),
        ("127.0.0.1:9001", PASSWORD, "TLS", "handshake"),
        ("127.0.0.1:9002", PASSWORD, "TLS", "load balancer or a proxy ends TLS"),
        ("127.0.0.2:6443", PASSWORD, "port", "server: https://127.0.0.2:9345"),
        ("127.0.0.1:9345", f"K10{'0' * 64}::node:{PASSWORD}", "CA hash", "another cluster"),
        ("127.0.0.1:9345", "for-servers", "token", "agent-token"),
        ("127.0.0.1:9345", PASSWORD, "request", "still starting"),
    ],
)
def test_a_failed_join_says_once_where_and_why(server, node, scratch, address, token, stage, words):
    node.configure(f"node-name: a\nnode-ip: 10.0.0.2\nserver: https://{address}\ntoken: {token}\n")
    archives.write_rke2_archive(node.images)
    openssl.make_authority(scratch / "balancer", "balancer")
    other = tls(scratch / "balancer", server_side=True)
    with (
        Listener("127.0.0.1", 9001, lambda connection: respond(connection, "no TLS here")),
        Listener("127.0.0.1", 9002, answering(ask("/cacerts")[1]), other),
        Listener("127.0.0.2", 6443, answering(json.dumps({"kind": "Status"}), 401), other),
        Containerd.of(node),
        node.running("agent") as agent,
    ):
        eventually(lambda: "cannot join" in agent.log() and "imported" in agent.log(), "a failed join, and the import")
        failure = node.report("status", status=None)["join_failure"]
        assert f"cannot join through {address} ({stage})" in failure["problem"] and words in str(failure)
        assert failure["problem"] in node.podstage("doctor", status=1).stdout
        assert "podstage_join_failing 1" in node.podstage("metrics").stdout
        assert agent.log().count("cannot join through") == 1 and not re.search(f"{PASSWORD}|for-servers", agent.log())
    assert not list(node.data.rglob("*.crt"))
