"""etcd's data is never given up by accident, and the user etcd gains nothing from root's work in its folder."""

import os
import shutil

import pytest

from support.doctor import PATIENT, complaints
from support.node import DATA

ETCD = f"{DATA}/server/db/etcd"
ETCD_USER = 998


@pytest.fixture
def server(fresh):
    fresh.podstage("apply")
    fresh.write(f"{ETCD}/member/wal/0.wal", "the cluster")
    fresh.podstage("apply")
    return fresh


@pytest.mark.parametrize("lost", [f"{DATA}/server/db", f"{ETCD}/member", f"{ETCD}/member/wal/0.wal", f"{DATA}/server", DATA])
def test_a_node_that_has_lost_its_data_is_refused_until_it_is_told_to_start_anew(server, lost):
    archive = next(server.images.glob("*.zst"))
    content = archive.read_bytes()
    (shutil.rmtree if (server / lost).is_dir() else os.remove)(server / lost)
    server.write(archive.relative_to(server.root), content)
    said = server.podstage("apply", status=1).stderr
    assert "this node had etcd data" in said and "podstage etcd-snapshot restore" in said and "podstage etcd start-anew" in said
    assert not (server / lost).exists() or lost == DATA
    assert "this node had etcd data" in complaints(server.report("doctor", *PATIENT, status=1))["etcd"]

    shutil.rmtree(server / f"{ETCD}/member", ignore_errors=True)
    server.podstage("etcd", "start-anew")
    server.podstage("apply")


def test_starting_anew_deletes_nothing(server):
    assert "nothing was changed" in server.podstage("etcd", "start-anew", status=1).stderr
    assert (server / f"{ETCD}/member/wal/0.wal").exists()


@pytest.mark.parametrize("name", ["name", "config", "member/wal/0.wal", "member/snap"])
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_no_link_of_the_user_etcd_leads_root_anywhere(server, name, link):
    server.write("/etc/passwd", f"etcd:x:{ETCD_USER}:{ETCD_USER}::/:/bin/false\n")
    server.write("/etc/group", f"etcd:x:{ETCD_USER}:\n")
    server.configure("profile: etcd\n", "50.yaml")
    server.podstage("apply")
    secret = server.write("/etc/shadow", "only-for-root")
    secret.chmod(0o600)
    place = server / f"{ETCD}/{name}"
    place.unlink(missing_ok=True)
    link(secret if link is os.link else "/etc/shadow", place)
    os.chown(server / f"{ETCD}/member", 0, 0)  # So that there is something to give.

    done = server.podstage("apply", status=None)
    assert (secret.read_text(), secret.stat().st_uid, secret.stat().st_mode & 0o777) == ("only-for-root", 0, 0o600)
    copies = [path for path in server.data.rglob("*") if path.is_file() and not path.is_symlink() and not path.samefile(secret)]
    assert [path for path in copies if b"only-for-root" in path.read_bytes()] == []
    assert "only-for-root" not in done.stderr
