"""Those of doctor's checks that need systemd, a kubelet or cloud-init."""

import re
import shutil
from contextlib import contextmanager

import pytest

from support.cluster import ClusterNode
from support.doctor import PATIENT, complaints, only_complaint
from support.kubernetes import RELEASES
from support.node import CONFIG, DATA
from support.shared import Stage
from support.system import eventually

SCHEDULER = f"{DATA}/agent/pod-manifests/kube-scheduler.yaml"


def examine(node, *flags):
    return node.report("doctor", *PATIENT, *flags, status=None)


@contextmanager
def undone_by(node, script):
    try:
        yield
    finally:
        node.sh(script)
    node.wait_active()
    node.wait_healthy()


@pytest.mark.stage(Stage.FRESH)
def test_a_healthy_server_gives_no_warning(server):
    assert server.report("status", "--exit-code")["health"]["state"] == "healthy"
    said = [entry["MESSAGE"] for entry in server.journal("-t", "podstage")]
    assert sum("API does not answer" in line for line in said) <= 1
    report = examine(server)
    assert complaints(report) == {}
    assert [check["name"] for check in report["checks"] if check["status"] != "ok"] == ["selinux", "upgrade"]


def test_a_user_without_root_rights_is_told_what_is_unknown(server):
    def as_nobody(*arguments):
        return server.run("runuser", "--user=nobody", "--", "podstage", *arguments, status=1)

    said = as_nobody("doctor", *PATIENT).stdout
    assert any(line.split() == "unknown pods the check needs root".split() for line in said.splitlines()), said
    assert "root" in as_nobody("status").stderr


def test_a_pod_that_keeps_restarting_is_quoted_without_the_api_server(server):
    api_server = server.run("pidof", "kube-apiserver").stdout.strip()
    server.run("cp", SCHEDULER, "/root/scheduler.yaml")
    with undone_by(server, f"kill -CONT {api_server}; cp /root/scheduler.yaml {SCHEDULER}"):
        server.write(SCHEDULER, re.sub(r"uid: .*", "uid: broken", server.read(SCHEDULER)).replace("--profiling", "--profilling"))
        eventually(lambda: "after 1 restart" in complaints(examine(server)).get("pods", ""), "a restart")
        server.run("kill", "-STOP", api_server)
        said = complaints(examine(server))["pods"]
    assert "kube-scheduler is not healthy, after" in said and "unknown flag: --profilling" in said
    assert "kube-apiserver is not healthy" in said


@pytest.mark.deep
def test_a_pod_that_is_healthy_between_its_restarts(hardened):
    def proxy():
        return next(pod for pod in hardened.report("status")["pods"] if pod["name"] == "kube-proxy")

    with undone_by(hardened, f"rm {CONFIG}.d/60-own-pod.yaml; systemctl reload {hardened.unit}"):
        hardened.configure("kube-proxy-arg+: [v=1]\n", "60-own-pod.yaml")  # A new uid, which takes the restarts with it.
        hardened.run("systemctl", "reload", hardened.unit)
        for restarts in (1, 2, 3):
            hardened.run("pkill", "-KILL", "--exact", "kube-proxy")
            eventually(lambda: proxy().items() >= {"restarts": restarts, "healthy": True}.items(), "the next kube-proxy")
        assert "kube-proxy keeps restarting: 3 restarts so far" in complaints(examine(hardened))["pods"]


def test_a_service_that_waits_and_one_that_exits(new_node):
    node = new_node("stuck")

    def wait_for(*parts):
        eventually(lambda: all(part in complaints(examine(node)).get("services", "") for part in parts), parts[0])

    node.configure("node-ip: nowhere\n")
    node.run("systemctl", "start", "--no-block", node.unit)
    wait_for("podstage-server.service is starting", "config.yaml:1: node-ip")
    node.write(f"/etc/systemd/system/{node.unit}.service.d/typo.conf", "[Service]\nExecStart=\nExecStart=podstage servre\n")
    node.sh(f"systemctl daemon-reload; systemctl stop {node.unit}; systemctl start --no-block {node.unit}")
    wait_for("podstage-server.service is exited (exit status 2)", "did you mean server?")


def test_a_stopped_service_and_pods_near_max_pods(server):
    with undone_by(server, f"systemctl start {server.unit}"):
        server.run("systemctl", "stop", server.unit)
        assert "podstage-server.service is not running" in only_complaint(examine(server), "services", "warning")
    said = complaints(examine(server, "--release", RELEASES["1.34"], "--kubelet-arg", "max-pods=5"))["upgrade"]
    assert "of max-pods=5 run here" in said


def test_a_machine_whose_cloud_init_got_no_user_data():
    with ClusterNode("bare", 200) as node:
        shutil.rmtree(node.on_disk("/etc/rancher"))
        node.seed_cloud_init("")
        node.boot().sh("cloud-init status --wait; dpkg --install /opt/podstage/podstage_*.deb")
        said = complaints(examine(node))["boot"]
    assert "no configuration arrived" in said and "cloud-init got no user data" in said
