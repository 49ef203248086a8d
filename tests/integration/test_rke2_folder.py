"""Taking over a data folder in RKE2's shape."""

import json

import yaml

from support import archives, rke2
from support.node import DATA


def test_a_takeover_is_asked_for_and_then_rewrites_only_the_egress_file_and_the_api_server(node):
    release = "v1.33.4+rke2r1"
    archives.write_rke2_archive(node.images, release)
    node.configure("node-name: server-1\nnode-ip: 10.0.0.1\n")
    rke2.make_server(node, "server-1", "10.0.0.1", lambda flag: node.podstage("apply", flag, "--release", release))
    node.write(f"{DATA}/server/db/etcd/member/wal/0.wal", "etcd's data")
    node.write(f"{DATA}/server/db/etcd/member/snap/db", "etcd's data")
    chart = {"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "rke2-coredns"}}
    node.write(f"{DATA}/server/manifests/rke2-coredns.yaml", json.dumps(chart))
    enabled = node / "/etc/systemd/system/multi-user.target.wants/rke2-server.service"
    enabled.parent.mkdir(parents=True)
    enabled.symlink_to("/usr/local/lib/systemd/system/rke2-server.service")
    before = node.snapshot()

    assert "kube-apiserver" in node.podstage("plan", "--podstage-take-over", status=None).stdout
    refusal = node.podstage("apply", status=1).stderr
    assert all(
        words in refusal for words in ("podstage-take-over: true", "port 9345", "etcd snapshots", "Helm controller")
    )
    assert "systemctl disable --now rke2-server" in node.podstage("apply", "--podstage-take-over", status=1).stderr
    assert node.snapshot() == before

    enabled.unlink()
    node.podstage("apply", "--podstage-take-over")
    changed = {path for path, now in node.snapshot().items() if before.get(path) != now and "/podstage/" not in path}
    assert {path.removeprefix(DATA[1:] + "/") for path in changed} == {
        "agent/etc/containerd/config.toml",
        "agent/pod-manifests/kube-apiserver.yaml",
        "server/etc/egress-selector-config.yaml",
    }
    egress = yaml.safe_load((node.data / "server/etc/egress-selector-config.yaml").read_text())
    assert egress["egressSelections"][0]["connection"] == {"proxyProtocol": "Direct"}
    status = node.podstage("status", status=None).stdout
    assert all(words in status for words in (release, "no etcd snapshots", "Helm controller", "rke2-coredns")), status
    node.podstage("apply")
