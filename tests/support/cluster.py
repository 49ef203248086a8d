"""A throwaway machine that is set up to become a Kubernetes node through podstage's package."""

import json
import os
import shutil
from functools import cache

from support import archives, bundle, kubernetes
from support.cache import cached
from support.machine import Machine
from support.node import CONFIG, DATA, Node
from support.system import PODSTAGE, SOURCE, eventually, run

OWN_PROGRAM = "PODSTAGE" in os.environ
KUBECONFIG = "/etc/rancher/rke2/rke2.yaml"
SERVER_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler")
# The machine may not lower OOM scores, and Debian keeps CNI plugins in a place of its own.
CONTAINERD_SETTINGS = {
    "config.toml.d": '[plugins."io.containerd.grpc.v1.cri"]\nrestrict_oom_score_adj = true\ncni.bin_dir = "/usr/lib/cni"\n',
    "config-v3.toml.d": (
        '[plugins."io.containerd.cri.v1.runtime"]\nrestrict_oom_score_adj = true\ncni.bin_dirs = ["/usr/lib/cni"]\n'
    ),
}


@cache
def package(kind="deb"):
    """The "deb", "rpm" or "tarball" in dist/; with $PODSTAGE, one that is made from that program's build folder."""
    folder = SOURCE / "dist"
    if OWN_PROGRAM:
        files = sorted(path for top in ("config", "packaging", "systemd") for path in (SOURCE / top).rglob("*"))
        recipe = [path.read_bytes() for path in files if path.is_file()]
        # A machine runs $PODSTAGE in place of the deb's program, so a new build needs no new deb.
        recipe += [] if kind == "deb" else [PODSTAGE.stat().st_mtime_ns]

        def make(out):
            run("ninja", "-C", PODSTAGE.parent, timeout=1800)
            run(SOURCE / "packaging/make-packages", PODSTAGE.parent, out, kind, env={"DPKG_DEB_COMPRESSOR_LEVEL": "0"})

        folder = cached(kind, make, recipe)
    found = list(folder.glob({"deb": "podstage_*.deb", "rpm": "podstage-*.rpm", "tarball": "podstage-*.tar.gz"}[kind]))
    assert len(found) == 1, f"expected one {kind} in {folder}: run ./dev package"
    return found[0]


class ClusterNode(Machine):
    def __init__(self, name, number=1, minor="1.34", role="server"):
        super().__init__(name, number)
        self.role, self.unit, self.program = role, f"podstage-{role}", "podstage"
        for folder, settings in CONTAINERD_SETTINGS.items():
            self.seed(f"{DATA}/agent/etc/containerd/{folder}/50-test.toml", settings)
        self.release = kubernetes.RELEASES[minor]
        self.seed(f"{CONFIG}.d/99-release.yaml", f"podstage-release: {self.release}\n")
        if role == "server":
            self.seed(f"{CONFIG}.d/00-test.yaml", "disable-cloud-controller: true\n")  # Only RKE2 has that program.
            self.seed(f"{DATA}/server/manifests/cni.yaml", (SOURCE / "config/examples/bridge-cni.yaml").read_text())
        # Where the cloud-init examples expect them.
        shutil.copy(package(), self.on_disk(f"/opt/podstage/{package().name}"))
        if OWN_PROGRAM:  # Shells and units look there first.
            shutil.copy(PODSTAGE, self.on_disk("/usr/local/bin/podstage"))
        self.tarball = bundle.bootable(minor)

    def install(self):
        """Boot, and install by hand."""
        shutil.copy(self.tarball, self.on_disk(f"{DATA}/agent/images/{bundle.FILE_NAME}"))
        self.boot().sh("dpkg --install /opt/podstage/podstage_*.deb")
        return self

    def boot_with(self, user_data):
        """Boot, and leave the rest to cloud-init."""
        shutil.copy(self.tarball, self.on_disk(f"/opt/podstage/{bundle.FILE_NAME}"))
        self.seed_cloud_init(user_data.replace(archives.DEFAULT_RELEASE, self.release))
        return self.boot()

    def connect(self, other):
        """The bridge CNI example leaves routes between nodes to the network."""
        super().connect(other)
        for here, there in ((self, other), (other, self)):
            here.run("ip", "route", "replace", "10.42.0.0/16", "via", there.address)

    @property
    def disk(self):
        """The files of the running machine, from outside."""
        return Node(f"/proc/{self.pid}/root")

    def configure(self, text, drop_in=None):
        self.write(f"{CONFIG}.d/{drop_in}" if drop_in else CONFIG, text)

    def podstage(self, *arguments, **options):
        return self.run("podstage", *arguments, **options)

    def report(self, *arguments, **options):
        return json.loads(self.podstage(*arguments, "--json", **options).stdout)

    def launch(self, role=None):
        self.run("systemctl", "enable", "--now", "--no-block", f"{self.program}-{role or self.role}")

    def start(self, role=None):
        self.launch(role)
        self.wait_active(role)

    def wait_active(self, role=None):
        """Until the service has sent READY=1."""
        unit = f"{self.program}-{role or self.role}"
        eventually(lambda: self.succeeds("systemctl", "is-active", unit), f"{unit} on {self.name}", limit=240)

    def wait_healthy(self):
        """The controllers give up their leases, and exit, when the API is away for long."""
        eventually(lambda: all(pod["healthy"] for pod in self.report("status")["pods"]), "healthy pods", limit=240)

    def kubectl(self, *arguments, **options):
        return self.run(f"{DATA}/bin/kubectl", f"--kubeconfig={KUBECONFIG}", *arguments, **options)

    def get(self, *arguments):
        """An object of the API, in kube-system if it has a namespace; nothing while it or the API is not there."""
        output = [] if arguments[0].startswith("--raw") else ["--output=json"]
        done = self.kubectl("get", "--namespace=kube-system", *output, *arguments, status=None)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def wait_for(self, *arguments):
        return eventually(lambda: self.get(*arguments), " ".join(arguments))

    def wait_ready(self, name=None, kind="node"):
        def ready():
            found = self.get(kind, name or self.name)
            conditions = found["status"].get("conditions", []) if found else []
            return any(one["type"] == "Ready" and one["status"] == "True" for one in conditions) and found

        return eventually(ready, f"{kind} {name or self.name} to be Ready")

    def run_pod(self, name, node=None):
        """A pod in kube-system that logs its name, and serves it on port 80. Returns it once it is Ready."""
        script = f"echo {name} | tee /tmp/index.html; exec httpd -f -h /tmp"
        container = {"name": "web", "image": bundle.BUSYBOX, "imagePullPolicy": "Never", "command": ["sh", "-c", script]}
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
        if node:
            spec["nodeSelector"] = {"kubernetes.io/hostname": node}
        metadata = {"name": name, "namespace": "kube-system", "labels": {"app": name}}
        pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        self.wait_for("serviceaccount", "default")
        self.kubectl("create", "--filename=-", input=pod)
        return self.wait_ready(name, kind="pod")

    def containers(self):
        """The id of each running container by its pod's name, as runc tells it. Static pods lose the node's name."""
        running, command = {}, (f"{DATA}/bin/runc", "--root=/run/containerd/runc/k8s.io", "list", "-f=json")
        # runc prints nothing, and fails, if a container goes while it lists them.
        for one in json.loads(eventually(lambda: self.run(*command, status=None).stdout, "runc's list")) or []:
            notes = one["annotations"]
            if one["status"] == "running" and notes["io.kubernetes.cri.container-type"] == "container":
                running[notes["io.kubernetes.cri.sandbox-name"].removesuffix(f"-{self.name}")] = one["id"]
        return running
