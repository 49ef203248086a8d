"""Snapshots of a real etcd, on the node and in a real S3 server."""

import errno
import hashlib
import os
import re
import zipfile

import pytest
import yaml

from support import kubernetes, s3
from support.archives import write_rke2_archive
from support.doctor import PATIENT, complaints
from support.etcd import Etcd
from support.faults import KILL, watch_calls
from support.metrics import samples
from support.node import DATA
from support.system import run

FOLDER = f"{DATA}/server/db/snapshots"


def save(node, *flags, **options):
    return node.podstage("etcd-snapshot", "save", *flags, **options).stdout.strip()


def names(node):
    return [one["name"] for one in node.report("etcd-snapshot", "list")]


def is_whole(content):
    return len(content) % 512 == 32 and hashlib.sha256(content[:-32]).digest() == content[-32:]


@pytest.fixture
def bucket(member, scratch):
    with s3.S3Server(scratch / "s3", member.data / "server/tls/serving-kube-apiserver") as server:
        member.configure(yaml.safe_dump(server.settings | {"etcd-s3-folder": "site/a"}), "50-s3.yaml")
        yield server


def test_a_snapshot_has_rke2s_name_and_form_and_its_age_is_shown(member):
    plain, zipped = save(member), save(member, "--name", "packed", "--snapshot-compress")
    assert re.fullmatch(r"on-demand-one-\d{10}", plain) and re.fullmatch(r"packed-one-\d{10}\.zip", zipped)
    file = member / FOLDER / plain
    assert is_whole(file.read_bytes()) and (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    run(kubernetes.daemons() / "etcdutl", "snapshot", "status", file)
    with zipfile.ZipFile(member / FOLDER / zipped) as archive:
        (entry,) = archive.infolist()
        assert (entry.filename + ".zip", entry.compress_type) == (zipped, zipfile.ZIP_DEFLATED) and is_whole(archive.read(entry))
    assert sorted(os.listdir(file.parent)) == names(member) == [plain, zipped]
    assert f"file://{FOLDER}/{plain}" in member.podstage("etcd-snapshot", "ls").stdout

    assert member.report("status")["snapshots"]["last"]["name"] == zipped
    assert samples(member.podstage("metrics").stdout)["etcd_snapshot_timestamp_seconds"] == int(zipped[-14:-4])
    assert zipped in str(member.report("doctor", *PATIENT, status=None))


def test_prune_keeps_the_newest_of_one_name_and_delete_takes_only_what_exists(member):
    other, *own = save(member, "--name=other"), save(member), save(member), save(member)
    member.podstage("etcd-snapshot", "prune", "--snapshot-retention=2")
    assert set(names(member)) == {other, *own[1:]}
    assert "nothing was deleted" in member.podstage("etcd-snapshot", "delete", other, "../etcd/name", status=1).stderr
    member.podstage("etcd-snapshot", "delete", other, own[1])
    assert names(member) == own[2:]


@pytest.mark.parametrize("flag, words", [("--dir=/not/mounted", "mount its disk"), ("--name=../up", "cannot have this name")])
def test_a_save_to_a_wrong_place_is_refused(member, flag, words):
    assert words in member.podstage("etcd-snapshot", "save", flag, status=1).stderr


@pytest.mark.parametrize("fault", [KILL, errno.ENOSPC])
def test_a_save_that_dies_or_fills_the_disk_leaves_only_whole_snapshots(member, fault):
    command = ("etcd-snapshot", "save")
    calls = [call for call in watch_calls(member, *command).calls if call.path.endswith(".part") and call.nth == 1]
    assert {"write", "fsync"} <= {call.name for call in calls}
    before = names(member)
    for call in calls:
        assert watch_calls(member, *command, at=call, fault=fault).status != 0
        assert names(member) == before
    if fault != KILL:
        assert "No space left" in complaints(member.report("doctor", *PATIENT, status=None))["snapshots"]
    save(member)
    assert sorted(os.listdir(member / FOLDER)) == names(member) and member.report("status")["snapshots"]["failure"] is None


@pytest.mark.parametrize("runs", [True, False])
def test_a_change_of_release_begins_with_a_snapshot(member, runs):
    if not runs:
        member.etcd.process.terminate()
        member.etcd.process.wait()
    write_rke2_archive(member.images, "v1.35.1+rke2r1")
    member.configure("podstage-release: v1.35.1+rke2r1\n", "release.yaml")
    assert "take-snapshot" in [step["kind"] for step in member.report("plan")["steps"]]
    assert "without a snapshot" in member.podstage("apply", "--etcd-snapshot-dir=/not/mounted", status=1).stderr
    assert member.report("status")["generation"] == 1
    member.podstage("apply")
    (name,) = names(member)
    assert name.startswith("pre-upgrade-one-")
    member.etcd.__exit__()
    member.podstage("etcd-snapshot", "restore", name)
    with Etcd(member) as restored:
        assert restored.values()["kept"] == "value"


def test_a_bad_schedule_is_a_finding(node):
    node.configure("etcd-snapshot-schedule-cron: 0 25 * * *\n")
    done = node.podstage("config", "check", "--strict", status=1)
    assert "config.yaml:1" in done.stdout + done.stderr and "is not a schedule" in done.stdout + done.stderr


def test_s3_gets_each_snapshot_with_rke2s_notes_and_gives_it_back(member, bucket):
    for number in range(12):  # So that it goes in parts.
        member.etcd.ctl("put", f"ballast-{number}", input=os.urandom(500_000).hex())
    first, second, third = save(member), save(member, "--snapshot-compress"), save(member)
    assert sorted(bucket.keys()) == [f"site/a/{name}" for name in (first, second, third)]
    assert bucket.curl(f"site/a/{first}", text=False).stdout == (member / FOLDER / first).read_bytes()
    head = bucket.curl(f"site/a/{second}", "--head").stdout.lower()
    assert "x-amz-meta-rke2-node-name: one" in head and "content-type: application/zip" in head
    assert f"x-amz-meta-rke2-token-hash: {hashlib.sha256(b'the-password').hexdigest()[:12]}" in head
    assert f"s3://backups/site/a/{first}" in member.podstage("etcd-snapshot", "list").stdout

    member.podstage("etcd-snapshot", "prune", "--snapshot-retention=2")
    member.podstage("etcd-snapshot", "delete", third)
    assert bucket.keys() == [f"site/a/{second}"] and names(member) == [second, second]

    (member / FOLDER / second).unlink()
    member.etcd.ctl("put", "kept", "too late")
    member.etcd.__exit__()
    secure = (f"--s3-endpoint=127.0.0.1:{s3.PORT + 1}", "--s3-insecure=false")
    assert "certificate" in member.podstage("etcd-snapshot", "restore", second, *secure, status=1).stderr
    member.podstage("etcd-snapshot", "restore", second, *secure, f"--s3-endpoint-ca={DATA}/server/tls/server-ca.crt")
    member.podstage("etcd-snapshot", "restore", f"s3://backups/site/a/{second}", "--s3-folder=elsewhere")
    with Etcd(member) as restored:
        assert restored.values()["kept"] == "value"


def test_a_failed_upload_keeps_every_snapshot_and_tells_no_secret(member, bucket):
    earlier = save(member, "--name=pre-upgrade")
    member.configure("etcd-s3-secret-key: not-the-key\netcd-snapshot-retention: 1\npodstage-release: v1.35.1+rke2r1\n", "60.yaml")
    write_rke2_archive(member.images, "v1.35.1+rke2r1")
    said = member.podstage("apply").stderr
    assert "on this node only" in said and "etcd-s3-secret-key" in said
    assert len(os.listdir(member / FOLDER)) == 2 and bucket.keys() == [f"site/a/{earlier}"]
    said += member.podstage("etcd-snapshot", "save", status=1).stderr + member.podstage("status").stdout
    assert "the upload of the snapshot" in said and "not-the-key" not in said
    assert samples(member.podstage("metrics").stdout)["etcd_snapshot_failed"] == 1
