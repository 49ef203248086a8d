"""Taking over a data folder in RKE2's shape."""

import json

import pytest

from support import archives, rke2
from support.doctor import PATIENT, complaints
from support.node import DATA


def test_a_takeover_is_asked_for_and_then_rewrites_none_of_rke2s_files(node):
    release = "v1.33.4+rke2r1"
    archives.write_rke2_archive(node.images, release)
    node.configure("node-name: server-1\nnode-ip: 10.0.0.1\n")
    rke2.make_server(node, "server-1", "10.0.0.1", lambda flag: node.podstage("apply", flag, "--release", release))
    node.write(f"{DATA}/server/db/etcd/member/wal/0.wal", "etcd's data")
    node.write(f"{DATA}/server/db/etcd/member/snap/db", "etcd's data")
    node.write(f"{DATA}/server/manifests/rke2-coredns.yaml", "# As RKE2 has staged it.\n")
    enabled = node / "/etc/systemd/system/multi-user.target.wants/rke2-server.service"
    enabled.parent.mkdir(parents=True)
    enabled.symlink_to("/usr/local/lib/systemd/system/rke2-server.service")
    before = node.snapshot()

    assert "0 to restart" in node.podstage("plan", "--podstage-take-over", status=None).stdout
    assert "RKE2 runs this node" in node.podstage("status", status=None).stdout
    refusal = node.podstage("apply", status=1).stderr
    assert all(words in refusal for words in ("podstage-take-over: true", "token rotate"))
    assert "systemctl disable --now rke2-server" in node.podstage("apply", "--podstage-take-over", status=1).stderr
    assert node.snapshot() == before

    enabled.unlink()
    plan = node.podstage("plan", "--podstage-take-over").stdout
    assert len(plan.splitlines()) < 25 and "token rotate" in plan, plan
    node.podstage("apply", "--podstage-take-over")
    changed = {path for path, now in node.snapshot().items() if before.get(path) != now and "/podstage/" not in path}
    assert not changed
    status = node.podstage("status", status=None).stdout
    assert release in status, status
    node.podstage("apply")


@pytest.mark.parametrize("has_kube_proxy", [False, True])
def test_a_stock_worker_keeps_its_clusters_settings(node, has_kube_proxy):
    node.configure("node-name: worker-1\nnode-ip: 10.0.0.2\nserver: https://10.0.0.1:9345\n")
    archives.write_rke2_archive(node.images)
    node.write(f"{DATA}/agent/etc/rke2-agent-load-balancer.json", "{}")
    node.write(f"{DATA}/agent/etc/kubelet.conf.d/00-rke2-defaults.conf", "clusterDomain: site.example\n")
    if has_kube_proxy:
        pod = {"spec": {"containers": [{"args": ["--cluster-cidr=10.50.0.0/16"]}]}}
        node.write(f"{DATA}/agent/pod-manifests/kube-proxy.yaml", json.dumps(pod))
    plan = node.podstage("plan", "--role=agent", "--podstage-take-over", "--json").stdout
    assert "site.example" in plan
    assert ("kube-proxy.yaml" in plan) == ("10.50.0.0/16" in plan) == has_kube_proxy


@pytest.mark.parametrize(
    "release, in_archive, tag",
    [("v1.35.1+rke2r1", None, "v0.4.14"), ("v1.34.10+rke2r1", None, "v0.4.17"), ("v1.39.0+rke2r1", "v0.5.1", "v0.5.1")],
)
def test_servicelb_has_the_image_of_the_release(node, release, in_archive, tag):
    node.configure(f"node-name: one\nnode-ip: 10.0.0.1\nenable-servicelb: true\npodstage-release: {release}\n")
    if in_archive:
        names = [*archives.release_names(release).values(), f"rancher/klipper-lb:{in_archive}"]
        archives.write_archive(node.images / "rke2-images.tar", [archives.runtime_image(release), *map(archives.image, names)])
    names = [image["name"] for image in node.report("images", "list")["images"]]
    assert [name for name in names if "klipper-lb" in name] == [f"docker.io/rancher/klipper-lb:{tag}"]


def test_a_missing_job_image_is_told_before_the_first_boot(node):
    node.configure("node-name: one\nnode-ip: 10.0.0.1\n")
    archives.write_rke2_archive(node.images)
    job_image = f"docker.io/{archives.job_image()}"

    def warnings():
        return [node.podstage("images", "list").stderr, complaints(node.report("doctor", *PATIENT, status=None)).get("charts", "")]

    assert all(f"no archive holds {job_image}" in warning for warning in warnings())
    archives.write_archive(node.images / "helm.tar", [archives.image(job_image)])
    assert not any("no archive holds" in warning for warning in warnings())
