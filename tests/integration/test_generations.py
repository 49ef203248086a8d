"""History, rollback and upgrades."""

import json
import shutil

import pytest

from support import archives
from support.node import CONFIG
from support.system import SOURCE

NEXT = "v1.35.5+rke2r1"


def runtime(node):
    return (node.data / "bin").resolve().parent.name.rpartition("-")[0]


def name_release(node, release, more=""):
    node.configure(f"podstage-release: {release}\n{more}", "release.yaml")


def test_ten_generations_are_kept_and_any_can_be_gone_back_to(applied):
    assert "no earlier generation" in applied.podstage("rollback", status=1).stderr
    for level in range(2, 13):
        applied.podstage("apply", f"--kube-scheduler-arg=v={level}")
    history = applied.report("history")
    assert [entry["generation"] for entry in history] == list(range(3, 13))
    assert (history[-1]["state"], history[-1]["reason"]) == ("current", "kube-scheduler-arg")

    applied.podstage("rollback", "5")
    assert "--v=5" in applied.arguments("kube-scheduler")
    assert applied.report("history")[-1]["reason"] == "rollback to generation 5"
    assert "no generation 1" in applied.podstage("rollback", "1", status=1).stderr
    applied.podstage("rollback", "five", status=2)


def test_a_generation_holds_no_key_and_no_token(applied):
    applied.configure("agent-token: hunter2\n", "token.yaml")
    applied.podstage("apply")
    stored = "".join(path.read_text() for path in (applied.data / "podstage").rglob("*.json"))
    assert "node-ip" in stored and "hunter2" not in stored and "BEGIN" not in stored


def test_an_upgrade_switches_once_all_is_at_hand_and_is_not_rolled_back(applied):
    name_release(applied, NEXT)
    *all_but_one, last = archives.release_images(NEXT)
    archives.write_archive(applied.images / "next.tar", all_but_one)
    assert last.name.partition(":")[0] in applied.podstage("apply", status=1).stderr
    assert runtime(applied) == "v1.34.10-rke2r1" and len(applied.report("history")) == 1

    archives.write_archive(applied.images / "rest.tar", [last])
    applied.podstage("apply")
    upgraded = applied.snapshot()
    assert runtime(applied) == "v1.35.5-rke2r1" and "v1.35.5" in (applied.manifests / "kube-apiserver.yaml").read_text()
    assert "release v1.35.5+rke2r1 to v1.34.10+rke2r1" in applied.podstage("rollback", status=1).stderr

    # Without the key, the last applied release counts, and never the build's default.
    (applied / f"{CONFIG}.d/release.yaml").unlink()
    assert "nothing has changed" in applied.podstage("apply").stdout
    assert applied.snapshot().items() < upgraded.items()


def test_a_rollback_does_not_cross_an_etcd_version(applied):
    archives.write_archive(applied.images / "etcd.tar", [archives.image("example.com/etcd:v3.7.0")])
    applied.podstage("apply", "--etcd-image", "example.com/etcd:v3.7.0")
    assert "etcd v3.7.0 to v3.6.14" in applied.podstage("rollback", status=1).stderr


@pytest.mark.parametrize("release, words", [("v1.36.1+rke2r1", "upgrade to a v1.35 release first"), ("v1.34.3+rke2r1", "downgrade")])
def test_a_skipped_minor_and_a_downgrade_need_the_override(applied, release, words):
    archives.write_rke2_archive(applied.images, release, name="other.tar")
    name_release(applied, release)
    before = applied.snapshot()
    said = applied.podstage("apply", status=1).stderr
    assert words in said and "release.yaml:1" in said and applied.snapshot() == before
    name_release(applied, release, "podstage-allow-version-skew: true\n")
    applied.podstage("apply")
    assert runtime(applied) == release.replace("+", "-")


def test_an_upgrade_that_would_cause_evictions_is_refused(applied):
    archives.write_rke2_archive(applied.images, NEXT, name="next.tar")
    name_release(applied, NEXT, "kubelet-arg: ['eviction-hard=imagefs.available<1Pi,nodefs.available<1Pi']\n")
    before = applied.snapshot()
    assert "the kubelet evicts pods" in applied.podstage("apply", status=1).stderr
    assert applied.snapshot() == before


@pytest.fixture
def format_1(fresh):
    """What the first release stored. Never change those files: every later release must open them."""
    shutil.copytree(SOURCE / "tests/fixtures/state-format-1", fresh.data / "podstage")
    return fresh


def test_the_first_state_format_opens_whole(format_1):
    history = [(entry["generation"], entry["state"], entry["reason"]) for entry in format_1.report("history")]
    assert history == [(1, "superseded", "first applied"), (2, "superseded", "kube-scheduler-arg"), (3, "current", "rollback to generation 1")]
    format_1.podstage("rollback", "2")
    assert "--v=4" in format_1.arguments("kube-scheduler") and "--v=3" in format_1.arguments("kube-proxy")
    assert "proxy.example:3128" in (format_1.manifests / "etcd.yaml").read_text()
    assert format_1.report("config", "show")["kube-proxy-arg"] == ["v=3"], "the service's recorded flag"


@pytest.mark.parametrize("command", ["apply", "server", "status", "rollback"])
def test_a_newer_format_is_refused(format_1, command):
    path = format_1.data / "podstage/state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    before = format_1.snapshot()
    assert "a newer podstage wrote this file" in format_1.podstage(command, status=1).stderr
    assert format_1.snapshot() == before
