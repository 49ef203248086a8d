"""A worker's link, with Python in the place of its servers: a real one cannot be made to misbehave."""

import json
import queue
import socket
from contextlib import ExitStack

import pytest

from support import openssl
from support.listener import Listener, is_listening, respond
from support.node import DATA
from support.supervisor import CONNECT, ERROR, PAUSE, PORT, Message, Tunnel, read_head, tls
from support.supervisor import DATA as BYTES
from support.system import eventually, resident_mebibytes

KUBELET = b"tcp/127.0.0.1:10250"


class Server:
    """Its API answers any path with its host."""

    def __init__(self, host, context, advertised):
        self.host, self.advertised, self.is_ready, self.tunnels = host, advertised, True, queue.Queue()
        self.listeners = [Listener(host, port, self.serve, context) for port in (6443, PORT)]

    def serve(self, connection):
        while head := read_head(connection):
            if "/v1-rke2/connect" in head:
                connection.settimeout(60)
                return self.tunnels.put(Tunnel.of_server(connection, head))
            if "/v1-rke2/apiservers" in head:
                respond(connection, json.dumps([f"{host}:6443" for host in self.advertised]))
            else:
                respond(connection, self.host, 200 if self.is_ready else 500)

    def close(self):
        for listener in self.listeners:
            listener.close()


@pytest.fixture
def cluster(node, scratch):
    """Starts the link. Its `server` is 127.0.0.2, which advertises those hosts."""
    openssl.make_authority(scratch / "ca", "ca")
    openssl.sign(scratch / "server", scratch / "ca", "/CN=server", "serverAuth", ["127.0.0.1"])
    node.write(f"{DATA}/agent/server-ca.crt", (scratch / "ca.crt").read_text())
    for name in ("client-kubelet", "client-rke2-controller"):
        openssl.sign(node.data / "agent" / name, scratch / "ca", "/CN=system:node:a")
    with ExitStack() as stack:

        def start(*advertised, absent=()):
            servers = {}
            for host in {"127.0.0.2", *advertised} - set(absent):
                servers[host] = Server(host, tls(scratch / "server", server_side=True), list(advertised))
                stack.callback(servers[host].close)
            settings = {"server": ["https://127.0.0.2:9345"], "egress-selector-mode": ["agent"]}
            node.write("/link.json", json.dumps({"role": "agent", "node": "a", "host": "a", "addresses": ["10.0.0.2"], "settings": settings}))
            link = stack.enter_context(node.running("link", "/link.json"))
            eventually(lambda: is_listening(6444), "the relays")
            return link, servers

        yield start


def through_relay():
    """The connection, and the server that it leads to."""
    connection = tls().wrap_socket(socket.create_connection(("127.0.0.1", 6443), timeout=60))
    connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
    read_head(connection)
    return connection, connection.recv(100).decode()


def wait_up(link, *hosts):
    lines = [f"{what} {host}:{port} is up" for host in hosts for what, port in (("at", 6443), ("to", PORT))]
    eventually(lambda: all(line in link.log() for line in lines), f"{hosts} to be up")


def echo(connection):
    while data := connection.recv(2**16):
        connection.sendall(data)


def test_connections_to_a_server_that_is_not_ready_are_cut_and_go_to_another(cluster, node):
    link, servers = cluster("127.0.0.3", "127.0.0.4")
    wait_up(link, "127.0.0.3", "127.0.0.4")
    connection, first = through_relay()
    servers[first].is_ready = False
    assert connection.recv(1) == b""
    assert {first, through_relay()[1]} == {"127.0.0.3", "127.0.0.4"}
    saved = json.loads((node.data / "agent/etc/rke2-agent-load-balancer.json").read_text())
    assert saved == {"ServerURL": "https://127.0.0.2:9345", "ServerAddresses": ["127.0.0.3:9345", "127.0.0.4:9345"]}


def test_the_address_in_server_stays_in_use_while_no_advertised_one_answers(cluster):
    link, _ = cluster("127.0.0.3", absent=["127.0.0.3"])
    eventually(lambda: "127.0.0.3:9345 is down" in link.log(), "the advertised server to count as down")
    wait_up(link, "127.0.0.2")
    assert through_relay()[1] == "127.0.0.2"


def test_a_server_that_leaves_the_list_loses_its_tunnel(cluster):
    link, servers = cluster("127.0.0.2", "127.0.0.3")
    tunnel = servers["127.0.0.3"].tunnels.get(timeout=60)
    for server in servers.values():
        server.advertised = ["127.0.0.2"]
    assert tunnel.receive() is None
    assert "127.0.0.3 is no longer a server" in link.log()


def test_a_forbidden_target_and_a_refused_dial_fail_only_that_connection(cluster):
    link, servers = cluster("127.0.0.2")
    tunnel = servers["127.0.0.2"].tunnels.get(timeout=60)
    with Listener("127.0.0.1", 10250, echo), Listener("127.0.0.1", 8000, echo) as forbidden:
        tunnel.send(2, CONNECT, KUBELET)
        for channel, target in enumerate((b"tcp/127.0.0.1:8000", b"tcp/localhost:10250", b"unix//run/x", b"tcp/127.0.0.1:10010"), 3):
            tunnel.send(channel, CONNECT, target)
            assert tunnel.receive()[:2] == (channel, ERROR)
        tunnel.send(2, BYTES, b"still open")
        assert tunnel.receive() == Message(2, BYTES, b"still open")
        assert not forbidden.connections
    assert "does not allow 127.0.0.1:8000" in link.log()


def test_a_reader_that_stalls_is_paused_costs_bounded_memory_and_holds_up_no_other(cluster):
    link, servers = cluster("127.0.0.2")
    tunnel = servers["127.0.0.2"].tunnels.get(timeout=60)
    with Listener("127.0.0.1", 10250, lambda _: None), Listener("127.0.0.1", 10010, echo):
        before = resident_mebibytes(link.pid)
        tunnel.send(2, CONNECT, KUBELET)
        for _ in range(4096):  # 128 MiB, whatever the link says.
            tunnel.send(2, BYTES, bytes(2**15))
        tunnel.send(3, CONNECT, b"tcp/127.0.0.1:10010")
        tunnel.send(3, BYTES, b"last")
        kinds = [message.kind for message in iter(tunnel.receive, Message(3, BYTES, b"last"))]
        assert kinds[0] == PAUSE and kinds[-1] == ERROR
        if "libasan" not in open(f"/proc/{link.pid}/maps").read():  # That keeps what is freed.
            assert resident_mebibytes(link.pid, "VmHWM") - before < 32
