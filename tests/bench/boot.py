"""Time from the unit's start until the Node is Ready, on a fresh machine with the 1.5 GB archive.

The other way is RKE2 itself if $RKE2 names its program, and otherwise `ctr images import` with kubeadm's phases.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import time
from pathlib import Path

from bench.images import verdict
from support import archives, bundle, kubernetes
from support.cluster import CONTAINERD_SETTINGS, KUBECONFIG, ClusterNode
from support.machine import Machine
from support.node import DATA
from support.stock import CNI, StockNode
from support.system import eventually, isolate_network, settle_machine

RELEASE = kubernetes.RELEASES["1.34"]
BESIDE_RKE2 = "RKE2" in os.environ
TARGETS = {"ready": 4 if BESIDE_RKE2 else 1.5, "restart": 50, "memory": 5}
REST = 15
KUBELET_MARKS = {"Started kubelet": "(the kubelet runs)", "Successfully registered node": "(the Node is registered)"}
KUBEADM = """
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {{advertiseAddress: {address}}}
nodeRegistration: {{criSocket: "unix:///run/containerd/containerd.sock"}}
patches: {{directory: /etc/kubeadm/patches}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {version}
networking: {{serviceSubnet: 10.43.0.0/16, podSubnet: 10.42.0.0/16}}
etcd: {{local: {{imageTag: 3.5.16-0}}}}
"""
CONTAINERD = """
version = 3
{lab}
containerd.runtimes.runc = {{runtime_type = "io.containerd.runc.v2", options.SystemdCgroup = true}}
[plugins."io.containerd.cri.v1.images"]
pinned_images.sandbox = "{pause}"
"""
UNIT = "[Service]\nType={kind}\nExecStart={command}\nDelegate=yes\nKillMode=process\nRestart=always\n"
KUBELET = "kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf"
# The order of `kubeadm init`, without its preflight checks and all that follows the kubelet's start.
KUBEADM_WAY = f"""
systemctl start containerd
zstd --decompress --stdout /opt/{bundle.FILE_NAME} | ctr --namespace k8s.io images import -
for phase in 'certs all' 'kubeconfig all' 'etcd local' 'control-plane all' kubelet-start; do
  kubeadm init phase $phase --config /etc/kubeadm/config.yaml
done
"""


def prepare_kubeadm(machine):
    """Installs what a distribution's packages would, so the baseline's time includes no unpacking of programs."""
    names = archives.release_names(RELEASE)
    programs = [kubernetes.binaries() / name for name in ("kubeadm", "kubelet")] + [archives.program("runc")]
    programs += [kubernetes.containerd() / name for name in ("containerd", "containerd-shim-runc-v2", "ctr")]
    for program in programs:
        shutil.copy(program, machine.on_disk(f"/usr/local/bin/{program.name}"))
    shutil.copy(bundle.benchmark(), machine.on_disk(f"/opt/{bundle.FILE_NAME}"))
    settings = CONTAINERD.format(lab=CONTAINERD_SETTINGS["config-v3.toml.d"], pause=names["mirrored-pause"])
    machine.seed("/etc/containerd/config.toml", settings)
    machine.seed("/etc/systemd/system/containerd.service", UNIT.format(kind="notify", command="containerd"))
    machine.seed("/etc/systemd/system/kubelet.service", UNIT.format(kind="exec", command=KUBELET))
    machine.seed("/etc/kubeadm/config.yaml", KUBEADM.format(address=machine.address, version=RELEASE.partition("+")[0]))
    for pod in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        image = names["hardened-etcd" if pod == "etcd" else "hardened-kubernetes"]
        patch = {"spec": {"containers": [{"name": pod, "image": image, "imagePullPolicy": "Never"}]}}
        machine.seed(f"/etc/kubeadm/patches/{pod}.json", json.dumps(patch))


def start_and_wait(machine, start, kubeconfig=KUBECONFIG):
    """Returns the moment of the start, and the seconds until Ready. The asking must take little of the two cores."""
    machine.write("/etc/cni/net.d/10-pods.conflist", json.dumps(CNI))
    machine.copy(kubernetes.binaries() / "kubectl", "/opt/kubectl")
    machine.run("chmod", "+x", "/opt/kubectl")
    settle_machine()
    started = time.monotonic()
    machine.sh(start)
    sockets = [Path(f"/proc/{machine.pid}/net/{table}") for table in ("tcp", "tcp6")]
    eventually(lambda: any(re.search(":192B 0*:0000 0A", table.read_text()) for table in sockets), "port 6443", limit=300)
    wait = ("/opt/kubectl", f"--kubeconfig={kubeconfig}", "wait", f"node/{machine.name}", "--timeout=120s")
    eventually(lambda: machine.succeeds(*wait, "--for=create"), "the Node")
    machine.run(*wait, "--for=condition=Ready")
    return started, time.monotonic() - started


def timeline(node, started):
    """Seconds since the start, and what podstage, containerd and the kubelet said then."""
    for entry in node.journal():
        message, program = str(entry["MESSAGE"]), entry.get("SYSLOG_IDENTIFIER", "")
        container = re.search(r'CreateContainer within sandbox .*?Name:([\w-]+),.* returns', message)
        marks = [text for pattern, text in KUBELET_MARKS.items() if pattern in message]
        if said := message if program == "podstage" else f"({container[1]} starts)" if container else "".join(marks):
            yield int(entry["__MONOTONIC_TIMESTAMP"]) / 1e6 - started, said.splitlines()[0][:120]


def mebibytes_of(node, program):
    """The proportional set size of all the machine's processes that run `program`."""
    sizes = node.sh(f"for pid in $(pgrep -x {program}); do grep ^Pss: /proc/$pid/smaps_rollup; done").stdout
    return sum(map(int, re.findall(r"\d+", sizes))) / 1024


def at_rest(node, program, unit):
    eventually(lambda: node.succeeds("systemctl", "is-active", unit), unit)
    time.sleep(REST)
    memory = mebibytes_of(node, program)
    restart = node.sh(f"began=$(date +%s%N); systemctl restart {unit}; echo $(($(date +%s%N) - began))", timeout=600)
    return {"memory": memory, "restart": int(restart.stdout) / 1e9}


def with_kubeadm():
    with Machine("bench") as machine:
        prepare_kubeadm(machine)
        return {"ready": start_and_wait(machine.boot(), KUBEADM_WAY, "/etc/kubernetes/super-admin.conf")[1]}


def with_rke2():
    with StockNode("bench", large=True) as node:
        _, seconds = start_and_wait(node.install(), "systemctl start --no-block rke2-server")
        return {"ready": seconds} | at_rest(node, "rke2", "rke2-server")


def with_podstage(has_images=False):
    with StockNode("bench", large=True) if BESIDE_RKE2 else ClusterNode("bench") as node:
        node.tarball = node.tarball if BESIDE_RKE2 else bundle.benchmark()
        node.install().run("rm", "-f", f"{DATA}/server/manifests/cni.yaml")
        if has_images:
            node.podstage("preload")
        started, seconds = start_and_wait(node, "systemctl start --no-block podstage-server")
        node.wait_active()
        events = sorted([*timeline(node, started), (seconds, "(the Node is Ready)")])
        print("".join(f"{at:6.2f}  {said}\n" for at, said in events))
        usable = {"usable": at for at, said in events if "the images are usable" in said}
        return {"ready": seconds} | ({} if has_images else usable | at_rest(node, "podstage", node.unit))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    kubernetes.download_all()
    isolate_network()
    Machine.in_memory = False
    ways = {"RKE2": with_rke2} if BESIDE_RKE2 else {"ctr and kubeadm": with_kubeadm}
    ways |= {"podstage": with_podstage, "podstage with its images": lambda: with_podstage(has_images=True)}
    figures = {name: [] for name in ways}
    for _ in range(runs):
        for name, way in ways.items():
            figures[name].append(way())
            print(name, {measure: round(value, 2) for measure, value in figures[name][-1].items()}, flush=True)
    medians = {name: {} for name in ways}
    for name, rounds in figures.items():
        for measure in rounds[0]:
            values = [one[measure] for one in rounds]
            medians[name][measure] = statistics.median(values)
            print(f"{name:25} {measure:8} median {medians[name][measure]:7.2f}   {min(values):.2f} to {max(values):.2f}")
    theirs, ours, warm = medians.values()
    for measure, target in TARGETS.items():
        if measure in theirs:
            ratio = theirs[measure] / ours[measure]
            verdict(f"Better in {measure}", f"{ratio:.1f}x", f"{target}x", ratio >= target)
    ratio = ours["ready"] / warm["ready"]
    verdict("Against a boot that has its images", f"{ratio:.2f}x", "1.3x", ratio <= 1.3)


if __name__ == "__main__":
    main()
