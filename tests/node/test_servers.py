"""Clusters of several servers."""

import base64
import json
import re

import pytest

from support import bundle, kubernetes
from support.doctor import PATIENT, complaints
from support.joining import log_of
from support.node import CONFIG, DATA
from support.servers import PASSWORD, Writer, join_at, members_of, reload_everywhere, side_by_side, wait_for_cluster, wipe
from support.system import eventually

GOOD = "kube-apiserver-arg: event-ttl=2h\n"
BAD = "kube-apiserver-arg: event-ttl=60\n"


def boot_cluster(servers):
    """All at once, with the same settings."""
    for server in servers:
        join_at(servers[0], server).launch()
    wait_for_cluster(servers)
    return servers


def waits_for(server, words):
    eventually(lambda: words in (server.report("status")["waiting"] or {}).get("problem", ""), words)


@pytest.mark.xdist_group("three")
def test_three_servers_boot_at_once_change_in_turn_and_take_a_wiped_one_back(on_switch):
    one, two, three = servers = boot_cluster([on_switch(name) for name in ("one", "two", "three")])
    with Writer(on_switch.switch, servers) as writer:
        assert "await-turn" in [step["kind"] for step in two.report("plan", "--kube-apiserver-arg=v=2")["steps"]]
        reload_everywhere(servers, GOOD, status=0)
        assert sum("it is the turn of" in log_of(server) for server in servers) >= 2
        writer.assert_nothing_is_lost(two)

        wipe(one)
        two.configure("", "50-change.yaml")
        two.run("systemctl", "reload", "--no-block", two.unit)
        waits_for(two, "etcd on one")
        two.configure(GOOD, "50-change.yaml")
        two.podstage("reload")
        one.launch()
        wait_for_cluster(servers)
        writer.assert_nothing_is_lost(one)

    three.kubectl("delete", "node", "three", "--wait=false")
    eventually(lambda: members_of(one).keys() == {"one", "two"} and not one.get("node", "three"), "the removal")
    eventually(lambda: "was removed from etcd" in three.podstage("status").stdout, "the news")


@pytest.mark.deep
@pytest.mark.parametrize("etcd", ["3.5", "3.6"])
def test_no_write_is_lost_and_the_worker_stays_ready(on_switch, etcd):
    def machine(name, role="server"):
        node = on_switch(name, "1.33", role)
        if etcd == "3.6" and role == "server":
            node.copy(bundle.etcd_3_6(), f"{DATA}/agent/images/etcd.tar.zst")
            node.configure(f"etcd-image: {bundle.ETCD_3_6}\n", "20-etcd.yaml")
        return node

    servers = boot_cluster([machine(name) for name in ("one", "two", "three")])
    assert {one["version"][:3] for one in servers[0].report("etcd", "members")} == {etcd}
    join_at(servers[0], machine("worker", "agent")).start()

    def ready_since():
        return next(one["lastTransitionTime"] for one in servers[1].wait_ready("worker")["status"]["conditions"] if one["type"] == "Ready")

    since = ready_since()
    with Writer(on_switch.switch, servers) as writer:
        for index, server in enumerate(servers):
            server.power_off()
            writer.assert_nothing_is_lost(servers[index - 1])
            on_switch.switch.plug(server.boot())
            wait_for_cluster(servers)

        servers[0].power_off()
        writer.assert_nothing_is_lost(servers[1])  # etcd has a leader again.
        servers[1].kubectl("delete", "node", "one")
        servers[0] = join_at(servers[1], machine("four"))
        writer.addresses.append(servers[0].address)
        servers[0].launch()
        wait_for_cluster(servers)
        writer.assert_nothing_is_lost(servers[0])

        good = GOOD + "etcd-arg: snapshot-count=9000\n"
        reload_everywhere(servers, good, status=0)
        assert all("rolled back" in said for said in reload_everywhere(servers, good.replace(GOOD, BAD), status=1))
        writer.assert_nothing_is_lost(servers[1])

        for server in servers:
            server.copy(bundle.bootable("1.34"), f"{DATA}/agent/images/next-{bundle.FILE_NAME}")
            server.configure(f"podstage-release: {kubernetes.RELEASES['1.34']}\n", "99-release.yaml")
        reload_everywhere(servers, good, status=0)
        assert all(server.wait_for("--raw=/version")["minor"] == "34" for server in servers)
        assert all("pre-upgrade-" in server.podstage("etcd-snapshot", "list").stdout for server in servers)
        writer.assert_nothing_is_lost(servers[2])
    assert ready_since() == since


@pytest.mark.deep
def test_a_new_machine_is_restored_and_a_second_server_serves_its_data(on_switch, tmp_path):
    (old,) = boot_cluster([on_switch("old")])
    old.kubectl("create", "secret", "generic", "precious", "--namespace=kube-system", "--from-literal=word=kept")
    name = old.podstage("etcd-snapshot", "save", "--snapshot-compress").stdout.strip()
    (tmp_path / name).write_bytes((old.disk.data / "server/db/snapshots" / name).read_bytes())
    old.power_off()

    new, second = on_switch("new"), on_switch("second")
    new.copy(tmp_path / name, f"/root/{name}")
    assert "on old: " in new.podstage("etcd-snapshot", "restore", f"/root/{name}", f"--token={PASSWORD}").stdout
    new.start()
    join_at(new, second).launch()
    wait_for_cluster([new, second])
    assert base64.b64decode(second.get("secret", "precious")["data"]["word"]) == b"kept"

    # The quorum is lost for good.
    new.power_off()
    second.configure(GOOD, "50-change.yaml")
    second.run("systemctl", "reload", "--no-block", second.unit)
    waits_for(second, "no quorum")
    second.run("systemd-run", "podstage", "reload", "--ignore-quorum")
    eventually(lambda: "event-ttl=2h" in second.read(f"{DATA}/agent/pod-manifests/kube-apiserver.yaml"), "the override")
    assert "on new: " in second.podstage("server", "--cluster-reset").stdout
    second.launch()
    wait_for_cluster([second])
    assert base64.b64decode(second.get("secret", "precious")["data"]["word"]) == b"kept"


@pytest.mark.deep
def test_a_server_is_refused_with_the_cause_then_moves_is_removed_and_returns(on_switch):
    one, two = servers = boot_cluster([on_switch("one"), on_switch("two")])
    three = join_at(one, on_switch("three"))

    def fails_with(*words):
        eventually(lambda: all(word in log_of(three) for word in words), str(words))
        assert len(members_of(one)) == 2

    three.configure("token: another\n", "20-wrong.yaml")
    three.launch()
    fails_with("(token)", "server/token")
    three.configure("cluster-domain: example.org\n", "20-wrong.yaml")
    fails_with("20-wrong.yaml:1", '"example.org" here', '"cluster.local" on the server')
    two.run("iptables", "--insert", "INPUT", "--source", three.address, "--protocol", "tcp", "--dport", "2380", "--jump", "REJECT")
    three.configure("", "20-wrong.yaml")
    fails_with(f"https://{two.address}:2380", "was not added")

    moved = "10.99.0.200"
    two.run("ip", "address", "add", f"{moved}/24", "dev", "eth0")
    assert re.search(f"{two.address}.*{moved}", two.podstage("plan", f"--node-ip={moved}", status=1).stdout.partition("refused")[2])
    two.sh(f"iptables --flush INPUT; ip address del {moved}/24 dev eth0")
    wait_for_cluster([*servers, three])

    three.power_off()
    unit = three.on_disk("/etc/systemd/system/eth0.service")
    unit.write_text(unit.read_text().replace(f"{three.address}/", f"{moved}/"))
    three.address = moved
    on_switch.switch.plug(three.boot())
    wait_for_cluster([*servers, three])
    assert [f"https://{moved}:2380"] in [member["peer_urls"] for member in one.report("etcd", "members")]

    one.kubectl("annotate", "node", "three", "etcd.rke2.cattle.io/remove=true")
    eventually(lambda: "was removed from etcd" in log_of(three), "the news")
    assert "to join again" in complaints(three.report("doctor", *PATIENT, status=1))["etcd"]
    wipe(three)
    three.launch()
    wait_for_cluster([*servers, three])
    eventually(lambda: "etcd.rke2.cattle.io/removed-node-name" not in one.get("node", "three")["metadata"]["annotations"], "the Node")

    three.configure("cluster-dns: 10.43.0.11\n", "20-wrong.yaml")
    three.run("systemctl", "restart", three.unit)
    eventually(lambda: '"10.43.0.11" here, but "10.43.0.10"' in log_of(three), "both values")


@pytest.mark.deep
def test_a_server_whose_routes_prefer_another_address_is_told_the_remedy(on_switch):
    (one,) = boot_cluster([on_switch("one")])
    two = join_at(one, on_switch("two"))
    two.run("ip", "address", "add", "10.99.0.200/24", "dev", "eth0")
    two.configure("node-ip: 10.99.0.200\n", "20-address.yaml")
    two.launch()
    eventually(lambda: f"add {two.address} to `tls-san`" in log_of(two), "the warning")
    two.configure(f"tls-san: {two.address}\n", "21-remedy.yaml")
    wait_for_cluster([one, two])


@pytest.mark.deep
def test_a_dead_holders_turn_expires(on_switch):
    one, two, _ = servers = boot_cluster([on_switch(name) for name in ("one", "two", "three")])
    side_by_side(lambda server: server.configure(GOOD, "50-change.yaml"), servers)
    one.run("systemctl", "reload", "--no-block", one.unit)
    eventually(lambda: "replaced kube-apiserver.yaml" in log_of(one), "the turn of the first")
    one.sh(f"systemctl kill --signal=KILL {one.unit}; systemctl stop {one.unit}")
    two.podstage("reload")
    assert "it is the turn of one" in log_of(two)


def test_scheduled_snapshots_are_pruned_and_recorded_as_in_rke2(server):
    def records():
        return {one["spec"]["snapshotName"]: one for one in (server.get("etcdsnapshotfiles") or {}).get("items", [])}

    def files():
        return {one["name"] for one in server.report("etcd-snapshot", "list")}

    server.kubectl("create", "configmap", "--namespace=kube-system", "rke2-etcd-snapshot-extra-metadata", "--from-literal=a=b")
    containers = server.containers()
    server.configure("etcd-snapshot-schedule-cron: '@every 1s'\netcd-snapshot-retention: 2\n", "60-snapshots.yaml")
    server.podstage("reload")
    eventually(lambda: log_of(server).count("saved the snapshot") >= 4, "four snapshots")
    server.sh(f"rm {CONFIG}.d/60-snapshots.yaml; podstage reload")
    manual = server.podstage("etcd-snapshot", "save").stdout.strip()
    eventually(lambda: records().keys() == files(), "the records")
    assert len(files()) in (3, 4) and server.containers() == containers  # The reload may have come before a pruning.
    record = records()[manual]
    assert re.fullmatch(f"local-{manual}-[0-9a-f]{{6}}", record["metadata"]["name"])
    assert (record["spec"]["metadata"], record["spec"]["nodeName"], record["status"]["readyToUse"]) == ({"a": "b"}, server.name, True)
    assert json.loads(server.read(f"{DATA}/server/db/.metadata/{manual}")) == {"a": "b"}
    server.podstage("etcd-snapshot", "delete", *files())
    assert not records()
