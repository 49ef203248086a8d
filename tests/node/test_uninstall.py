"""The end of the hardened server."""

import pytest

from support.node import DATA
from support.shared import Stage


@pytest.mark.stage(Stage.SHAKEN, leaves=Stage.STOPPED)
def test_stopping_podstage_keeps_the_pods_and_stop_pods_ends_them(hardened):
    before = hardened.containers()
    hardened.run("systemctl", "stop", hardened.unit)
    assert hardened.containers() == before != {}

    hardened.run("podstage-stop-pods")

    assert hardened.run("pgrep", "--list-name", "containerd|kube|etcd|sleep|httpd", status=None).stdout == ""
    mounts = hardened.read("/proc/mounts")
    assert "/run/k3s" not in mounts and "/var/lib/kubelet/pods" not in mounts


@pytest.mark.stage(Stage.STOPPED, leaves=Stage.PURGED)
def test_purging_the_package_keeps_the_data_and_the_configuration(hardened):
    listing = f"find /etc/rancher {DATA}/server -type f | sort | xargs sha256sum"
    hardened.run("podstage-stop-pods")
    before = hardened.sh(listing).stdout
    hardened.run("dpkg", "--purge", "podstage")
    assert not hardened.exists("/usr/bin/podstage")
    assert hardened.sh("find /etc/systemd -type l -name 'podstage*'").stdout == ""
    assert hardened.sh(listing).stdout == before
