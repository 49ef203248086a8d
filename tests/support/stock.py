"""A machine on which RKE2 itself, the program that $RKE2 names, and podstage take turns."""

import json
import os
import shutil
from pathlib import Path

from support import archives, bundle, kubernetes
from support.archives import Image, layer
from support.cache import cached
from support.cluster import ClusterNode
from support.kubernetes import STOCK_RELEASE
from support.node import CONFIG, DATA
from support.system import eventually

UNIT = """\
[Unit]
Wants=network-online.target
After=network-online.target
[Service]
Type=notify
ExecStart=/usr/local/bin/rke2 {role}
ExecStopPost=-/bin/sh -c "systemd-cgls /system.slice/%n | grep -Eo '[0-9]+ (containerd|kubelet)( |$$)' | cut -d' ' -f1 | xargs -r kill"
KillMode=process
Delegate=yes
TimeoutStartSec=0
Restart=always
RestartSec=5s
[Install]
WantedBy=multi-user.target
"""
# The machine may not lower OOM scores, and RKE2's containerd takes no drop-in that would say so.
RUNC = """#!/bin/sh
for word; do
  case $before in --bundle) file=$word/config.json ;; --process) file=$word ;; esac
  before=$word
done
[ -z "$file" ] || sed -i 's/"oomScoreAdj":-[0-9]*/"oomScoreAdj":0/' "$file"
exec "$0.real" "$@"
"""
CNI = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "bridge", "isGateway": True, "ipam": {"type": "host-local", "subnet": "10.42.0.0/24"}}],
}
# The archive has no cloud controller, and kube-proxy would write this kernel's settings.
SERVER_SETTINGS = "disable-cloud-controller: true\ndisable-kube-proxy: true\ncni: none\n"
PASSWORD = "a-password-for-tests"


def program():
    assert os.environ.get("RKE2"), f"set RKE2 to the program of RKE2 {STOCK_RELEASE}"
    return Path(os.environ["RKE2"]).resolve()


def renamed_core(*unused_programs):
    runtime, *images = bundle.core_images("1.34", unused_programs)
    wrapped = layer({"bin/runc": RUNC, "bin/runc.real": archives.program("runc"), "charts/rke2-coredns.yaml": ""})
    names = archives.release_names(STOCK_RELEASE)
    yield Image(f"rancher/rke2-runtime:{STOCK_RELEASE.replace('+', '-')}", [*runtime.layers, wrapped])
    for image in images:
        yield Image(names[image.name.partition(":")[0].removeprefix("rancher/")], image.layers, image.settings)


def tarball(large=False):
    """As bundle.bootable() or bundle.benchmark(), under the names of RKE2's release."""

    def make(folder):
        busybox = Image(bundle.BUSYBOX.removeprefix("docker.io/library/"), [bundle.base_layer()])
        images = [*renamed_core("kubeadm", "kubelet"), *bundle.addon_images()] if large else [*renamed_core(), busybox]
        archives.write_archive(folder / bundle.FILE_NAME, images)

    return cached("stock-large" if large else "stock", make, (kubernetes.binaries(), RUNC)) / bundle.FILE_NAME


class StockNode(ClusterNode):
    """Both programs have their stock settings, and neither is enabled."""

    def __init__(self, name, number=1, role="server", large=False):
        super().__init__(name, number, role=role)
        self.release, self.tarball, self.rke2_unit = STOCK_RELEASE, tarball(large), f"rke2-{role}"
        for path in (f"{DATA}/agent/etc", f"{DATA}/server", f"{CONFIG}.d"):
            shutil.rmtree(self.on_disk(path), ignore_errors=True)
        self.seed(CONFIG, f"token: {PASSWORD}\n" + (SERVER_SETTINGS if role == "server" else ""))
        self.seed(f"{CONFIG}.d/99-release.yaml", f"podstage-release: {STOCK_RELEASE}\n")
        self.seed(f"/etc/systemd/system/{self.rke2_unit}.service", UNIT.format(role=role))
        self.seed("/etc/cni/net.d/10-pods.conflist", json.dumps(CNI))
        self.on_disk("/opt/cni/bin").symlink_to("/usr/lib/cni")
        shutil.copy(program(), self.on_disk("/usr/local/bin/rke2"))

    def start_rke2(self):
        self.sh(f"systemctl disable --now {self.unit}; rm -rf {DATA}/podstage {CONFIG}.d/90-podstage.yaml")
        self.run("systemctl", "enable", "--now", "--no-block", self.rke2_unit)
        eventually(lambda: self.succeeds("systemctl", "is-active", self.rke2_unit), f"RKE2 on {self.name}", limit=300)

    def take_over(self):
        self.configure("podstage-take-over: true\n", "90-podstage.yaml")
        self.run("systemctl", "disable", "--now", self.rke2_unit)
        self.start()

    def diagnosis(self):
        return super().diagnosis() + self.sh(f"journalctl -u {self.rke2_unit} -n 40 | cut -c1-300").stdout
