"""Workers join by token."""

import json
import re

import pytest

from support import openssl
from support.joining import assert_reachable, close_kubelet_port, live_through_it_all, point_at
from support.metrics import samples
from support.node import DATA
from support.supervisor import ask, connect_through, node_headers, signing_request
from support.system import SOURCE, eventually


def test_the_cloud_init_example_joins_and_is_reached_through_its_tunnel(server, new_node):
    worker = new_node("worker-1", peer=server, install=False)
    worker.seed("/etc/hosts", f"127.0.0.1 localhost\n{server.address} server-1.example.org\n")
    example = (SOURCE / "config/cloud-init/worker.yaml").read_text()
    token = server.read(f"{DATA}/server/agent-token").strip()
    worker.boot_with(example.replace("PASTE_THE_TOKEN_HERE", token))
    close_kubelet_port(worker)
    eventually(lambda: "busybox" in worker.sh("podstage images list || true").stdout, "the import, with no server in reach")
    worker.connect(server)
    worker.wait_active()
    assert server.wait_ready("worker-1")["status"]["capacity"]["pods"] == "150"
    server.run_pod("tunnelled", node="worker-1")
    assert_reachable(server, "tunnelled")
    assert [(one["host"], one["tunnel"]) for one in worker.report("status")["servers"] if one["advertised"]] == [(server.address, True)]
    assert samples(worker.podstage("metrics").stdout)[f'server_tunnel_up{{server="{server.address}"}}'] == 1
    assert "worker-1" not in server.report("status")["nodes_without_tunnel"]
    assert all(token.rpartition(":")[2] not in one.run("journalctl", "--unit=podstage*").stdout for one in (server, worker))

    helpers = [(worker, "podstage-link"), (server, "podstage-link"), (server, "podstage-supervisor")]
    before = [machine.main_pid(unit) for machine, unit in helpers]
    for machine in (worker, server):
        machine.run("systemctl", "restart", machine.unit)
    assert [machine.main_pid(unit) for machine, unit in helpers] == before
    assert re.search(r"Uid:\s65534\s.*CapEff:\s0+\n", server.read(f"/proc/{before[-1]}/status"), re.DOTALL)

    worker.power_off()
    server.kubectl("delete", "--namespace=kube-system", "pod/tunnelled", "node/worker-1", "--force")


def test_what_the_supervisor_refuses_changes_nothing(server, tmp_path):
    certificate, key = openssl.files(tmp_path / "node")
    openssl.make_key(key)

    def sign(name, password="right", **credentials):
        request = {"body": signing_request(key), "headers": node_headers(name, password)}
        with server.network():
            return ask("/v1-rke2/client-kubelet.crt", **credentials, **request)

    def create(*options):
        return server.podstage("token", "create", *options).stdout.strip().rpartition(":")[2]

    def names():
        found = [one["metadata"]["name"] for one in server.get("secrets")["items"]]
        return {name.partition(".")[0] for name in found if name.startswith("guest")}

    expired, deleted, token = create("--ttl=1ms"), create(), create("--description=for guests")
    certificate.write_text(eventually(lambda: (reply := sign("guest", token=token))[0] == 200 and reply[1], "the token"))
    assert openssl.describe(certificate)["subject"] == "/O=system:nodes/CN=system:node:guest"
    listed = server.podstage("token", "list").stdout
    assert re.search(f"{token[:6]} .* for guests", listed) and token[7:] not in listed
    server.podstage("token", "delete", deleted[:6])
    eventually(lambda: sign("guest", token=deleted)[0] == 401, "the deleted token to be refused")

    assert [sign("guest-2", token=one)[0] for one in (expired, token[:7] + "0" * 16, "wrong")] == [401] * 3
    assert sign("guest-2", certificate=tmp_path / "node")[0] == 400
    assert sign("guest", certificate=tmp_path / "node")[0] == 401  # It has no Node.
    assert sign("guest", "another", token=token)[0] == sign(server.name, token=token)[0] == 403
    assert names() == {"guest"}
    server.kubectl("delete", "--namespace=kube-system", "secret", "guest.node-password.rke2")


@pytest.mark.deep
def test_workers_join_renew_reuse_a_name_and_reboot(new_node):
    server = new_node("server")
    server.start()
    live_through_it_all(server, lambda name: new_node(name, peer=server))


@pytest.mark.deep
def test_each_egress_mode_leads_where_it_should(new_node):
    server = new_node("server")
    server.start()
    worker = new_node("worker", peer=server)
    point_at(server, worker, server.read(f"{DATA}/server/agent-token").strip())
    worker.start()
    address = server.run_pod("web", node="worker")["status"]["podIP"]
    server.run("ip", "route", "add", "unreachable", address)

    def reaches_the_pod():
        with server.network():
            status, connection = connect_through(f"{address}:80", server.disk.data / "server/tls/client-kube-apiserver")
        with connection:
            return status == 200 and not connection.sendall(b"GET / HTTP/1.0\r\n\r\n") and b" 200 " in connection.recv(100)

    for mode, tunnels_pods in (("agent", False), ("pod", True), ("disabled", False), ("cluster", True)):
        server.configure(f"egress-selector-mode: {mode}\n", "30-egress.yaml")
        for machine in (server, worker):
            machine.podstage("reload")
        eventually(lambda: json.loads(worker.read(f"{DATA}/podstage/link.json"))["settings"]["egress-selector-mode"] == [mode], mode)
        assert_reachable(server, "web")
        eventually(lambda: reaches_the_pod() == tunnels_pods, f"the way to a pod in mode {mode}")
