"""A node changes hands between RKE2 and podstage."""

import base64
import json
import re

from support import rke2
from support.cluster import KUBECONFIG
from support.joining import assert_reachable, close_kubelet_port
from support.node import CONFIG, DATA
from support.system import eventually

WRITER = f"""
n=0
while :; do
  n=$((n + 1))
  {DATA}/bin/kubectl --kubeconfig={KUBECONFIG} --request-timeout=3s -n kube-public create configmap w-$n && echo w-$n >>/root/acknowledged
  sleep 0.5
done
"""


def create_secret(node):
    node.kubectl("create", "secret", "generic", "precious", "--namespace=kube-system", "--from-literal=word=kept")


def has_secret(node):
    return base64.b64decode(node.wait_for("secret", "precious")["data"]["word"]) == b"kept"


def annotations(node):
    """RKE2's own, but for those of its snapshots and of a cloud controller, which these nodes lack."""
    found = node.wait_for("node", node.name)["metadata"].get("annotations", {})
    return {name: value for name, value in found.items() if re.search(r"rke2.*/(node-|encryption-)", name)}


def acknowledged(node):
    return set(node.sh("cat /root/acknowledged || true").stdout.split())


def assert_writes_go_on_and_none_is_lost(node):
    before = acknowledged(node)
    now = eventually(lambda: (seen := acknowledged(node)) > before and seen, "a new write")
    stored = json.loads(node.kubectl("get", "configmaps", "--namespace=kube-public", "--output=json").stdout)["items"]
    assert now <= {one["metadata"]["name"] for one in stored}


def test_a_takeover_and_a_hand_back_under_a_client_that_writes(new_node):
    node = new_node("stock")
    node.configure("node-label: [a=b, c=d]\ntls-san: api.example.com\n", "20-site.yaml")
    node.sh(f"rm {CONFIG}.d/99-release.yaml")  # The folder tells it.
    node.start_rke2()
    node.wait_ready()
    create_secret(node)
    node.run_pod("survivor")
    node.run("systemd-run", "--unit=writer", "sh", "-c", WRITER)
    containers, shared, noted = node.containers(), rke2.shared_files(node.disk), annotations(node)
    assert len(noted) == 6
    node.kubectl("annotate", "node", node.name, *(f"{name}-" for name in noted if name.startswith("rke2")))
    plan = node.podstage("plan").stdout
    print(plan)
    assert len(plan.splitlines()) < 25

    node.take_over()
    print(node.run("journalctl", "--output=short-monotonic", "--no-hostname", "--identifier=podstage").stdout)
    node.podstage("status", "--exit-code")
    eventually(lambda: annotations(node).keys() == noted.keys(), "RKE2's annotations", limit=30)
    assert annotations(node) == noted
    assert_writes_go_on_and_none_is_lost(node)
    assert node.containers() == containers

    node.start_rke2()
    assert_writes_go_on_and_none_is_lost(node)
    assert has_secret(node) and rke2.shared_files(node.disk) == shared
    assert node.containers() == containers


def test_rke2_starts_on_a_cluster_that_podstage_made(new_node):
    node = new_node("made")
    node.start()
    node.wait_ready()
    create_secret(node)
    node.run_pod("survivor")
    shared, survivor = rke2.shared_files(node.disk), node.containers()["survivor"]
    node.start_rke2()
    assert has_secret(node) and rke2.shared_files(node.disk) == shared
    assert node.containers()["survivor"] == survivor

    node.run("systemctl", "disable", "--now", node.rke2_unit)
    node.take_over()
    node.run("systemctl", "disable", "--now", node.unit)
    node.run("systemctl", "enable", node.rke2_unit)
    node.reboot()  # With no etcd running, RKE2 reads the bootstrap data from etcd's files.
    node.start_rke2()
    assert has_secret(node)


def test_a_stock_worker_carries_on_under_a_server_that_is_taken_over_and_then_changes_hands_itself(new_node):
    server = new_node("stock")
    server.start_rke2()
    worker = new_node("worker", server)
    worker.start_rke2()
    server.run_pod("survivor", node="worker")
    close_kubelet_port(worker)
    containers = server.containers(), worker.containers()

    def restart_the_worker():
        worker.run("systemctl", "restart", worker.rke2_unit)

    for step in (server.take_over, restart_the_worker, worker.take_over, worker.start_rke2):
        step()
        assert_reachable(server, "survivor")
        assert (server.containers(), worker.containers()) == containers, step

    worker.power_off()
    assert len(server.get("node", "worker")["metadata"]["finalizers"]) == 2
    server.kubectl("delete", "node", "worker", "--timeout=30s")
    eventually(lambda: not server.get("secret", "worker.node-password.rke2"), "the name to be free")
