"""A restore and a reset, judged by a real etcd and by etcdutl."""

import errno
import hashlib
import re
import shutil

import pytest

from support import kubernetes, rke2
from support.archives import DEFAULT_RELEASE, write_rke2_archive
from support.etcd import Etcd
from support.faults import KILL, watch_calls
from support.node import DATA, Node
from support.system import eventually, run

ETCD = f"{DATA}/server/db/etcd"


@pytest.fixture
def snapshot(member, scratch):
    """By etcdctl. The node's etcd has gone on from there, and is stopped."""
    for key in ("changed", "changed", "deleted"):
        member.etcd.ctl("put", key, "early")
    member.etcd.ctl("del", "deleted")
    member.etcd.ctl("snapshot", "save", scratch / "snapshot.db")
    member.etcd.ctl("put", "changed", "late")
    member.etcd.__exit__()
    return scratch / "snapshot.db"


def new_machine(scratch, token="the-password"):
    (scratch / "new").mkdir()
    node = Node(scratch / "new")
    node.configure(f"node-name: two\nnode-ip: 127.0.0.1\ntoken: {token}\npodstage-release: {DEFAULT_RELEASE}\n")
    write_rke2_archive(node.images)
    return node


def test_a_new_machine_needs_only_the_snapshot_and_the_token_and_a_second_member_gets_the_data(member, snapshot, scratch):
    node = new_machine(scratch)
    said = node.podstage("etcd-snapshot", "restore", snapshot).stdout
    assert "on one: " in said and "systemctl start podstage-server" in said
    node.podstage("apply")
    assert (node.data / "server/token").read_text() == (member.data / "server/token").read_text()
    with Etcd(node) as etcd:
        assert [one["name"] for one in etcd.report("member", "list")["members"]] == [(node / ETCD / "name").read_text()]
        ours = etcd.everything()
        assert "compacted" in etcd.ctl("get", "kept", "--rev=3", status=1).stderr
        with etcd.second_member() as second:
            assert second.everything()["kvs"] == ours["kvs"]
            second.ctl("put", "later", "write")
            etcd.ctl("put", "last", "so that the log says that the one before is committed")
    with Etcd(node, **{"force-new-cluster": True}) as again:
        assert again.values()["later"] == "write"

    bump = ("--bump-revision=1000000000", "--mark-compacted")
    run(kubernetes.daemons() / "etcdutl", "snapshot", "restore", snapshot, f"--data-dir={scratch}/etcdutl", *bump)
    with Etcd(node, **{"data-dir": f"{scratch}/etcdutl"}) as judge:
        theirs = judge.everything()
    assert (ours["kvs"], ours["header"]["revision"]) == (theirs["kvs"], theirs["header"]["revision"])


@pytest.mark.parametrize("command", [("etcd-snapshot", "restore"), ("server", "--cluster-reset", "--cluster-reset-restore-path")])
def test_the_data_from_before_is_kept(member, snapshot, command):
    said = member.podstage(*command, snapshot).stdout
    (kept,) = (member / ETCD).glob("replaced-*")
    assert kept.name in said
    for folder, value in ((member / ETCD, "early"), (kept, "late")):
        with Etcd(member, **{"data-dir": str(folder)}) as etcd:
            assert etcd.values()["changed"] == value


@pytest.mark.parametrize("spoil, flags, words", [
    (lambda content: content[:-4096], [], "checksum"),
    (lambda content: content[:-32], [], "checksum"),
    (lambda content: b"", [], "checksum"),
    (lambda content: b"PK\3\4" + content[:100], [], "zip file"),
    (lambda content: b"text" + hashlib.sha256(b"text").digest(), [], "database"),
    (lambda content: content, ["--token=another"], "not the token"),
])
def test_a_restore_that_cannot_work_changes_nothing(member, snapshot, spoil, flags, words):
    snapshot.write_bytes(spoil(snapshot.read_bytes()))
    before = member.snapshot(), sorted((member / ETCD).iterdir())
    assert words in member.podstage("etcd-snapshot", "restore", snapshot, *flags, status=1).stderr
    assert (member.snapshot(), sorted((member / ETCD).iterdir())) == before


def test_a_running_etcd_keeps_its_data(member, snapshot):
    with Etcd(member) as etcd:
        assert "still runs" in member.podstage("etcd-snapshot", "restore", snapshot, status=1).stderr
        assert etcd.values()["changed"] == "late"


def keys_of(node):
    return {name: content for name, (content, _) in rke2.shared_files(node).items()}


@pytest.mark.parametrize("fault", [KILL, pytest.param(errno.ENOSPC, marks=pytest.mark.deep)])
def test_a_fault_at_any_step_leaves_the_old_data_whole_and_a_second_try_finishes(member, snapshot, scratch, fault):
    """Over another cluster, so that the keys change too."""
    node, pristine = new_machine(scratch, "another"), scratch / "pristine"
    node.podstage("apply")
    with Etcd(node) as etcd:
        etcd.ctl("put", "kept", "of the other cluster")
    for big in ("agent/containerd", "agent/images"):
        shutil.rmtree(node.data / big)
    command = ("etcd-snapshot", "restore", snapshot, "--token=the-password")
    database, old_keys = (node / ETCD / "member/snap/db").read_bytes(), keys_of(node)

    def start_over():
        shutil.rmtree(node.root)
        run("cp", "--archive", "--sparse=always", pristine, node.root)

    run("cp", "--archive", "--sparse=always", node.root, pristine)
    calls = watch_calls(node, *command).calls
    new_keys = keys_of(node)
    # The CAs are written alike, so the first stands for all.
    calls = [call for call in calls if "-ca." not in call.path + call.source or "client-ca.crt" in call.path + call.source]
    assert len(calls) > 50
    for call in calls:
        start_over()
        watch_calls(node, *command, at=call, fault=fault)
        if (node / ETCD / "member/snap/db").read_bytes() == database:
            assert keys_of(node) == old_keys, call
        elif keys_of(node) != new_keys:
            assert "restore was interrupted" in node.podstage("plan", status=1).stderr, call
        node.podstage(*command)
        assert database in [file.read_bytes() for file in (node / ETCD).glob("replaced-*/member/snap/db")], call
        assert keys_of(node) == new_keys, call


def test_a_reset_keeps_the_data_of_a_member_that_has_lost_its_quorum(member):
    with member.etcd.second_member():
        eventually(lambda: member.etcd.ctl("put", "last", "write", status=None).returncode == 0, "the quorum")
        assert [one["healthy"] for one in member.report("etcd", "members")] == [True, True]
    assert "does not answer" in member.podstage("etcd", "members").stdout
    member.etcd.__exit__()
    member.configure("server: https://10.0.0.9:9345\ntoken: any\n", "joined.yaml")  # RKE2 would refuse this.
    assert re.search("on (second|the server of the member [0-9a-f]+): ", member.podstage("server", "--cluster-reset").stdout)
    with Etcd(member) as etcd:
        etcd.ctl("put", "after", "reset")
        assert etcd.values().items() >= {"kept": "value", "last": "write"}.items()
        (only,) = member.report("etcd", "members")
        assert (only["node"], only["role"]) == ("one", "leader")
