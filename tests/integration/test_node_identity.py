"""The node's name and addresses. The cloud's metadata service is a server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.containerd import Containerd
from support.pods import Pod, render
from support.system import run


class Metadata(BaseHTTPRequestHandler):
    """Insists on IMDSv2's token."""

    def do_PUT(self):
        self.answer(self.path == "/latest/api/token" and "X-aws-ec2-metadata-token-ttl-seconds" in self.headers, "ticket")

    def do_GET(self):
        allowed = self.path == "/latest/meta-data/local-hostname" and self.headers["X-aws-ec2-metadata-token"] == "ticket"
        self.answer(allowed, "IP-10-0-0-1.ec2.internal")

    def answer(self, allowed, body):
        self.server.requests += 1
        self.send_response(200 if allowed and self.server.healthy else 503)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def metadata():
    with HTTPServer(("127.0.0.1", 0), Metadata) as server:
        server.requests, server.healthy = 0, True
        server.env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://127.0.0.1:{server.server_port}/"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_only_apply_asks_the_cloud_and_an_outage_renames_nothing(fresh, metadata):
    name = "ip-10-0-0-1.ec2.internal"
    fresh.configure("node-name-from-cloud-provider-metadata: true", "cloud.yaml")
    render(fresh, env=metadata.env)
    assert metadata.requests == 0

    with Containerd.of(fresh):
        fresh.podstage("apply", env=metadata.env)
        assert f"--hostname-override={name}" in fresh.arguments("kube-proxy")
        metadata.healthy = False
        fresh.podstage("apply", env=metadata.env)
        assert f"--hostname-override={name}" in fresh.arguments("kube-proxy")

    asked = metadata.requests
    assert render(fresh, env=metadata.env)["kube-proxy"].values("hostname-override") == [name]
    assert metadata.requests == asked


def test_a_preview_is_what_apply_writes(applied):
    for name, pod in render(applied).items():
        assert pod.path.read_text() == (applied.manifests / f"{name}.yaml").read_text()


def test_the_node_id_is_for_the_node_but_not_for_etcd(node):
    node.write("/etc/rancher/node/id", "0123abcd\n")
    pods = render(node, "--node-name", "one", "--with-node-id")
    assert pods["kube-proxy"].values("hostname-override") == ["one-0123abcd"]
    assert "0123abcd" not in pods["etcd"].path.read_text()


@pytest.mark.parametrize(
    "routes, address",
    [
        ("ip route add default dev eth1; ip -6 route add default dev eth0", "198.51.100.2"),
        ("ip route add default dev eth1 metric 200; ip route add default dev eth0 metric 100", "192.0.2.1"),
        ("ip -6 route add default dev eth0", "[2001:db8::1]"),
    ],
)
def test_the_defaults_are_the_host_name_and_the_default_routes_address(node, scratch, routes, address):
    host = f"""
        hostname Host.Example.com
        ip link add eth0 type veth peer name eth1; ip link set eth0 up; ip link set eth1 up
        ip address add 192.0.2.1/24 dev eth0; ip address add 2001:db8::1/64 dev eth0 nodad
        ip address add 198.51.100.2/24 dev eth1
        {routes}
        exec "$@" """
    run("unshare", "--net", "--uts", "sh", "-ec", host, "sh", *node.command("render", "--out", scratch))
    manifests = scratch / "pod-manifests"
    assert Pod(manifests / "kube-proxy.yaml").values("hostname-override") == ["host.example.com"]
    initial = json.loads(Pod(manifests / "etcd.yaml").manifest["metadata"]["annotations"]["etcd.k3s.io/initial"])
    assert initial["initial-advertise-peer-urls"] == f"https://{address}:2380"
    assert Pod(manifests / "kube-apiserver.yaml").values("advertise-address") == []
