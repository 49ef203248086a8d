"""Clusters of both kinds of server, and each program on the other's snapshots."""

import base64

import pytest

from support.node import DATA
from support.servers import PASSWORD, Switch, Writer, join_at, members_of, reload_everywhere, wait_for_cluster
from support.system import eventually

OTHER = {"rke2": "podstage", "podstage": "rke2"}


def records_of(server):
    return sorted((one["spec"]["snapshotName"], one["spec"]["nodeName"]) for one in server.wait_for("etcdsnapshotfiles")["items"])


def save(server):
    server.run(server.program, "etcd-snapshot", "save", "--snapshot-compress", f"--name=by-{server.program}")
    (file,) = (server.disk.data / "server/db/snapshots").glob("by-*")
    return file


@pytest.mark.parametrize("first", OTHER)
def test_each_kind_joins_through_the_other_is_promoted_and_is_removed(new_node, first):
    with Switch() as switch:
        one, two, three = servers = [switch.plug(new_node(name)) for name in ("one", "two", "three")]
        one.program, two.program, three.program = first, OTHER[first], first
        one.start()
        join_at(one, two).launch()
        wait_for_cluster([one, two])
        assert members_of(two)["one"] == "leader"
        with Writer(switch, servers) as writer:
            join_at(two, three).launch()
            wait_for_cluster(servers)
            expected = sorted((save(server).name, server.name) for server in (one, two))
            eventually(lambda: records_of(three) == expected, "one record of each snapshot")

            ours = [server for server in servers if server.program == "podstage"]
            reload_everywhere(ours, "etcd-arg: snapshot-count=9000\n", status=0)
            writer.assert_nothing_is_lost(three)
            one.power_off()
            writer.assert_nothing_is_lost(two)
            two.kubectl("delete", "node", "one")
            wait_for_cluster([two, three])
            writer.assert_nothing_is_lost(three)


@pytest.mark.parametrize("maker", OTHER)
def test_each_program_restores_the_others_snapshot_on_a_new_machine(new_node, maker):
    old, new = new_node("old"), new_node("new")
    old.program, new.program = maker, OTHER[maker]
    old.start()
    old.wait_ready()
    old.kubectl("create", "secret", "generic", "precious", "--namespace=kube-system", "--from-literal=word=kept")
    file = save(old)
    # This RKE2 wants a zip file at the path that it is given, and also at that path below its folder of snapshots.
    for folder in ("/root", f"{DATA}/server/db/snapshots/root"):
        new.copy(file, f"{folder}/{file.name}")
    old.power_off()
    reset = new.program, "server", "--cluster-reset", f"--cluster-reset-restore-path=/root/{file.name}", f"--token={PASSWORD}"
    new.run("systemd-run", "--wait", "--pipe", "--property=Delegate=yes", *reset, timeout=300)
    new.launch()
    wait_for_cluster([new])
    assert base64.b64decode(new.wait_for("secret", "precious")["data"]["word"]) == b"kept"
