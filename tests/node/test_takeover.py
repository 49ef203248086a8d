"""One server's life: RKE2's, taken over, renewed, rebooted, restored from a backup, and handed back.

RKE2's part is played by a data folder in its shape, and a unit that runs containerd and the kubelet as it does.
"""

import base64
import hashlib

import pytest

from support import openssl, rke2
from support.cluster import SERVER_PODS, ClusterNode
from support.node import CONFIG, DATA
from support.pages import follow
from support.system import eventually

INSTALLED, RKE2S, TAKEN_OVER, HANDED_BACK = range(4)  # Its stages.
NAME = "veteran"
RKE2_UNIT = """\
[Service]
ExecStart=/usr/local/bin/supervisor
KillMode=process
Delegate=yes
[Install]
WantedBy=multi-user.target
"""
SUPERVISOR = f"""\
#!/bin/sh
export PATH={DATA}/bin:$PATH
cd {DATA}/agent
setpriv --pdeathsig=KILL containerd -c etc/containerd/config.toml &
until ctr --address=/run/k3s/containerd/containerd.sock version; do sleep 0.1; done
setpriv --pdeathsig=KILL kubelet --config-dir=$PWD/etc/kubelet.conf.d --kubeconfig=$PWD/kubelet.kubeconfig &
wait
"""


@pytest.fixture
def veteran(shared_node):
    return shared_node(NAME, {INSTALLED: ClusterNode.install, RKE2S: run_rke2, TAKEN_OVER: take_over})


def create_secret(machine, name):
    machine.kubectl("create", "secret", "generic", "--namespace=kube-system", name, f"--from-literal=a={name}-value")


def has_secret(machine, name):
    return base64.b64decode(machine.wait_for("secret", name)["data"]["a"]).decode() == f"{name}-value"


def instances(machine, pod):
    """A log for each container that the pod has had, under any uid."""
    return set(machine.disk.root.glob(f"var/log/pods/kube-system_{pod}-{NAME}_*/*/*.log"))


def run_rke2(veteran):
    rke2.make_server(veteran.disk, NAME, veteran.address, lambda flag: veteran.podstage("apply", flag))
    veteran.sh(f"rm {CONFIG}.d/*-release.yaml")  # The folder tells it.
    veteran.write("/usr/local/bin/supervisor", SUPERVISOR, mode="755")
    veteran.write("/etc/systemd/system/rke2-server.service", RKE2_UNIT)
    veteran.run("systemctl", "enable", "--now", "rke2-server")
    veteran.wait_for("serviceaccount", "default")
    veteran.kubectl("apply", f"--filename={DATA}/server/manifests/cni.yaml")
    create_secret(veteran, "old")
    veteran.run_pod("survivor")


def take_over(veteran):
    follow(veteran, "Move from RKE2")
    veteran.wait_active()


@pytest.mark.stage(INSTALLED)
def test_a_port_in_use_and_a_wrong_sysctl_stop_a_fresh_node_before_anything_is_written(veteran):
    listener = "import socket, signal; held = socket.create_server(('', 6443)); signal.pause()"
    veteran.run("systemd-run", "--unit=stranger", "python3", "-c", listener)
    eventually(lambda: ":6443" in veteran.run("ss", "--listening", "--tcp", "--numeric").stdout, "the listener")
    veteran.sh("echo 1 >/proc/sys/vm/panic_on_oom")  # In a test machine, a plain file stands in for the kernel's.
    before = set(veteran.disk.data.rglob("*"))

    message = veteran.podstage("apply", "--profile=cis", status=1).stderr
    assert (
        f"port 6443, which kube-apiserver needs, is in use by python3 (pid {veteran.main_pid('stranger')})" in message
    )
    assert "vm.panic_on_oom is 1, but must be 0" in message and "useradd" in message
    assert set(veteran.disk.data.rglob("*")) == before
    veteran.sh("systemctl stop stranger; echo 0 >/proc/sys/vm/panic_on_oom")


@pytest.mark.stage(RKE2S)
def test_podstage_refuses_while_rke2_runs(veteran):
    message = veteran.podstage("apply", status=1).stderr
    assert "rke2-server.service is active" in message and "podstage-take-over: true" in message
    assert not veteran.exists(f"{DATA}/podstage")


@pytest.mark.stage(RKE2S, leaves=TAKEN_OVER)
def test_a_takeover_restarts_no_pod(veteran):
    folder = veteran.disk
    kept = [*folder.data.glob("server/tls/**/*.*"), *folder.data.glob("server/cred/*"), *folder.data.glob("agent/*.*")]
    kept += [folder.manifests / f"{pod}.yaml" for pod in SERVER_PODS]
    kept += [folder.data / "server/db/etcd/name", folder.data / "server/db/etcd/config"]
    files, containers = rke2.identities(folder, kept), veteran.containers()

    take_over(veteran)

    assert rke2.identities(folder, kept) == files
    assert veteran.containers() == containers
    assert has_secret(veteran, "old")
    logs = ("logs", "--namespace=kube-system", "survivor")
    eventually(lambda: veteran.kubectl(*logs, status=None).stdout == "survivor\n", "the new kubelet to know its pods")


@pytest.mark.stage(TAKEN_OVER)
def test_a_running_server_renews_its_leaves_and_restarts_only_the_pods_that_use_them(veteran):
    folder, leaves = veteran.disk, rke2.server_leaves(NAME, veteran.address)
    overdue, soon = "agent/client-kube-proxy", "server/tls/client-admin"

    def days_left(stem):
        return openssl.describe(folder.data / f"{stem}.crt")["days"]

    def processes():
        return [veteran.main_pid(unit) for unit in (veteran.unit, "podstage-kubelet", "podstage-containerd")]

    margin = 120 * openssl.DAY + int(hashlib.sha256(NAME.encode()).hexdigest()[:8], 16) % (30 * openssl.DAY)
    veteran.wait_healthy()
    before, units, shared = veteran.containers(), processes(), rke2.shared_files(folder)
    rke2.sign_leaf(folder, overdue, leaves[overdue], lifetime=openssl.DAY)
    rke2.sign_leaf(folder, soon, leaves[soon], lifetime=margin + 10)
    # Any change there has the service look at its certificates. Only its timer can renew the second.
    veteran.run("touch", f"{DATA}/server/manifests/empty.yaml")
    eventually(lambda: days_left(overdue) == days_left(soon) == 365, "both renewals")
    eventually(lambda: veteran.containers().get("kube-proxy") not in (None, before["kube-proxy"]), "a new kube-proxy")
    assert veteran.containers() | {"kube-proxy": ""} == before | {"kube-proxy": ""}
    assert processes() == units and rke2.shared_files(folder) == shared


@pytest.mark.stage(TAKEN_OVER)
def test_a_snapshot_and_a_restore_bring_back_what_etcd_held(veteran):
    name = veteran.podstage("etcd-snapshot", "save").stdout.strip()
    snapshot = (veteran.disk.data / "server/db/snapshots" / name).read_bytes()
    assert b"k8s:enc:aescbc:v1:aescbckey" in snapshot and b"old-value" not in snapshot
    create_secret(veteran, "too-late")

    veteran.podstage("etcd-snapshot", "restore", name)
    veteran.launch()
    veteran.wait_active()
    assert has_secret(veteran, "old") and not veteran.get("secret", "too-late")


@pytest.mark.stage(TAKEN_OVER)
def test_a_secret_and_a_pod_come_back_after_a_power_cut_that_applies_a_pending_change(veteran):
    create_secret(veteran, "new")
    # The kubelet meets the old manifest first, and no API server tells it to let go of that pod.
    veteran.configure("kube-apiserver-arg: event-ttl=2h\n", "50-pending.yaml")
    veteran.reboot()
    veteran.wait_active()
    assert has_secret(veteran, "old") and has_secret(veteran, "new")
    assert "--event-ttl=2h" in veteran.run("ps", "-ww", "-C", "kube-apiserver", "-o", "args=").stdout
    eventually(lambda: {"survivor", "bridge-cni"} <= {name[:10] for name in veteran.containers()}, "the pods")


@pytest.mark.stage(TAKEN_OVER, leaves=HANDED_BACK)
def test_handing_back_stops_podstages_daemons_and_no_pod(veteran):
    veteran.wait_healthy()
    containers, shared = veteran.containers(), rke2.shared_files(veteran.disk)
    follow(veteran, "Move back to RKE2")
    assert not veteran.succeeds("systemctl", "is-active", veteran.unit, "podstage-kubelet", "podstage-containerd")
    # The stand-in for RKE2 has no port 9345, through which the API server would reach the kubelet.
    pods = ("get", "--raw=/pods", f"--server=https://{veteran.address}:10250")
    eventually(lambda: "survivor" in veteran.kubectl(*pods, status=None).stdout, "RKE2's kubelet")
    assert veteran.containers() == containers and rke2.shared_files(veteran.disk) == shared
