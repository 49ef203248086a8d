"""A healthy node is broken in one way at a time. `status`, `doctor`, the journal and the metrics must all say so."""

import re
import time

import pytest

from support import kubernetes
from support.cluster import ClusterNode
from support.doctor import PATIENT, complaints
from support.metrics import samples
from support.node import CONFIG, DATA
from support.system import eventually, run

pytestmark = [pytest.mark.deep, pytest.mark.xdist_group("watched")]

HEALTHY, UNHEALTHY = "4f79eea821a244afb802837f5cf43b8e", "0d94c41230074559aa89a36c174b457c"
METRICS = "podstage-metrics-address: 127.0.0.1:9346\n"
DISK = f"{DATA}/server/db"
ETCDCTL = f"cd {DATA}/server/tls/etcd; etcdctl --cacert server-ca.crt --cert client.crt --key client.key"


def served(node):
    script = "import urllib.request as web; print(web.urlopen('http://127.0.0.1:9346/metrics').read().decode(), end='')"
    return samples(node.run("python3", "-c", script).stdout)


def unit_status(node):
    return node.run("systemctl", "show", "--value", "--property=StatusText", node.unit).stdout


def wait_well(node):
    eventually(lambda: node.succeeds("podstage", "status", "--exit-code"), "a healthy status", limit=400)
    eventually(lambda: served(node)["healthy"] and "unhealthy" not in unit_status(node), "healthy metrics")


@pytest.fixture(scope="module")
def watched():
    with ClusterNode("watched", 100) as node:
        node.install().configure(METRICS + "etcd-arg: [quota-backend-bytes=16000000]\n")
        node.sh(f"mkdir -p {DISK}; mount -t tmpfs -o size=400m,mode=700 etcd {DISK}")
        node.copy(kubernetes.daemons() / "etcdctl", "/usr/local/bin/etcdctl")
        node.run("chmod", "755", "/usr/local/bin/etcdctl")
        node.start()
        yield node


def assert_seen_and_mended(node, component, damage, repair, words):
    wait_well(node)
    since = f"--since=@{time.time():.3f}"

    def told(event):
        return [entry["MESSAGE"] for entry in node.journal(since, f"MESSAGE_ID={event}", f"COMPONENT={component}")]

    node.sh(damage)
    try:
        started = time.monotonic()
        assert words in eventually(lambda: told(UNHEALTHY), f"a warning about {component}")[0]
        print(f"{component}: told after {time.monotonic() - started:.0f} s")
        states = {one["name"]: one["state"] for one in node.report("status", "--exit-code", status=1)["health"]["components"]}
        assert states[component] == "unhealthy"
        assert words in "\n".join(complaints(node.report("doctor", *PATIENT, status=1)).values())
        eventually(lambda: served(node)[f'component_healthy{{component="{component}"}}'] == 0, "the metrics")
        assert component in unit_status(node)
    finally:
        node.sh(repair)
    wait_well(node)
    eventually(lambda: told(HEALTHY), f"the news that {component} is back")
    assert len(told(UNHEALTHY)) == len(told(HEALTHY)) == 1


FAULTS = {
    "kubelet": ("systemctl stop podstage-kubelet", "systemctl start podstage-kubelet", "kubelet is not healthy"),
    "containerd": ("systemctl kill -s STOP --kill-whom=main podstage-containerd", "pkill -CONT -x containerd", "containerd"),
    "node": (
        f"{DATA}/bin/kubectl --kubeconfig /etc/rancher/rke2/rke2.yaml delete node watched",
        "systemctl restart podstage-kubelet",
        "the cluster has no Node watched",
    ),
    "address": (
        "ip address del 10.99.0.100/24 dev eth0; ip address add 10.99.0.101/24 dev eth0",
        "ip address flush dev eth0; ip address add 10.99.0.100/24 dev eth0; ip route replace default via 10.99.0.254",
        "no interface has that address",
    ),
    "etcd-disk": (f"cat /dev/zero >{DISK}/ballast || true", f"rm {DISK}/ballast", "is full"),
    "etcd-alarms": (
        # In small pieces, so that podstage cannot make room by defragmenting.
        f"n=0; while head -c 100000 /dev/zero | ({ETCDCTL} put ballast-$n); do n=$((n + 1)); done",
        f"{ETCDCTL} del --prefix ballast; {ETCDCTL} compact --physical $({ETCDCTL} get a -w fields | sed -n 's/.Revision. : //p');"
        f"{ETCDCTL} defrag; {ETCDCTL} alarm disarm",
        "NOSPACE",
    ),
    "etcd": (
        f"mv {DISK}/etcd/member/snap/db /root; mkdir {DISK}/etcd/member/snap/db; pkill -KILL -x etcd",
        f"rmdir {DISK}/etcd/member/snap/db; mv /root/db {DISK}/etcd/member/snap",
        "etcd is not healthy",
    ),
}


@pytest.mark.parametrize("component", FAULTS)
def test_a_broken_server(watched, component):
    assert_seen_and_mended(watched, component, *FAULTS[component])


def test_a_slow_answer_is_no_failure(watched):
    wait_well(watched)
    watched.sh("pkill -STOP -x kube-apiserver; (sleep 4; pkill -CONT -x kube-apiserver) & podstage status --exit-code")


def test_a_change_that_fails_on_a_full_disk_names_the_disk(watched):
    wait_well(watched)
    watched.configure("etcd-arg+: [snapshot-count=9000]\n", "50.yaml")
    watched.sh(FAULTS["etcd-disk"][0])
    said = watched.podstage("reload", status=1).stderr
    watched.sh(f"rm {DISK}/ballast {CONFIG}.d/50.yaml")
    assert re.search("is full|No space left", said) and "etcd-arg" not in said.partition("fix:")[2]
    watched.podstage("reload")


def test_a_worker_that_cannot_reach_its_server(watched, new_node):
    wait_well(watched)
    worker = new_node("far", peer=watched)
    worker.configure(METRICS + f"server: https://{watched.address}:9345\n")
    issued = watched.podstage("credentials", "issue", "far", "--node-ip", worker.address, "--out=-").stdout
    worker.write("/root/credentials", issued, mode="600")
    worker.podstage("credentials", "install", "/root/credentials")
    worker.start()
    damage, repair = f"iptables -I OUTPUT -d {watched.address} -j DROP", "iptables -D OUTPUT 1"
    assert_seen_and_mended(worker, "api", damage, repair, f"check that the server {watched.address} is up")


def test_a_server_without_a_default_route_is_told_to_set_node_ip_and_shuts_down_quietly(new_node):
    node = new_node("routeless")
    node.run("ip", "route", "del", "default")
    node.run("systemctl", "start", "--no-block", node.unit)
    eventually(lambda: any("set node-ip" in entry["MESSAGE"] for entry in node.journal("-t", "podstage")), "the hint")
    node.configure(f"node-ip: {node.address}\n")
    node.wait_active()

    node.run("systemctl", "poweroff", status=None)
    eventually(lambda: node.process.poll() is not None, "the shutdown", limit=240)
    said = run("journalctl", f"--directory={node.on_disk('/var/log/journal')}", "--output=cat").stdout
    assert f"Stopped {node.unit}" in said and "dbus.service/start" not in said and "start dbus.service" not in said
