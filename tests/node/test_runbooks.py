"""The README's and the runbooks' commands, as they stand there. tests/rke2 has the two that need RKE2."""

import shutil

import pytest

from support import archives, bundle
from support.node import DATA
from support.pages import blocks, follow
from support.servers import Writer, join_at, members_of, wait_for_cluster
from support.system import eventually

pytestmark = pytest.mark.deep


def serials(node):
    return {one["file"]: node.read(one["file"].replace(".crt", ".key")) for one in node.report("certificate", "check") if "-ca.crt" not in one["file"]}


def test_the_readme_starts_a_server(new_node):
    node = new_node("readme", install=False)
    shutil.copy(node.tarball, node.on_disk(f"/opt/podstage/{bundle.FILE_NAME}"))
    node.boot().sh("cd /opt/podstage\n" + blocks("README.md")[1].replace(archives.DEFAULT_RELEASE, node.release))
    node.wait_active()
    node.wait_ready()


def test_the_runbooks_of_a_cluster(on_switch):
    one, two, three = servers = [on_switch(name) for name in ("one", "two", "server-3")]
    worker = on_switch("worker", role="agent")
    for node in (*servers, worker):
        join_at(one, node).launch()
    wait_for_cluster(servers)
    worker.wait_active()

    with Writer(on_switch.switch, servers) as writer:
        for node in (two, worker):
            before = serials(node)
            follow(node, "Rotate certificates")
            assert not set(before.values()) & set(serials(node).values())
            eventually(lambda: node.podstage("status", "--exit-code", status=None).returncode == 0, "health")
        three.power_off()
        writer.assert_nothing_is_lost(one)  # etcd has a leader again.
        token = follow(one, "Replace a server").splitlines()[-1]
        servers[2] = new = on_switch("new")
        writer.addresses.append(new.address)
        follow(new, "Replace a server", 1, token=("PASTE_THE_TOKEN_HERE", token), first=("10.0.0.1", one.address))
        wait_for_cluster(servers)
        writer.assert_nothing_is_lost(new)

    new.run("ip", "address", "add", "10.99.0.240/24", "dev", "eth0")
    follow(new, "Change an address", address=("10.0.0.9", "10.99.0.240"), old=("10.0.0.3", new.address))
    wait_for_cluster(servers)
    assert ["https://10.99.0.240:2380"] in [member["peer_urls"] for member in one.report("etcd", "members")]

    name = one.podstage("etcd-snapshot", "save").stdout.strip()
    one.kubectl("create", "namespace", "after-the-snapshot")
    for other in (two, new):
        other.run("podstage-stop-pods")
    follow(one, "Restore a snapshot", name=("SNAPSHOT_NAME", name))
    for other in (two, new):
        follow(other, "Restore a snapshot", 1)
    wait_for_cluster(servers)
    assert len(members_of(two)) == 3 and not two.get("namespace", "after-the-snapshot")

    for _ in range(3):
        one.podstage("etcd-snapshot", "save", "--name=etcd-snapshot")
    follow(one, "A full disk")
    assert one.sh(f"ls {DATA}/server/db/snapshots").stdout.count("etcd-snapshot-") == 2
