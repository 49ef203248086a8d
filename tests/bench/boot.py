"""Time from the first command until the node is Ready: podstage, against `ctr images import` and kubeadm's phases.

Both start on a fresh machine with the same 1.5 GB archive, programs and CNI configuration.
"""

import argparse
import json
import os
import shutil
import statistics
import time

from support import archives, bundle, kubernetes
from support.cluster import CONTAINERD_SETTINGS, KUBECONFIG, ClusterNode
from support.machine import Machine
from support.node import DATA
from support.system import eventually, isolate_network

RELEASE = kubernetes.RELEASES["1.34"]
CNI = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "bridge", "isGateway": True, "ipam": {"type": "host-local", "subnet": "10.42.0.0/24"}}],
}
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


def seconds_until_ready(machine, start, kubeconfig):
    """Asks the API with a light client, so that the asking takes little of the two cores."""
    machine.write("/etc/cni/net.d/10-pods.conflist", json.dumps(CNI))
    machine.copy(kubernetes.binaries() / "kubectl", "/opt/kubectl")
    machine.run("chmod", "+x", "/opt/kubectl")
    os.sync()
    started = time.monotonic()
    machine.sh(start)
    eventually(lambda: machine.succeeds("grep", "-q", ":192B 0*:0000 0A", "/proc/net/tcp", "/proc/net/tcp6"), "port 6443")
    wait = ("/opt/kubectl", f"--kubeconfig={kubeconfig}", "wait", f"node/{machine.name}", "--timeout=120s")
    eventually(lambda: machine.succeeds(*wait, "--for=create"), "the Node")
    machine.run(*wait, "--for=condition=Ready")
    return time.monotonic() - started


def with_kubeadm():
    with Machine("bench") as machine:
        prepare_kubeadm(machine)
        return seconds_until_ready(machine.boot(), KUBEADM_WAY, "/etc/kubernetes/super-admin.conf")


def with_podstage():
    with ClusterNode("bench") as node:
        node.tarball = bundle.benchmark()
        node.install().run("rm", f"{DATA}/server/manifests/cni.yaml")
        seconds = seconds_until_ready(node, "systemctl start --no-block podstage-server", KUBECONFIG)
        node.wait_active()
        print(node.run("journalctl", "--output=short-monotonic", "--no-hostname", "--identifier=podstage").stdout)
        return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    kubernetes.download_all()
    isolate_network()
    ways = {"ctr and kubeadm": with_kubeadm, "podstage": with_podstage}
    times = {name: [] for name in ways}
    for _ in range(runs):
        for name, way in ways.items():
            times[name].append(way())
            print(f"{name}: {times[name][-1]:.1f} s", flush=True)
    for name, seconds in times.items():
        print(f"{name:16} median {statistics.median(seconds):5.1f} s   ({', '.join(f'{one:.1f}' for one in seconds)})")
    baseline, podstage = map(statistics.median, times.values())
    print(f"podstage is {baseline / podstage:.2f}x as fast; the target is 1.5x")


if __name__ == "__main__":
    main()
