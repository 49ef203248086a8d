"""The real programs of a node. Each function returns a folder of executables, downloading it on first use."""

import os
import shutil
from pathlib import Path

from support import debian
from support.cache import cached, download

# The RKE2 release whose Kubernetes version each minor's binaries have.
RELEASES = {"1.33": "v1.33.4+rke2r1", "1.34": "v1.34.3+rke2r1"}


# The release of $RKE2. Its images hold the programs of 1.34.
STOCK_RELEASE = "v1.35.1+rke2r1"


def binaries(minor="1.34"):
    """kube-apiserver, kube-controller-manager, kube-scheduler, kube-proxy, kubelet, kubectl and kubeadm."""
    variable = f"KUBERNETES_{minor.replace('.', '_')}"
    if variable in os.environ:
        return Path(os.environ[variable]).resolve()
    version = RELEASES[minor].removeprefix("v").partition("+")[0]

    def make(folder):
        micromamba = shutil.which("micromamba")
        assert micromamba, f"install micromamba, or set {variable} to a folder of Kubernetes {minor} binaries"
        packages = [f"kubernetes-{part}={version}" for part in ("server", "node", "client")]
        download(micromamba, "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", *packages)

    return cached(f"kubernetes-{version}", make) / "env/bin"


def daemons():
    """containerd 1.7 with ctr and its shim; etcd 3.5 with etcdctl and etcdutl."""
    return debian.from_suite("trixie", "containerd", "etcd-server", "etcd-client") / "usr/bin"


def containerd_2():
    """containerd 2 with ctr and its shim."""
    return debian.from_suite("forky", "containerd") / "usr/bin"


def containerd(minor="1.34"):
    """Each minor has another, so that both configuration versions boot and an upgrade goes from one to the other."""
    return daemons() if minor == "1.33" else containerd_2()


def download_all():
    """Fill the cache. The tests cannot, once they have left the host's network."""
    for minor in RELEASES:
        binaries(minor)
        containerd(minor)
    debian.machine_root()
