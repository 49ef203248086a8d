"""From the package of release 0.1.0 to this one, on a running cluster."""

import shutil

import pytest

from support import bundle
from support.cache import cached, download
from support.cluster import ClusterNode, package
from support.joining import assert_reachable
from support.node import DATA
from support.system import SOURCE, eventually

RELEASED = "9e7843c"


@pytest.fixture(scope="module")
def released_package():
    def make(folder):
        download("sh", "-ec", f"git -C {SOURCE} archive {RELEASED} | tar -x && ./dev package && rm -r build", cwd=folder)

    return next(cached(f"release-{RELEASED}", make).glob("dist/*.deb"))


def install(node, deb):
    node.copy(deb, "/opt/podstage.deb")
    node.run("dpkg", "--install", "/opt/podstage.deb")


def running(node):
    return node.containers(), node.main_pid("podstage-containerd"), node.main_pid("podstage-kubelet")


def test_no_pod_restarts_and_no_pending_change_is_applied(released_package):
    with ClusterNode("server", 1) as server, ClusterNode("worker", 2, role="agent") as worker:
        for node in (server, worker):
            shutil.copy(node.tarball, node.on_disk(f"{DATA}/agent/images/{bundle.FILE_NAME}"))
            install(node.boot(), released_package)
        worker.connect(server)
        server.start()
        worker.configure(f"server: https://{server.address}:9345\n")
        credentials = server.podstage("credentials", "issue", worker.name, "--node-ip", worker.address, "--out=-").stdout
        worker.podstage("credentials", "install", "-", input=credentials)
        worker.start()
        server.run_pod("on-worker", node=worker.name)

        for node in (server, worker):
            node.configure("kube-proxy-arg: v=3\n", "60-pending.yaml")
            before, old = running(node), node.main_pid(node.unit)
            install(node, package())
            eventually(lambda: node.main_pid(node.unit) not in (old, "0"), "the new podstage")
            node.wait_active()
            eventually(lambda: node.podstage("status", "--exit-code", status=None).returncode == 0, "health")
            assert running(node) == before
            assert "--v=3" not in node.disk.arguments("kube-proxy")
            assert node.report("status")["changes"]["state"] == "pending"
        assert_reachable(server, "on-worker")

        for node in (server, worker):
            node.podstage("reload")
            assert "--v=3" in node.disk.arguments("kube-proxy")
        assert_reachable(server, "on-worker")
